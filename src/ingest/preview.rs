//! The first facts of a file as they would be stored, for a person to look over.

use arrow::array::RecordBatch;
use serde::Serialize;
use utoipa::ToSchema;

use crate::schema::{Column, TextWriter};

const ROWS: usize = 10;

/// A file's first facts, as they would be stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Preview {
    /// The table's columns.
    pub columns: Vec<Column>,
    /// Each value as text, or `None` for NULL.
    pub rows: Vec<Vec<Option<String>>>,
}

impl Preview {
    pub(crate) fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), rows: Vec::new() }
    }

    /// Returns whether it has room for more.
    pub(crate) fn add(&mut self, facts: &RecordBatch) -> bool {
        for row in 0..facts.num_rows().min(ROWS - self.rows.len()) {
            let values = self.columns.iter().zip(facts.columns()).map(|(column, array)| {
                array.is_valid(row).then(|| TextWriter::new(column.ty, array).text(row))
            });
            self.rows.push(values.collect());
        }
        self.rows.len() < ROWS
    }
}
