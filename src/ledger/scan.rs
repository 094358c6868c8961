//! Reads facts out of the archive, or from the node.

use std::fs::File;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, FixedSizeBinaryArray, Int64Array, RecordBatch, TimestampMicrosecondArray,
};

use super::content::Content;
use super::fetch::{Commit, Fetcher, patiently};
use super::{Chunk, Ledger, Snapshot};
use crate::codec;
use crate::error::Result;
use crate::schema::{TIMESTAMPS, Type, batch_of};

/// The chunks that hold a range of facts. A commit starts a new chunk.
pub struct Scan<'a> {
    ledger: &'a Ledger,
    pub chunks: Vec<Chunk>,
    /// Their bytes, if they came from the node.
    fetched: Option<File>,
}

impl Ledger {
    pub async fn scan(&self, facts: Range<u64>, snapshot: &Snapshot) -> Result<Scan<'_>> {
        let chunks = self.archive.chunks(facts, &snapshot.position)?;
        let mut fetched = None;
        if self.shared.rereads_node && !chunks.is_empty() {
            fetched = Some(self.fetch_again(&chunks).await?);
        }
        Ok(Scan { ledger: self, chunks, fetched })
    }

    /// A sparse file with the chunks' commits where the archive has them.
    async fn fetch_again(&self, chunks: &[Chunk]) -> Result<File> {
        let (mut starts, mut commits) = (Vec::new(), Vec::new());
        for same_commit in chunks.chunk_by(|a, b| a.commit == b.commit) {
            let [before, after] =
                [0, 1].map(|step| self.archive.position(same_commit[0].commit + step));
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

impl Scan<'_> {
    /// A chunk's facts. `wanted` holds sorted positions in [`Ledger::columns`].
    pub fn read(&self, chunk: &Chunk, wanted: &[usize]) -> Result<RecordBatch> {
        let Ledger { template, columns, archive, .. } = self.ledger;
        let (own, system) =
            wanted.split_at(wanted.partition_point(|&each| each < template.columns.len()));
        let mut arrays = Vec::new();
        if !own.is_empty() {
            let bytes = self
                .fetched
                .as_ref()
                .map_or_else(|| archive.read(chunk), |file| chunk.bytes_in(file))?;
            arrays = codec::decode(&template.columns, &bytes, own)?.into_parts().1;
        }
        for &position in system {
            arrays.push(system_column(chunk, columns[position].ty)?);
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
