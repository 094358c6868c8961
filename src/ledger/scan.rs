//! Reads facts out of the archive, or from the node.

use std::fmt;
use std::fs::File;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBufferBuilder, FixedSizeBinaryArray, Int64Array, RecordBatch,
    TimestampMicrosecondArray,
};
use arrow::compute::filter_record_batch;

use super::content::Content;
use super::decoded::{CAPACITY_BYTES, Key};
use super::fetch::{Commit, Fetcher, patiently};
use super::index::{Chunk, Position};
use super::{Ids, Ledger, Snapshot, count_ids};
use crate::codec;
use crate::error::Result;
use crate::schema::{Definition, TIMESTAMPS, Type, batch_of};

/// Some facts, in parts that can be read apart. They are in the order of their `_id`s.
pub struct Scan {
    ledger: Arc<Ledger>,
    table: Arc<Definition>,
    generation: u64,
    /// Each chunk, with the runs of its rows that are wanted.
    parts: Vec<(Chunk, Vec<Range<usize>>)>,
    pub facts: u64,
    /// The chunks' bytes, if they came from the node.
    fetched: Option<File>,
}

impl Ledger {
    /// The facts that the snapshot has and `from` has not, and those that only `from` has.
    pub fn difference(&self, from: &Position, snapshot: &Snapshot) -> Result<(Ids, Ids)> {
        self.archive.difference(from, &snapshot.position)
    }

    /// The facts that a query of the snapshot sees.
    pub fn live(&self, snapshot: &Snapshot) -> Result<Ids> {
        Ok(self.difference(&Position::default(), snapshot)?.0)
    }

    pub async fn scan(self: &Arc<Self>, ids: &Ids, snapshot: &Snapshot) -> Result<Scan> {
        let parts = self.archive.chunks(ids, &snapshot.present)?;
        let mut fetched = None;
        if self.shared.rereads_node && !parts.is_empty() {
            fetched = Some(
                self.fetch_again(parts.iter().map(|(chunk, _)| chunk.commit).collect()).await?,
            );
        }
        let facts = count_ids(ids.iter());
        let (table, generation) = (snapshot.definition.clone(), snapshot.generation);
        Ok(Scan { ledger: self.clone(), table, generation, parts, facts, fetched })
    }

    /// A sparse file with these commits where the archive has them.
    async fn fetch_again(&self, mut numbers: Vec<usize>) -> Result<File> {
        let (mut starts, mut commits) = (Vec::new(), Vec::new());
        numbers.dedup();
        for number in numbers {
            let [before, after] = [0, 1].map(|step| self.archive.position(number + step));
            starts.push(before.content_end);
            commits.push(Commit { event: self.archive.event(&after)?, block: after.block });
        }
        let file = tempfile::tempfile_in(&self.shared.spool)?;
        patiently(|| async {
            let mut fetcher = Fetcher::new(self.chain(), self.address, &self.archive);
            for (next, &start) in starts.iter().enumerate() {
                fetcher.content(&commits[next..], &mut Content::at(&file, start)).await?;
            }
            Ok(())
        })
        .await?;
        Ok(file)
    }
}

impl Scan {
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    /// Cuts the parts into about `count` runs with as many facts each.
    pub fn segments(&self, count: usize) -> Vec<Range<usize>> {
        let size = self.facts.div_ceil(count as u64);
        let (mut segments, mut start, mut facts) = (Vec::new(), 0, 0);
        for (part, (_, runs)) in self.parts.iter().enumerate() {
            facts += runs.iter().map(|run| run.len() as u64).sum::<u64>();
            if facts >= size * (segments.len() as u64 + 1) || part + 1 == self.parts.len() {
                segments.push(std::mem::replace(&mut start, part + 1)..part + 1);
            }
        }
        segments
    }

    /// One part's facts, in their form in queries. `wanted` holds sorted positions in [`Definition::columns`].
    pub fn read(&self, part: usize, wanted: &[usize]) -> Result<RecordBatch> {
        let (chunk, runs) = &self.parts[part];
        let (system, own) = wanted.split_at(wanted.partition_point(|&at| at < Definition::OWN));
        let system = system.iter().map(|&at| system_column(chunk, self.table.columns[at].ty));
        let mut arrays = system.collect::<Result<Vec<_>>>()?;
        arrays.extend(self.own_columns(chunk, own)?);
        rows_of(&batch_of(arrays, chunk.rows as usize)?, runs)
    }

    fn own_columns(&self, chunk: &Chunk, wanted: &[usize]) -> Result<Vec<ArrayRef>> {
        let Ledger { address, origin, archive, shared, .. } = &*self.ledger;
        let (table, generation, first_fact) =
            ((*address, *origin), self.generation, chunk.first_fact);
        let key = |column| Key { table, generation, first_fact, column };
        let mut arrays: Vec<_> = wanted.iter().map(|&at| shared.decoded.get(&key(at))).collect();
        let missing: Vec<_> = (0..wanted.len()).filter(|&at| arrays[at].is_none()).collect();
        if !missing.is_empty() {
            let bytes = match &self.fetched {
                Some(file) => chunk.bytes_in(file)?,
                None => archive.read(chunk)?,
            };
            let columns: Vec<_> = missing.iter().map(|&at| wanted[at] - Definition::OWN).collect();
            // A scan that cannot fit would only push out what others need.
            let fits = self.facts * 8 * wanted.len() as u64 <= CAPACITY_BYTES as u64;
            for (at, values) in
                missing.into_iter().zip(codec::decode(&self.table, &bytes, &columns)?.columns())
            {
                let values = self.table.columns[wanted[at]].ty.widen(values)?;
                if fits && self.fetched.is_none() {
                    shared.decoded.put(key(wanted[at]), values.clone());
                }
                arrays[at] = Some(values);
            }
        }
        Ok(arrays.into_iter().flatten().collect())
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} facts of {:#x}", self.facts, self.ledger.address)
    }
}

/// Keeps some runs of a batch's rows.
pub(super) fn rows_of(facts: &RecordBatch, runs: &[Range<usize>]) -> Result<RecordBatch> {
    if let [run] = runs {
        return Ok(facts.slice(run.start, run.len()));
    }
    let mut is_kept = BooleanBufferBuilder::new(facts.num_rows());
    for run in runs {
        is_kept.append_n(run.start - is_kept.len(), false);
        is_kept.append_n(run.len(), true);
    }
    is_kept.resize(facts.num_rows());
    Ok(filter_record_batch(facts, &is_kept.finish().into())?)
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
