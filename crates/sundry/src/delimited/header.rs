//! Finds a file's delimiter and its header.

use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

use super::rows::Shape;
use super::split::{Dialect, Row, Splitter, count_lines};
use super::text::Text;
use super::{Delimiter, Hints, SAMPLE_BYTES, bad_line};
use crate::bounds::excerpt;
use crate::error::Result;

const SAMPLE_ROWS: usize = 100;
/// In order of preference.
const USUAL: [Delimiter; 4] =
    [Delimiter::COMMA, Delimiter::SEMICOLON, Delimiter::TAB, Delimiter::BAR];

pub(super) struct Header {
    pub names: Vec<String>,
    pub line: u64,
    /// Where the rows start.
    pub end: usize,
    pub has_title: bool,
    pub shape: Shape,
}

/// Takes the first row for the header.
pub(super) fn first_row(text: &mut Text) -> Result<Header> {
    let dialect = Dialect { delimiter: Delimiter::COMMA, tidy: false };
    let sample = text.peek_rows(SAMPLE_BYTES, dialect)?;
    let mut splitter = Splitter::new(dialect, 1);
    let found = splitter.advance(sample)?;
    let row = splitter.row(sample);
    let names: Vec<_> = row.cells().filter(|_| found).map(String::from).collect();
    let shape = Shape { dialect, columns: names.len(), cells: names.len() };
    Ok(Header { names, line: row.line(), end: splitter.offset(), has_title: false, shape })
}

/// Tries each delimiter, and takes the one under which the file looks most like a table that
/// has the wanted column.
pub(super) fn find(text: &mut Text, hints: &Hints) -> Result<Header> {
    let start = text.peek(SAMPLE_BYTES)?;
    if start.lines().next().is_some_and(|line| line.contains('\0')) {
        let cause = "the text has NUL bytes; if it is UTF-16, set the `encoding` option to \
                     utf-16le or utf-16be";
        return Err(bad_line(1, cause));
    }
    let (declared, skip) = sep_line(start).unzip();
    let given = hints.delimiter.or(declared);
    let mut best: Option<(Fit, Header)> = None;
    let mut fault = None;
    for &delimiter in given.as_ref().map_or(&USUAL[..], std::slice::from_ref) {
        let dialect = Dialect { delimiter, tidy: true };
        let sample = text.peek_rows(SAMPLE_BYTES, dialect)?;
        match try_dialect(sample, skip.unwrap_or(0), dialect, hints.column) {
            Ok(found) if best.as_ref().is_none_or(|best| found.0 > best.0) => best = Some(found),
            Ok(_) => {}
            Err(error) => _ = fault.get_or_insert(error),
        }
    }
    match (best, fault) {
        (Some((fit, header)), fault) if fit.is_plausible() || fault.is_none() => Ok(header),
        (_, fault) => Err(fault.unwrap_or_else(|| bad_line(1, "the file is empty"))),
    }
}

/// Excel's way to name the delimiter, `sep=;`, and the length of that line.
fn sep_line(text: &str) -> Option<(Delimiter, usize)> {
    let line = text.split(['\r', '\n']).next()?;
    let (word, rest) = line.trim_start_matches('"').split_once('=')?;
    let delimiter = rest.get(..1)?.parse().ok().filter(|_| word.eq_ignore_ascii_case("sep"))?;
    let line_end = if text[line.len()..].starts_with("\r\n") { 2 } else { 1 };
    Some((delimiter, (line.len() + line_end).min(text.len())))
}

/// How well a dialect suits a file. Earlier fields count for more.
#[derive(PartialEq, PartialOrd)]
struct Fit {
    has_column: bool,
    has_several_columns: bool,
    rows_that_agree: usize,
    columns: usize,
}

impl Fit {
    fn is_plausible(&self) -> bool {
        self.has_column || self.has_several_columns
    }
}

/// What matters about one of a file's first rows.
struct Outline {
    start: usize,
    line: u64,
    cells: usize,
    filled: usize,
    has_column: bool,
}

