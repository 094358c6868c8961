//! Rolls a cached view up and merges the newer facts into it.
//!
//! ```text
//! cached states, facts 0..n, maybe finer than wanted --+
//!                                                      +--> GROUP BY --> states, facts 0..m
//! states of the deltas, facts n..m --------------------+
//! ```

mod mysql;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use async_trait::async_trait;

pub use self::mysql::MySqlMerge;
use crate::cube::{Cuboid, Grouper, split_touched};
use crate::error::Result;
use crate::runtime::computing;

#[async_trait]
pub trait Merge: Send + Sync {
    fn kind(&self) -> &'static str;

    /// Both batches have the cuboid's columns. A group may repeat in `cached`, but not in `deltas`.
    async fn merge(
        &self,
        cuboid: &Cuboid,
        cached: Option<RecordBatch>,
        deltas: RecordBatch,
    ) -> Result<RecordBatch>;

    /// Like `merge`, but the view's rows that have nothing to be combined with go round the engine.
    /// `is_finer` says that the view has more dimensions than the cuboid.
    async fn update(
        &self,
        cuboid: &Cuboid,
        view: RecordBatch,
        is_finer: bool,
        deltas: RecordBatch,
    ) -> Result<RecordBatch> {
        let rows = (view.num_rows() + deltas.num_rows()) as u64;
        let (touched, rest) = computing(rows, || split_touched(cuboid, &view, is_finer, &deltas))?;
        let merged = self.merge(cuboid, Some(touched), deltas).await?;
        Ok(computing(rows, || concat_batches(rest.schema_ref(), [&rest, &merged]))?)
    }
}

pub struct EmbeddedMerge;

#[async_trait]
impl Merge for EmbeddedMerge {
    fn kind(&self) -> &'static str {
        "embedded"
    }

    async fn merge(
        &self,
        cuboid: &Cuboid,
        cached: Option<RecordBatch>,
        deltas: RecordBatch,
    ) -> Result<RecordBatch> {
        let Some(cached) = cached else { return Ok(deltas) };
        let rows = cached.num_rows() + deltas.num_rows();
        computing(rows as u64, || Grouper::group(cuboid, &cached, &[deltas]))
    }
}

#[cfg(test)]
mod tests;
