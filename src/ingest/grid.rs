//! A file whose layout is known, as blocks of rows whose shape is checked.

use super::block::{Block, Emit, Kind, Row};
use super::formats::csv;
use super::formats::json::{self, Wanted};
use super::formats::parquet::Parquet;
use super::formats::xlsx::Workbook;
use super::layout::{Layout, Names, Source};
use super::{Input, parallel};
use crate::error::{Error, Result};
use crate::schema::{Column, Template, Type};

/// A block and its typed values stay in a core's cache.
pub const PIECE_BYTES: usize = 256 << 10;
/// Bounds a piece of a narrow file that goes into a wide table.
const PIECE_VALUES: usize = 2 << 20;
const PARQUET_PIECE_VALUES: usize = 128 << 10;

pub struct Grid<'a> {
    pub input: &'a Input,
    pub layout: Layout,
    names: Names<'a>,
}

impl<'a> Grid<'a> {
    pub fn open(template: &'a Template, input: &'a Input) -> Result<Self> {
        let names = Names::new(template, &input.options)?;
        Ok(Self { input, layout: Layout::find(&names, input)?, names })
    }

    pub fn columns(&self) -> &'a [Column] {
        &self.names.template.columns
    }

    /// Whether people keep it by hand, and so may have added a row of totals.
    pub fn is_spreadsheet(&self) -> bool {
        matches!(self.layout.source, Source::Csv(_) | Source::Sheet(_))
    }

    /// Works on the blocks in parallel, each with its number, and consumes the results in order for
    /// as long as `consume` answers true.
    pub fn map<T: Send>(
        &self,
        work: impl Fn(usize, Block) -> T + Sync,
        consume: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        let work = |number, block| work(number, self.shaped(block));
        parallel::in_order(|emit| self.pieces(emit), work, consume)
    }

    /// Like `map`, on this thread alone.
    pub fn visit(&self, mut visit: impl FnMut(&Block) -> bool) -> Result<()> {
        self.pieces(&mut |piece| Ok(visit(&self.shaped(piece()))))
    }

    /// Past the end of every row, if the file lacks the column.
    pub fn field(&self, position: usize) -> usize {
        self.layout.fields[position].unwrap_or(usize::MAX)
    }

    /// Whether a row has quotes around what is not text. It then has no other way than `""` to write
    /// NULL.
    pub fn quotes_everything(&self, block: &Block, row: &Row) -> bool {
        let mut columns = std::iter::zip(self.columns(), &self.layout.fields);
        (0..self.layout.width).all(|field| block.cell(row, field).kind == Kind::Quoted)
            && columns.any(|(column, field)| column.ty != Type::Text && field.is_some())
    }

    fn pieces<'b>(&'b self, emit: Emit<'b, '_>) -> Result<()> {
        let (input, Layout { source, skipped, width, .. }) = (self.input, &self.layout);
        let columns = self.columns().len();
        let size = |least_row: usize| PIECE_BYTES.min(PIECE_VALUES * least_row.max(1) / columns);
        let values = Wanted::Values(&self.names);
        match source {
            Source::Csv(dialect) => csv::pieces(input, *dialect, *skipped, size(*width), emit),
            Source::Sheet(name) => {
                Workbook::open(input)?.pieces(input, name, *skipped, size(1), emit)
            }
            Source::Json => json::document_pieces(input, values, size(1), emit),
            Source::Ndjson => json::line_pieces(input, values, size(1), emit),
            Source::Parquet(wanted) => {
                let rows = PARQUET_PIECE_VALUES.div_ceil(columns.max(wanted.len()));
                Parquet::open(input)?.pieces(input, wanted, rows, emit)
            }
        }
    }

    fn shaped(&self, mut block: Block) -> Block {
        if let Some(null) = &self.input.options.null {
            block.take_as_null(null);
        }
        if !self.is_spreadsheet() {
            return block;
        }
        let mut rows = std::mem::take(&mut block.rows);
        rows.retain_mut(|row| {
            if row.fault.is_none() {
                // A row of `""` is otherwise a fact of empty texts.
                let is_short = (row.width as usize) < self.layout.width;
                if block.is_blank(row) && (is_short || self.quotes_everything(&block, row)) {
                    return false;
                }
                row.fault = self.misshapen(&block, row).map(Box::new);
            }
            true
        });
        Block { rows, ..block }
    }

    /// Fields outside the named columns are allowed only while they are empty.
    #[inline]
    fn misshapen(&self, block: &Block, row: &Row) -> Option<Error> {
        let Layout { source, width, span, unnamed, has_header, .. } = &self.layout;
        let (fields, is_csv) = (row.width as usize, matches!(source, Source::Csv(_)));
        if fields == *width && unnamed.is_empty() {
            return None;
        }
        let has_value = |field: &usize| !block.cell(row, *field).is_blank();
        let stray = unnamed.iter().copied().chain(*span..fields).find(has_value);
        if is_csv && (fields < *width || stray.is_some_and(|field| field >= *width)) {
            let named = width - unnamed.partition_point(|field| field < width);
            let expected = if *has_header { "the header names" } else { "should have" };
            return Some(Error::invalid(format!("it has {fields} fields, and {expected} {named}")));
        }
        let field = stray? + 1;
        Some(Error::invalid(format!(
            r#"field {field} has a value but no name in the header; name it, or if it is a row index leave it out by setting the option `rename` to {{"column {field}": null}}"#
        )))
    }
}
