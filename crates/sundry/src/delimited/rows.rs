//! The rows under a header, each checked to have a cell for every column.

use super::split::{Dialect, Row, Splitter};
use super::{Reader, bad_line};
use crate::bounds::excerpt;
use crate::error::Result;

/// What a file's rows look like.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub dialect: Dialect,
    pub columns: usize,
    /// How many cells a row has. It is above `columns` where rows end in separators.
    pub cells: usize,
}

/// Whole rows of a file, not yet split.
pub(crate) struct Block {
    text: String,
    line: u64,
    shape: Shape,
}

impl Block {
    pub(super) fn new(text: String, line: u64, shape: Shape) -> Self {
        Self { text, line, shape }
    }

    /// The size of its text.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows { block: self, splitter: self.splitter() }
    }

    fn splitter(&self) -> Splitter {
        Splitter::new(self.shape.dialect, self.line)
    }

    #[inline]
    fn advance(&self, splitter: &mut Splitter) -> Result<bool> {
        if !splitter.advance(&self.text)? {
            return Ok(false);
        }
        let (row, Shape { columns, cells, .. }) = (splitter.row(&self.text), self.shape);
        if row.cells().len() != columns || cells != columns {
            self.check_odd_row(row)?;
            splitter.truncate_row(columns);
        }
        Ok(true)
    }

    /// A separator at the end of one row alone is refused: it is what an unquoted separator
    /// inside a cell looks like when the last cell is empty.
    fn check_odd_row(&self, row: Row) -> Result<()> {
        let (found, Shape { columns, cells, dialect }) = (row.cells().len(), self.shape);
        if found == cells {
            let Some(extra) = (columns..cells).find(|&at| !row.get(at).is_empty()) else {
                return Ok(());
            };
            let (value, column) = (excerpt(row.get(extra)), extra + 1);
            let cause = format!("{value:?} is in column {column}, which has no name in the header");
            return Err(bad_line(row.line(), cause));
        }
        if found == columns && !row.get(columns - 1).is_empty() {
            return Ok(());
        }
        let plural = if found == 1 { "" } else { "s" };
        let expected = if cells == columns { "the header has" } else { "the others have" };
        let advice = match found > cells {
            true => format!("; put quotes around a cell that holds \"{}\"", dialect.delimiter),
            false => String::new(),
        };
        let cause = format!("the row has {found} cell{plural}, and {expected} {cells}{advice}");
        Err(bad_line(row.line(), cause))
    }
}

/// Goes through a block's rows.
pub(crate) struct Rows<'a> {
    block: &'a Block,
    splitter: Splitter,
}

impl Rows<'_> {
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        let found = self.block.advance(&mut self.splitter)?;
        Ok(found.then(|| self.splitter.row(&self.block.text)))
    }
}

/// Goes through a file's rows, and can stay on one.
pub(crate) struct Cursor<'a> {
    reader: Reader<'a>,
    block: Block,
    splitter: Splitter,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(reader: Reader<'a>) -> Self {
        let block = Block::new(String::new(), 1, reader.shape);
        Self { reader, splitter: block.splitter(), block }
    }

    /// Moves to the next row, and tells whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while !self.block.advance(&mut self.splitter)? {
            let Some(block) = self.reader.next_block()? else { return Ok(false) };
            self.splitter = block.splitter();
            self.block = block;
        }
        Ok(true)
    }

    /// The row that [`Cursor::advance`] found.
    pub fn row(&self) -> Row<'_> {
        self.splitter.row(&self.block.text)
    }
}
