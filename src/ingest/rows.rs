//! The rows that a statement writes. Each value goes through its text, so it fits a column exactly
//! when the same value in a file would.

use arrow::array::{Array, ArrayRef, RecordBatch, StringArray};

use super::values::{self, Standard};
use super::{BATCH_TEXT_BYTES, MAX_ROW_BYTES, row_too_long};
use crate::error::{Error, Result};
use crate::schema::{BatchBuilder, Column, Template, TextWriter, Type, Value};

pub struct Rows {
    /// The template's columns that are given, by position.
    pub columns: Vec<(usize, Type, ArrayRef)>,
    pub count: usize,
}

impl Rows {
    /// About how many bytes they take.
    pub fn size(&self) -> u64 {
        let size = |values: &ArrayRef| values.to_data().get_slice_memory_size().unwrap_or(0);
        self.columns.iter().map(|(.., values)| size(values) as u64).sum()
    }

    /// Like [`super::read`].
    pub fn read(
        &self,
        template: &Template,
        batch_rows: usize,
        emit: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let columns = &template.columns;
        let mut given: Vec<_> = columns.iter().map(|_| None).collect();
        for (position, ty, values) in &self.columns {
            given[*position] = Some((values, TextWriter::new(*ty, values)));
        }
        let (mut batch, mut text) = (BatchBuilder::new(columns), Vec::new());
        for row in 0..self.count {
            let mut bytes = 0;
            for (position, column) in columns.iter().enumerate() {
                let pushed = match &given[position] {
                    Some((values, writer)) if values.is_valid(row) => {
                        text.clear();
                        writer.write(row, &mut text);
                        bytes += text.len();
                        let text = str::from_utf8(&text).map_err(Error::internal)?;
                        match bytes {
                            ..=MAX_ROW_BYTES => {
                                values::push(&mut batch, position, column.ty, text, &mut Standard)
                            }
                            _ => Err(row_too_long()),
                        }
                    }
                    _ => batch.push(position, Value::Null),
                };
                pushed.map_err(|error| error.in_column(&column.name).in_row(row as u64 + 1, 0))?;
            }
            batch.end_row();
            let is_full = batch.rows() >= batch_rows || batch.variable_bytes() >= BATCH_TEXT_BYTES;
            if is_full || row + 1 == self.count {
                emit(batch.finish()?)?;
            }
        }
        Ok(())
    }
}

/// Reads texts as values of a type that a table can have.
pub fn parse_texts(ty: Type, texts: &StringArray) -> Result<ArrayRef> {
    let columns = [Column::new("", ty)];
    let mut batch = BatchBuilder::new(&columns);
    for text in texts {
        match text {
            Some(text) => values::push(&mut batch, 0, ty, text, &mut Standard)?,
            None => batch.push(0, Value::Null)?,
        }
        batch.end_row();
    }
    Ok(batch.finish()?.column(0).clone())
}
