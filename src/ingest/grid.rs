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

    /// Works on the blocks in parallel, and consumes the results in order for
    /// as long as `consume` answers true.
    pub fn map<T: Send>(
        &self,
        work: impl Fn(Block) -> T + Sync,
        consume: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        parallel::in_order(|emit| self.pieces(emit), |block| work(self.shaped(block)), consume)
    }

    /// Like `map`, on this thread alone.
    pub fn visit(&self, mut visit: impl FnMut(&Block) -> bool) -> Result<()> {
        self.pieces(&mut |piece| Ok(visit(&self.shaped(piece()))))
    }

    /// Past the end of every row, if the file lacks the column.
    pub fn field(&self, position: usize) -> usize {
        self.layout.fields[position].unwrap_or(usize::MAX)
    }

    /// Whether a row has quotes around every field, a number's too. It then has no other way than
    /// `""` to write NULL.
    pub fn quotes_numbers(&self, block: &Block, row: &Row) -> bool {
        self.quotes_all_and(block, row, |ty| ty.sum().is_some())
    }

    fn quotes_all_and(&self, block: &Block, row: &Row, is_telling: fn(Type) -> bool) -> bool {
        let mut columns = std::iter::zip(self.columns(), &self.layout.fields);
        (0..self.layout.width).all(|field| block.cell(row, field).kind == Kind::Quoted)
            && columns.any(|(column, field)| is_telling(column.ty) && field.is_some())
    }

    fn pieces<'b>(&'b self, emit: Emit<'b, '_>) -> Result<()> {
        let (input, Layout { source, skipped, width, .. }) = (self.input, &self.layout);
        let columns = self.columns().len();
        let size = |least_row: usize| PIECE_BYTES.min(PIECE_VALUES * least_row.max(1) / columns);
        let values = Wanted::Values(&self.names);
        match source {
            Source::Csv(dialect) => csv::pieces(input, *dialect, *skipped, size(*width), emit),
            Source::Sheet(name) => {
                let read: Vec<_> = self.layout.fields.iter().flatten().copied().collect();
                Workbook::open(input)?.pieces(input, name, *skipped, &read, size(1), emit)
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
                // A row of `""` is otherwise a fact of empty texts, or a single column's NULL.
                let is_short = (row.width as usize) < self.layout.width;
                if block.is_blank(row)
                    && self.layout.width > 1
                    && (is_short || self.quotes_all_and(&block, row, |ty| ty != Type::Text))
                {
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
        if fields == *width && unnamed.first().is_none_or(|first| first >= width) {
            return None;
        }
        let has_value = |field: &usize| !block.cell(row, *field).is_blank();
        let stray = unnamed
            .iter()
            .copied()
            .take_while(|&field| field < fields)
            .chain(*span..fields)
            .find(has_value);
        if is_csv && (fields < *width || stray.is_some_and(|field| field >= *width)) {
            let named = width - unnamed.partition_point(|field| field < width);
            let expected = if *has_header { "the header names" } else { "should have" };
            let advice = match fields < *width {
                true => "complete it, or take it out if it is no fact",
                false => "put quotes around a value that holds the separator",
            };
            let plural = if fields == 1 { "" } else { "s" };
            let fault = format!("it has {fields} field{plural}, and {expected} {named}");
            return Some(Error::invalid(fault).advised(advice));
        }
        let field = stray? + 1;
        Some(Error::invalid(format!(
            r#"field {field} has a value but no name in the header; name it, or if it is a row index leave it out by setting the option `rename` to {{"column {field}": null}}"#
        )))
    }
}