fn try_dialect(
    sample: &str,
    skip: usize,
    dialect: Dialect,
    column: Option<&str>,
) -> Result<(Fit, Header)> {
    let (first_line, sample) = (1 + count_lines(&sample.as_bytes()[..skip]), &sample[skip..]);
    let rows = outline(sample, Splitter::new(dialect, first_line), column)?;
    let by_name = header_among(&rows, |row| row.has_column);
    let at = by_name.or_else(|| header_among(&rows, |_| true));
    let at = at.ok_or_else(|| bad_line(1, "the file is empty"))?;
    let (header, below) = (&rows[at], &rows[at + 1..]);

    let mut splitter = Splitter::new(dialect, 1);
    splitter.advance(&sample[header.start..])?;
    let names = names(splitter.row(&sample[header.start..]));
    // Separators may trail the header, the rows, or both.
    let cells = match below.first() {
        Some(first) if below.iter().all(|row| row.cells == first.cells) => first.cells,
        _ => header.cells,
    };
    let is_padding = cells >= names.len() && below.iter().all(|row| row.filled <= names.len());
    let cells = if is_padding { cells } else { header.cells };
    let fit = Fit {
        has_column: by_name.is_some(),
        has_several_columns: names.len() > 1,
        rows_that_agree: below.iter().filter(|row| row.cells == cells).count(),
        columns: names.len(),
    };
    let shape = Shape { dialect, columns: names.len(), cells };
    let end = skip + header.start + splitter.offset();
    Ok((fit, Header { names, line: header.line, end, has_title: at > 0, shape }))
}

/// The first rows, up to any fault. A fault in the very first is an error.
fn outline(sample: &str, mut splitter: Splitter, column: Option<&str>) -> Result<Vec<Outline>> {
    let wanted = column.map(fold);
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS {
        let start = splitter.offset();
        match splitter.advance(sample) {
            Ok(true) => {}
            Err(error) if rows.is_empty() => return Err(error),
            _ => break,
        }
        let row = splitter.row(sample);
        rows.push(Outline {
            start,
            line: row.line(),
            cells: row.cells().len(),
            filled: row.cells().filter(|cell| !cell.is_empty()).count(),
            has_column: wanted.as_ref().is_some_and(|name| row.cells().any(|c| fold(c) == *name)),
        });
    }
    Ok(rows)
}

/// The first row that `qualifies` and has only a title above it: rows that are narrower, or
/// set off by a blank line. A lone cell is itself a title if a wider row can be the header.
fn header_among(rows: &[Outline], qualifies: impl Fn(&Outline) -> bool) -> Option<usize> {
    let mut candidates = (0..rows.len()).filter(|&at| {
        let (above, row) = (&rows[..at], &rows[at]);
        let follows_blank = above.last().is_some_and(|last| row.line > last.line + 1);
        qualifies(row) && (follows_blank || above.iter().all(|title| title.filled < row.filled))
    });
    let first = candidates.next()?;
    std::iter::once(first).chain(candidates).find(|&at| rows[at].filled > 1).or(Some(first))
}

fn names(header: Row) -> Vec<String> {
    let mut names: Vec<_> = header.cells().map(|name| name.trim().to_owned()).collect();
    while names.len() > 1 && names.pop_if(|name| name.is_empty()).is_some() {}
    names
}

/// A name without its letter case, its spaces, and the way that its accents were typed.
fn fold(name: &str) -> UniCase<String> {
    UniCase::new(name.trim().nfc().collect())
}

/// The column called `name`, or else the only one that is but for letter case.
pub(super) fn position(names: &[String], name: &str) -> Result<usize, String> {
    let all = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&at| matches(&names[at])).collect()
    };
    let mut found = all(&|other| other == name);
    if found.is_empty() {
        let folded = fold(name);
        found = all(&|other| fold(other) == folded);
    }
    let name = excerpt(name);
    match found[..] {
        [at] => Ok(at),
        [first, second, ..] => {
            Err(format!("columns {} and {} are both called {name:?}", first + 1, second + 1))
        }
        [] => {
            const SHOWN: usize = 20;
            let shown = names.iter().take(SHOWN).map(|name| format!("{:?}", excerpt(name)));
            let rest = match names.len() {
                1 => " alone; if that is several, set the `delimiter` option",
                ..=SHOWN => "",
                _ => " and more",
            };
            let shown = shown.collect::<Vec<_>>().join(", ");
            Err(format!("there is no column {name:?}; the header has {shown}{rest}"))
        }
    }
}
