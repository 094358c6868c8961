//! Reads facts out of the archive.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, FixedSizeBinaryArray, Int64Array, RecordBatch, TimestampMicrosecondArray,
};

use super::{Chunk, Ledger, Snapshot};
use crate::codec;
use crate::error::Result;
use crate::schema::{TIMESTAMPS, Type, batch_of};

impl Ledger {
    /// The chunks that hold the snapshot's facts from `first` on. A commit starts a new chunk.
    pub fn chunks(&self, first: u64, snapshot: &Snapshot) -> Result<Vec<Chunk>> {
        self.archive.chunks(first, &snapshot.position)
    }

    /// A chunk's facts. `wanted` holds sorted positions in [`Ledger::columns`].
    pub fn read(&self, chunk: &Chunk, wanted: &[usize]) -> Result<RecordBatch> {
        let stored = &self.template.columns;
        let (own, system) = wanted.split_at(wanted.partition_point(|&each| each < stored.len()));
        let mut arrays = match own {
            [] => Vec::new(),
            _ => codec::decode(stored, &self.archive.read(chunk)?, own)?.into_parts().1,
        };
        for &position in system {
            arrays.push(system_column(chunk, self.columns[position].ty)?);
        }
        batch_of(arrays, chunk.rows as usize)
    }
}

/// The three system columns differ in type.
fn system_column(chunk: &Chunk, ty: Type) -> Result<ArrayRef> {
    let rows = chunk.rows as usize;
    Ok(match ty {
        Type::Timestamp => {
            let micros = chunk.time.saturating_mul(1_000_000).min(*TIMESTAMPS.end() as u64) as i64;
            Arc::new(TimestampMicrosecondArray::from_value(micros, rows).with_data_type(ty.arrow()))
        }
        Type::Address => {
            let writers = repeat_n(Some(chunk.writer), rows);
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(writers, 20)?)
        }
        _ => Arc::new(Int64Array::from_iter_values((chunk.first_fact as i64..).take(rows))),
    })
}
