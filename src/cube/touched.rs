//! Finds the rows of a view that have anything to be combined with.

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, not};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use foldhash::HashSet;

use super::Cuboid;
use crate::error::Result;

/// So that about one row in a hundred is taken for a repeat, which does no harm.
const BITS_PER_ROW: usize = 32;

/// Splits `view` into the rows that may share a group with another or with a delta, and the rest.
/// Its own rows can share one only if it `is_finer` than the cuboid.
pub fn split_touched(
    cuboid: &Cuboid,
    view: &RecordBatch,
    is_finer: bool,
    deltas: &RecordBatch,
) -> Result<(RecordBatch, RecordBatch)> {
    let (mut shared, groups) =
        (HashSet::from_iter(key_hashes(cuboid, deltas, None)?), key_hashes(cuboid, view, None)?);
    if is_finer {
        let bits = (groups.len() * BITS_PER_ROW).next_power_of_two();
        let mut seen = BooleanBufferBuilder::new(bits);
        seen.advance(bits);
        for &hash in &groups {
            let bit = hash as usize & (bits - 1);
            if seen.get_bit(bit) {
                shared.insert(hash);
            }
            seen.set_bit(bit, true);
        }
    }
    let is_touched = BooleanBuffer::collect_bool(groups.len(), |row| shared.contains(&groups[row]));
    let is_touched = BooleanArray::from(is_touched);
    Ok((filter_record_batch(view, &is_touched)?, filter_record_batch(view, &not(&is_touched)?)?))
}

/// Hashes each row's dimensions, and the column `also`.
pub(super) fn key_hashes(
    cuboid: &Cuboid,
    rows: &RecordBatch,
    also: Option<usize>,
) -> Result<Vec<u64>> {
    let keys: Vec<_> =
        (0..cuboid.dimensions.len()).chain(also).map(|at| rows.column(at).clone()).collect();
    let mut hashes = vec![0; rows.num_rows()];
    create_hashes(&keys, &RandomState::default(), &mut hashes)?;
    Ok(hashes)
}
