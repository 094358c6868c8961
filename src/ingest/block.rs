//! Some rows of a file as cells of text: what every format is read into.

use arrow::array::ArrayRef;

use super::numbers;
use super::values::trim;
use crate::error::{Error, Result};

/// The work of reading a block, which any thread can do.
pub type Piece<'a> = Box<dyn FnOnce() -> Block + Send + 'a>;
/// Takes a file's pieces in order, and says whether it wants more.
pub type Emit<'a, 'b> = &'b mut dyn FnMut(Piece<'a>) -> Result<bool>;

/// What a cell's place in its file says about its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    /// As a person typed it, so it may be a mark for a missing value, or have a local spelling.
    Typed,
    /// Like `Typed`, between quotes: if it is empty, it is empty text.
    Quoted,
    /// A string of a format that has a NULL of its own.
    Literal,
    /// A number, truth value or time in its standard spelling.
    Exact,
    /// A spreadsheet's number, of which 15 digits are meant.
    Float,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The eight bytes that start with it, little-endian, or 0 near the end of a block.
    word: u64,
}

/// A field of some rows: each cell with its row's place in the block.
#[derive(Clone)]
pub struct Cells<'a> {
    block: &'a Block,
    rows: std::slice::Iter<'a, (usize, &'a Row)>,
    field: usize,
}

#[derive(Clone)]
pub struct Row {
    pub first_cell: u32,
    pub width: u32,
    /// The line that it ends on, or its row in a sheet, or 0 in a format that has neither.
    pub line: u64,
    /// Why it cannot be a fact.
    pub fault: Option<Box<Error>>,
}

pub struct Block {
    /// The cells, end to end.
    pub text: String,
    /// Where each cell starts, then where the last one ends.
    pub bounds: Vec<u32>,
    pub kinds: Vec<Kind>,
    pub rows: Vec<Row>,
    /// By field: the values of the sound rows, where the file has them just as their column does.
    /// Those fields have no cells.
    pub ready: Vec<Option<ArrayRef>>,
}

impl<'a> Cell<'a> {
    const NULL: Self = Self::new(Kind::Null, "");
    /// What R, spreadsheets and databases write for a missing value.
    const MISSING: [&'static str; 6] = ["", "NA", "N/A", "#N/A", "NULL", "\\N"];

    pub const fn new(kind: Kind, text: &'a str) -> Self {
        Self { kind, text, word: 0 }
    }

    /// Like [`numbers::short`].
    #[inline(always)]
    pub fn short_number(self) -> Option<(i64, u8)> {
        numbers::in_word(self.word, self.text.len()).or_else(|| numbers::short(self.text))
    }

    /// Whether it is NULL in a column that is not text.
    #[inline]
    pub fn is_missing(self) -> bool {
        match self.kind {
            Kind::Null => true,
            Kind::Typed | Kind::Quoted => {
                let text = trim(self.text);
                Self::MISSING.iter().any(|mark| text.eq_ignore_ascii_case(mark))
            }
            _ => false,
        }
    }

    /// Whether it may have a local spelling.
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(self.kind, Kind::Typed | Kind::Quoted | Kind::Literal)
    }

    pub fn is_blank(self) -> bool {
        self.text.trim().is_empty()
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = (usize, Cell<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let &(place, row) = self.rows.next()?;
        Some((place, self.block.cell(row, self.field)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl ExactSizeIterator for Cells<'_> {}

impl Default for Block {
    fn default() -> Self {
        let (text, kinds, rows, ready) = Default::default();
        Self { text, bounds: vec![0], kinds, rows, ready }
    }
}

impl Block {
    /// Stands for the place where a file cannot be read any further.
    pub fn broken<'a>(line: u64, fault: Error) -> Piece<'a> {
        Box::new(move || {
            let mut block = Self::default();
            block.end_row(line, Some(fault));
            block
        })
    }

    pub fn push(&mut self, kind: Kind, text: &str) {
        self.text.push_str(text);
        self.end_cell(kind);
    }

    /// Makes a cell of what was added to `text` since the last one.
    pub fn end_cell(&mut self, kind: Kind) {
        self.bounds.push(self.text.len() as u32);
        self.kinds.push(kind);
    }

    /// How many cells follow the last row.
    pub fn open_cells(&self) -> usize {
        self.kinds.len() - self.rows.last().map_or(0, |row| (row.first_cell + row.width) as usize)
    }

    #[inline]
    pub fn end_row(&mut self, line: u64, fault: Option<Error>) {
        let width = self.open_cells() as u32;
        let first_cell = self.kinds.len() as u32 - width;
        self.rows.push(Row { first_cell, width, line, fault: fault.map(Box::new) });
    }

    /// NULL past the row's end.
    #[inline(always)]
    pub fn cell(&self, row: &Row, field: usize) -> Cell<'_> {
        if field >= row.width as usize {
            return Cell::NULL;
        }
        let at = row.first_cell as usize + field;
        let (start, end) = (self.bounds[at] as usize, self.bounds[at + 1] as usize);
        let word =
            self.text.as_bytes()[start..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        Cell { kind: self.kinds[at], text: &self.text[start..end], word }
    }

    /// `rows` are some of its own, each with its place.
    pub fn column<'a>(&'a self, rows: &'a [(usize, &'a Row)], field: usize) -> Cells<'a> {
        Cells { block: self, rows: rows.iter(), field }
    }

    pub fn cells(&self, row: &Row) -> impl Iterator<Item = Cell<'_>> {
        (0..row.width as usize).map(|field| self.cell(row, field))
    }

    #[inline]
    pub fn is_blank(&self, row: &Row) -> bool {
        let bound = |cell: u32| self.bounds[cell as usize] as usize;
        let text = &self.text.as_bytes()[bound(row.first_cell)..bound(row.first_cell + row.width)];
        row.fault.is_none() && text.trim_ascii_start().is_empty()
    }

    /// Makes NULL of every cell that is written as `null`.
    pub fn take_as_null(&mut self, null: &str) {
        for (kind, bounds) in self.kinds.iter_mut().zip(self.bounds.windows(2)) {
            if self.text[bounds[0] as usize..bounds[1] as usize].trim() == null.trim() {
                *kind = Kind::Null;
            }
        }
    }

    /// Drops the rows that have nothing but spaces, unless between quotes.
    pub fn without_blank_rows(mut self) -> Self {
        let mut rows = std::mem::take(&mut self.rows);
        rows.retain(|row| {
            !self.is_blank(row) || self.cells(row).any(|cell| cell.kind == Kind::Quoted)
        });
        Self { rows, ..self }
    }

    /// Each row that has a fault, counted from 1, with its line and that fault.
    pub fn take_faults(&mut self) -> Vec<(u64, u64, Error)> {
        let rows = (1..).zip(&mut self.rows);
        rows.filter_map(|(place, row)| Some((place, row.line, *row.fault.take()?))).collect()
    }

    /// The rows that have no fault, each with its place in the block.
    pub fn sound_rows(&self) -> impl Iterator<Item = (usize, &Row)> {
        self.rows.iter().enumerate().filter(|(_, row)| row.fault.is_none())
    }
}
