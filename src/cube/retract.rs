//! Takes retracted facts out of a view.
//!
//! Counts and exact sums take them as negative deltas. A minimum or maximum stands unless it is the
//! very value that went, and a sum of doubles would keep the rounding of what went. Groups with
//! such a state are in doubt, and are computed again.

use arrow::array::{Array, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp::gt;
use arrow::compute::kernels::numeric::neg_wrapping;
use arrow::datatypes::DataType;
use foldhash::HashSet;

use super::touched::key_hashes;
use super::{Combine, Cuboid};
use crate::error::Result;
use crate::schema::batch_of;

/// The states that cancel these, where any can.
pub fn negate(cuboid: &Cuboid, rows: &RecordBatch) -> Result<RecordBatch> {
    let mut arrays = rows.columns().to_vec();
    for (state, array) in cuboid.states.iter().zip(&mut arrays[cuboid.dimensions.len()..]) {
        if state.part.combine() == Combine::Sum {
            *array = neg_wrapping(array)?;
        }
    }
    batch_of(arrays, rows.num_rows())
}

pub fn drop_empty_groups(cuboid: &Cuboid, rows: &RecordBatch) -> Result<RecordBatch> {
    let has_facts = gt(rows.column(cuboid.dimensions.len()), &Int64Array::new_scalar(0))?;
    Ok(filter_record_batch(rows, &has_facts)?)
}

/// Groups by the hashes of their keys. One that is taken for another is only computed needlessly.
#[derive(Clone)]
pub struct Doubts(HashSet<u64>);

impl Doubts {
    /// `retracted` has the states of the facts that went, and `merged` the view after that.
    pub fn find(
        cuboid: &Cuboid,
        merged: &RecordBatch,
        retracted: &RecordBatch,
    ) -> Result<Option<Self>> {
        let (groups, mut doubts) = (key_hashes(cuboid, merged, None)?, HashSet::default());
        for (state, column) in cuboid.states.iter().zip(cuboid.dimensions.len()..) {
            let values = retracted.column(column);
            let also = match state.part.combine() {
                Combine::Sum if *values.data_type() != DataType::Float64 => continue,
                Combine::Sum => None,
                Combine::Min | Combine::Max => Some(column),
            };
            let gone = key_hashes(cuboid, retracted, also)?.into_iter().enumerate();
            let gone: HashSet<_> =
                gone.filter(|(row, _)| values.is_valid(*row)).map(|(_, hash)| hash).collect();
            let held = key_hashes(cuboid, merged, also)?;
            doubts.extend(
                held.iter()
                    .zip(&groups)
                    .filter(|(held, _)| gone.contains(held))
                    .map(|(_, group)| *group),
            );
        }
        Ok((!doubts.is_empty()).then_some(Self(doubts)))
    }

    /// Keeps the rows that are in doubt, or the others.
    pub fn keep(&self, cuboid: &Cuboid, rows: &RecordBatch, in_doubt: bool) -> Result<RecordBatch> {
        let is_kept = |group| Some(self.0.contains(&group) == in_doubt);
        let kept: BooleanArray = key_hashes(cuboid, rows, None)?.into_iter().map(is_kept).collect();
        Ok(filter_record_batch(rows, &kept)?)
    }
}
