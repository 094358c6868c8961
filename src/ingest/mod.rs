//! Files to typed batches, in bounded memory.

mod csv;
mod dates;
mod input;
mod json;
mod numbers;
mod rows;
mod values;

use arrow::array::RecordBatch;
pub use dates::DateOrder;
pub use input::{Format, Input, ReadOptions};
pub use numbers::DecimalMark;
pub use rows::{Rows, parse_texts};

use crate::error::{Error, Result};
use crate::schema::{BatchBuilder, Column, Template};

/// The longest row, as it stands in the input.
const MAX_ROW_BYTES: usize = 16 << 20;
/// A batch ends once its text and bytes pass this, which keeps its chunk within the ledger's limits.
const BATCH_TEXT_BYTES: usize = 8 << 20;

/// Gives the input's facts to `emit` in batches of at most `batch_rows`. Stops at the first bad value.
pub fn read(
    template: &Template,
    input: &Input,
    batch_rows: usize,
    emit: &mut dyn FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let columns = &template.columns;
    let batch = BatchBuilder::new(columns);
    let mut sink = Sink { columns, batch, batch_rows, rows: 0, emit };
    match input.format {
        Format::Csv => csv::read(template, input, &mut sink),
        Format::Json => json::read_document(template, input.open()?, &mut sink),
        Format::Ndjson => json::read_lines(template, input.open()?, &mut sink),
    }?;
    sink.flush()
}

/// Where the readers put rows.
struct Sink<'a> {
    columns: &'a [Column],
    batch: BatchBuilder<'a>,
    batch_rows: usize,
    rows: u64,
    emit: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
}

impl Sink<'_> {
    /// Adds a row. `push` gives the batch the value of the column at a position.
    #[inline]
    fn add_row(
        &mut self,
        line: Option<u64>,
        mut push: impl FnMut(&mut BatchBuilder<'_>, usize, &Column) -> Result<()>,
    ) -> Result<()> {
        for (position, column) in self.columns.iter().enumerate() {
            if let Err(error) = push(&mut self.batch, position, column) {
                return Err(self.locate(error.in_column(&column.name), line));
            }
        }
        self.batch.end_row();
        self.rows += 1;
        if self.batch.rows() >= self.batch_rows || self.batch.variable_bytes() >= BATCH_TEXT_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    /// Blames the row that is being read.
    fn locate(&self, error: Error, line: Option<u64>) -> Error {
        error.in_row(self.rows + 1, line)
    }

    fn flush(&mut self) -> Result<()> {
        if self.batch.rows() == 0 { Ok(()) } else { (self.emit)(self.batch.finish()?) }
    }
}

fn row_too_long() -> Error {
    Error::too_large("it is longer than 16 MiB")
}

#[cfg(test)]
mod tests;
