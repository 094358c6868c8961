//! Groups some facts into a cuboid's states, on every core if there are many.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, new_empty_array};
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::cube::{Cuboid, Derivation, Deriver, Doubts, Grouper};
use crate::error::{Error, Result};
use crate::ledger::{Ids, Ledger, Scan, Snapshot};
use crate::schema::batch_of;

/// Fewer facts are not worth another thread.
const PARALLEL_FACTS: u64 = 20_000;
/// Adding more doubles than this in one go could lose more than 1e-9 of their magnitudes.
const MAX_SEGMENT_FACTS: u64 = 4_000_000;
/// So many rows at a time stay in the processor's cache.
const BATCH_ROWS: usize = 8192;

pub struct Reader<'a> {
    pub ledger: &'a Arc<Ledger>,
    pub snapshot: &'a Snapshot,
    pub cuboid: &'a Cuboid,
    pub max_bytes: usize,
}

struct Job {
    scan: Scan,
    cuboid: Cuboid,
    inputs: Vec<usize>,
    deriver: Deriver,
    only: Option<Doubts>,
    empty: RecordBatch,
    max_bytes: usize,
    cancelled: CancellationToken,
}

impl Reader<'_> {
    /// The states of these facts, each group once. With `only`, other groups are left out.
    pub async fn group(&self, ids: &Ids, only: Option<Doubts>) -> Result<RecordBatch> {
        let inputs = self.cuboid.inputs();
        let deriver = Derivation::from_facts(self.cuboid, &inputs)?;
        let no_facts = inputs.iter().map(|term| new_empty_array(term.data_type()));
        let empty = deriver.apply(&batch_of(no_facts.collect(), 0)?)?;
        if ids.is_empty() {
            return Ok(empty);
        }
        let job = Job {
            scan: self.ledger.scan(ids, self.snapshot).await?,
            cuboid: self.cuboid.clone(),
            inputs: inputs.iter().filter_map(|term| term.position()).collect(),
            deriver,
            only,
            empty,
            max_bytes: self.max_bytes,
            cancelled: CancellationToken::new(),
        };
        if job.scan.facts < PARALLEL_FACTS {
            return job.group(0..job.scan.parts());
        }
        // The work stops soon after the request is dropped.
        let _cancel = job.cancelled.clone().drop_guard();
        tokio::task::spawn_blocking(move || job.group_in_parallel()).await?
    }
}

impl Job {
    fn group_in_parallel(&self) -> Result<RecordBatch> {
        let count = self.scan.facts.div_ceil(MAX_SEGMENT_FACTS) as usize;
        let segments = self.scan.segments(count.next_multiple_of(rayon::current_num_threads()));
        let grouped = segments.into_par_iter().map(|parts| self.group(parts));
        let merged = grouped.try_reduce_with(|a, b| {
            let mut grouper = self.grouper()?;
            [a, b].iter().try_for_each(|rows| grouper.add(rows))?;
            grouper.finish()
        });
        merged.unwrap_or(Ok(self.empty.clone()))
    }

    fn grouper(&self) -> Result<Grouper> {
        Ok(Grouper::new(&self.cuboid, self.empty.schema_ref())?.within(self.max_bytes))
    }

    fn group(&self, parts: Range<usize>) -> Result<RecordBatch> {
        let mut grouper = self.grouper()?;
        for part in parts {
            let facts = self.scan.read(part, &self.inputs)?;
            for start in (0..facts.num_rows()).step_by(BATCH_ROWS) {
                if self.cancelled.is_cancelled() {
                    return Err(Error::internal("the query was cancelled"));
                }
                let rows = self
                    .deriver
                    .apply(&facts.slice(start, BATCH_ROWS.min(facts.num_rows() - start)))?;
                match &self.only {
                    Some(doubts) => grouper.add(&doubts.keep(&self.cuboid, &rows, true)?)?,
                    None => grouper.add(&rows)?,
                }
            }
        }
        grouper.finish()
    }
}
