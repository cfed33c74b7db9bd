//! Decides each column's type from the forms that its cells take.

use super::cell::{
    AMBIGUOUS_COMMA, AMBIGUOUS_POINT, BOOLEAN, COMMA, Forms, LIST, LOSSY, MISSING, NUMBER, OBJECT,
    POINT, STRING, TEXT, WHOLE, forms_of, missing_marks,
};
use super::options::{ColumnType, Decimal};
use crate::files::tabular::Kind;

/// How many rows at either end of a file may be units, totals or notes.
pub(super) const EDGE_ROWS: usize = 5;
/// With more cells of text than this, nothing else that a column holds matters.
const MANY_TEXTS: u8 = 2 * EDGE_ROWS as u8 + 1;

const MARKS: Forms = POINT | AMBIGUOUS_POINT | COMMA | AMBIGUOUS_COMMA;
const KINDS: [(Forms, ColumnType); 5] = [
    (STRING, ColumnType::Text),
    (NUMBER, ColumnType::Number),
    (BOOLEAN, ColumnType::Boolean),
    (LIST, ColumnType::List),
    (OBJECT, ColumnType::Object),
];
const TYPED: Forms = STRING | NUMBER | BOOLEAN | LIST | OBJECT;

#[inline]
fn form_of_kind(kind: Kind) -> Forms {
    match kind {
        Kind::Null => 0,
        Kind::Text => STRING,
        Kind::Number => NUMBER,
        Kind::Boolean => BOOLEAN,
        Kind::List => LIST,
        Kind::Object => OBJECT,
    }
}

/// The type of a column whose values are all of one `kind`.
pub(super) fn type_of_kind(kind: Kind) -> ColumnType {
    type_of_forms(form_of_kind(kind))
}

fn type_of_forms(forms: Forms) -> ColumnType {
    KINDS.iter().find(|(form, _)| *form == forms).map_or(ColumnType::Json, |&(_, kind)| kind)
}

/// A cell that showed something new about its column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Occurrence {
    pub column: usize,
    forms: Forms,
    /// Where its row is stored.
    pub row: u64,
}

/// The forms that each column's cells take, and where each was first seen.
pub(super) struct ColumnStats {
    columns: Vec<Seen>,
    firsts: Vec<Occurrence>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    forms: Forms,
    /// How many cells are text, up to [`MANY_TEXTS`].
    texts: u8,
}

/// What decides a column's type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// Its cells do.
    Free,
    /// An option does. Cells are converted where they can be.
    Pinned(ColumnType),
    /// The version in service does, and no cell is converted.
    Kept(ColumnType),
}

/// What a column turned out to be.
pub(super) enum Inferred {
    Is(ColumnType),
    /// It would hold numbers if `decimal` said how to read this cell.
    Ambiguous(Occurrence),
    /// This cell is not of the type that the rule demands.
    Misfit(Occurrence),
}

impl ColumnStats {
    pub fn new(columns: usize) -> Self {
        Self { columns: vec![Seen::default(); columns], firsts: Vec::new() }
    }

    /// Makes room for `columns`, since JSON Lines can add some at any row.
    #[inline]
    pub fn widen(&mut self, columns: usize) {
        if self.columns.len() < columns {
            self.columns.resize(columns, Seen::default());
        }
    }

    #[inline]
    pub fn add(&mut self, column: usize, cell: &str, row: u64) {
        let seen = &mut self.columns[column];
        if seen.texts < MANY_TEXTS {
            let forms = forms_of(cell);
            seen.texts += u8::from(forms & TEXT != 0);
            self.record(Occurrence { column, forms, row });
        }
    }

    #[inline(always)]
    pub fn add_typed(&mut self, column: usize, cell: &str, kind: Kind, row: u64) {
        self.record(Occurrence { column, forms: form_of_kind(kind), row });
        if kind == Kind::Text {
            self.add(column, cell, row);
        }
    }

    #[inline]
    fn record(&mut self, occurrence: Occurrence) {
        let seen = &mut self.columns[occurrence.column].forms;
        if occurrence.forms & !*seen != 0 {
            *seen |= occurrence.forms;
            self.firsts.push(occurrence);
        }
    }

    /// Adds the statistics of later rows, which are stored from `start` on.
    pub fn append(&mut self, later: Self, start: u64) {
        self.widen(later.columns.len());
        for (own, later) in self.columns.iter_mut().zip(later.columns) {
            own.texts = MANY_TEXTS.min(own.texts + later.texts);
        }
        for occurrence in later.firsts {
            self.record(Occurrence { row: start + occurrence.row, ..occurrence });
        }
    }

    pub fn is_blank(&self, column: usize) -> bool {
        self.columns[column].forms == 0
    }

    /// The marks for a missing value that `columns` have.
    pub fn missing_marks(&self, columns: impl Iterator<Item = usize>) -> Vec<String> {
        missing_marks(columns.fold(0, |all, at| all | self.columns[at].forms))
    }

