//! Builds one CSV file, a batch or an hour: every column that its rows have, each event
//! once, sorted by time.

use std::io::Write;

use hashbrown::HashMap;

use super::guard::{MARK, needs_mark, unguard};
use super::id::{EventId, ID_COLUMN};
use super::packed::{Pack, Unpack};
use super::sorter::Sorter;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Sheet {
    columns: Vec<String>,
    by_name: HashMap<String, usize>,
    /// Each row's width, then its CSV. New columns go at the end, so a row that was spelled
    /// before they came lacks only commas.
    rows: Sorter,
}

impl Sheet {
    /// The position of a column, which is added if it is new.
    pub fn column(&mut self, name: &str) -> usize {
        *self.by_name.entry_ref(name).or_insert_with(|| {
            self.columns.push(name.to_owned());
            self.columns.len() - 1
        })
    }

    /// Adds a row of original values, which come in the order of their columns' positions.
    pub fn add<'a>(
        &mut self,
        id: EventId,
        cells: impl Iterator<Item = (usize, &'a [u8])>,
    ) -> Result<()> {
        let width = self.columns.len();
        self.rows.add(id.0, |row| {
            row.pack_number(width as u64);
            let mut filled = 0;
            for (column, text) in cells {
                pad(row, column - filled);
                write_cell(row, text, id.is_guarded() && needs_mark(text));
                filled = column + 1;
            }
            pad(row, width - filled);
        })
    }

    /// Writes the file, and counts its rows.
    pub fn write(self, is_guarded: bool, file: &mut dyn Write) -> Result<u64> {
        let mut text = Vec::new();
        for name in &self.columns {
            // A header has no id to say that it is verbatim, so what looks guarded must be.
            let is_marked =
                if is_guarded { needs_mark(name.as_bytes()) } else { unguard(name) != name };
            write_cell(&mut text, name.as_bytes(), is_marked);
        }
        writeln!(text, "{ID_COLUMN}")?;

        let (mut rows, mut last) = (0, None);
        self.rows.drain(|id, mut row| {
            let id = EventId(id);
            if last.replace(id.identity()) != Some(id.identity()) {
                let width = row.unpack_number().unwrap_or_default() as usize;
                text.extend_from_slice(row);
                pad(&mut text, self.columns.len() - width);
                text.extend_from_slice(&id.text());
                text.push(b'\n');
                rows += 1;
            }
            if text.len() >= 1 << 20 {
                file.write_all(&text)?;
                text.clear();
            }
            Ok(())
        })?;
        file.write_all(&text)?;
        Ok(rows)
    }
}

fn pad(row: &mut Vec<u8>, empty_cells: usize) {
    row.resize(row.len() + empty_cells, b',');
}

/// Appends a cell and its comma.
pub(crate) fn write_cell(row: &mut Vec<u8>, text: &[u8], is_marked: bool) {
    // A fold has no early exit, so it is vectorised.
    let has_syntax =
        text.iter().fold(false, |found, byte| found | matches!(byte, b',' | b'"' | b'\n' | b'\r'));
    // Readers drop a byte-order mark that starts a file.
    let is_quoted = has_syntax || text.starts_with("\u{FEFF}".as_bytes());
    row.extend(is_quoted.then_some(b'"'));
    row.extend(is_marked.then_some(MARK));
    if is_quoted {
        let start = row.len();
        row.resize(start + 2 * text.len(), 0);
        let (_, _, written) = csv_core::quote(text, &mut row[start..], b'"', b'\\', true);
        row.truncate(start + written);
        row.push(b'"');
    } else {
        row.extend_from_slice(text);
    }
    row.push(b',');
}
