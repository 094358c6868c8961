//! Groups a range of facts into a cuboid's states, on every core if there are many.

use arrow::array::{RecordBatch, new_empty_array};
use rayon::prelude::*;

use crate::cube::{Cuboid, Grouper, lift};
use crate::error::Result;
use crate::ledger::{Chunk, Ledger, Snapshot};
use crate::runtime::computing;
use crate::schema::batch_of;

/// Fewer facts are not worth a second thread.
const PARALLEL_FACTS: u64 = 200_000;
/// Adding more doubles than this in one go could lose more than 1e-9 of their magnitudes.
const MAX_SEGMENT_FACTS: u64 = 4_000_000;

/// The states of the snapshot's facts from `first` on, each group once.
pub async fn group(
    ledger: &Ledger,
    snapshot: &Snapshot,
    first: u64,
    cuboid: &Cuboid,
) -> Result<RecordBatch> {
    let scan = ledger.scan(first..snapshot.position.facts, snapshot).await?;
    let inputs = cuboid.inputs();
    let no_facts = inputs.iter().map(|&at| new_empty_array(&ledger.columns[at].ty.arrow()));
    let empty = lift(cuboid, &ledger.columns, &batch_of(no_facts.collect(), 0)?)?;
    let group_segment = |segment: &[Chunk]| {
        let mut grouper = Grouper::new(cuboid, empty.schema_ref())?;
        for chunk in segment {
            grouper.add(&lift(cuboid, &ledger.columns, &scan.read(chunk, &inputs)?)?)?;
        }
        grouper.finish()
    };
    let facts = snapshot.position.facts - first;
    computing(facts, || match facts {
        0 => Ok(empty.clone()),
        1..PARALLEL_FACTS => group_segment(&scan.chunks),
        _ => {
            let threads = rayon::current_num_threads() as u64;
            let size = facts.div_ceil(facts.div_ceil(MAX_SEGMENT_FACTS).next_multiple_of(threads));
            let segment = |chunk: &Chunk| (chunk.first_fact - first) / size;
            let grouped =
                scan.chunks.par_chunk_by(|a, b| segment(a) == segment(b)).map(group_segment);
            let merged = grouped.try_reduce_with(|a, b| Grouper::group(cuboid, &a, &[b]));
            merged.unwrap_or(Ok(empty.clone()))
        }
    })
}