    /// How many cells of text a column has, if they are few and all else could be numbers.
    pub fn texts_among_numbers(&self, column: usize) -> Option<usize> {
        let Seen { forms, texts } = self.columns[column];
        let has_numbers = forms & (WHOLE | MARKS) != 0 && forms & LOSSY == 0;
        (has_numbers && (1..MANY_TEXTS).contains(&texts)).then_some(texts.into())
    }

    /// The one decimal mark that the numbers in `columns` use unambiguously.
    pub fn decimal_of(&self, columns: impl IntoIterator<Item = usize>) -> Option<Decimal> {
        let forms = columns.into_iter().map(|at| self.columns[at].forms);
        match forms.filter(|seen| seen & TEXT == 0).fold(0, |all, seen| all | seen)
            & (POINT | COMMA)
        {
            POINT => Some(Decimal::Point),
            COMMA => Some(Decimal::Comma),
            _ => None,
        }
    }

    pub fn first_text(&self, column: usize) -> Option<Occurrence> {
        self.first(column, TEXT)
    }

    /// The first list or object in a column.
    pub fn first_nested(&self, column: usize) -> Option<Occurrence> {
        self.first(column, LIST | OBJECT)
    }

    fn first(&self, column: usize, forms: Forms) -> Option<Occurrence> {
        let is_it = |seen: &&Occurrence| seen.column == column && seen.forms & forms != 0;
        (self.columns[column].forms & forms != 0)
            .then(|| self.firsts.iter().find(is_it).copied())?
    }

    /// Infers a column's type. A key is never null, so it has no marks for a missing value.
    pub fn infer(
        &self,
        column: usize,
        decimal: Option<Decimal>,
        rule: Rule,
        is_key: bool,
    ) -> Inferred {
        let seen = self.columns[column].forms;
        let demand = |kind, misfits| {
            self.first(column, misfits).map_or(Inferred::Is(kind), Inferred::Misfit)
        };
        let not_numbers = TEXT | BOOLEAN | LIST | OBJECT | if is_key { MISSING } else { 0 };
        let not_numbers = match rule {
            Rule::Free if seen & TYPED != 0 => return Inferred::Is(type_of_forms(seen & TYPED)),
            Rule::Free if seen & (not_numbers | LOSSY) != 0 || seen & !MISSING == 0 => {
                return Inferred::Is(ColumnType::Text);
            }
            Rule::Free | Rule::Pinned(ColumnType::Number) => not_numbers,
            Rule::Kept(ColumnType::Number) => not_numbers | LOSSY | STRING,
            Rule::Pinned(kind) | Rule::Kept(kind @ ColumnType::Json) => return Inferred::Is(kind),
            Rule::Kept(ColumnType::Text) => return demand(ColumnType::Text, TYPED & !STRING),
            Rule::Kept(kind) => {
                let own = KINDS.iter().find(|(_, other)| *other == kind).map_or(0, |it| it.0);
                return demand(kind, !own);
            }
        };
        let marks = match decimal {
            Some(Decimal::Point) => POINT | AMBIGUOUS_POINT,
            Some(Decimal::Comma) => COMMA | AMBIGUOUS_COMMA,
            None => 0,
        };
        match (demand(ColumnType::Number, not_numbers), self.first(column, MARKS & !marks)) {
            (Inferred::Is(_), Some(occurrence)) => Inferred::Ambiguous(occurrence),
            (inferred, _) => inferred,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn is_number(cell: &str, is_pinned: bool) -> bool {
        let mut stats = ColumnStats::new(1);
        stats.add(0, cell, 0);
        let rule = if is_pinned { Rule::Pinned(ColumnType::Number) } else { Rule::Free };
        let inferred = stats.infer(0, Some(Decimal::Point), rule, true);
        matches!(inferred, Inferred::Is(ColumnType::Number))
    }

    #[test]
    fn a_number_is_one_that_loses_nothing_in_json() {
        let numbers = "0 -0 7 0.10 -1.234 1e-05 1.5E3 2E+3 1e+300 0e-999 -9007199254740992";
        for cell in numbers.split(' ') {
            assert!(is_number(cell, false), "{cell}");
        }
        let text = "007 +1 .5 5. - 1_0 1,234 1.2.3 12E3 1e 1e+ 1e+999 1e-999 9007199254740993 \
                    12345678901234567890.5 NaN inf 0x1F 5% ١";
        for cell in text.split(' ') {
            assert!(!is_number(cell, false), "{cell}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_pinned_column_takes_just_what_json_calls_a_number(cell in "[-+.,eE0011]{1,7}") {
            let is_json = serde_json::from_str::<&serde_json::value::RawValue>(&cell).is_ok();
            prop_assert_eq!(is_number(&cell, true), is_json);
        }
    }
}
