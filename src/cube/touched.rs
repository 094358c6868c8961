//! Finds the few groups of a view that newer facts can change.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, not};
use datafusion_common::hash_utils::{RandomState, create_hashes};
use foldhash::HashSet;

use super::Cuboid;
use crate::error::Result;

/// Splits a view's groups into those that may be in `deltas` too, and those that cannot be.
pub fn split_touched(
    cuboid: &Cuboid,
    view: &RecordBatch,
    deltas: &RecordBatch,
) -> Result<(RecordBatch, RecordBatch)> {
    let key_hashes = |rows: &RecordBatch| -> Result<_> {
        let mut hashes = vec![0; rows.num_rows()];
        create_hashes(
            &rows.columns()[..cuboid.dimensions.len()],
            &RandomState::default(),
            &mut hashes,
        )?;
        Ok(hashes)
    };
    let (changed, groups) = (HashSet::from_iter(key_hashes(deltas)?), key_hashes(view)?);
    let is_touched =
        BooleanBuffer::collect_bool(groups.len(), |row| changed.contains(&groups[row]));
    let is_touched = BooleanArray::from(is_touched);
    Ok((filter_record_batch(view, &is_touched)?, filter_record_batch(view, &not(&is_touched)?)?))
}
