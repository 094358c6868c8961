//! Cached views.
//!
//! An entry is immutable and names the head that it is true of, so nothing is ever invalidated.
//! The cache can lose anything, or be down, without changing an answer.

mod memory;
mod redis;
mod views;

use std::sync::Arc;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::memory::MemoryStore;
pub use self::redis::RedisStore;
pub use self::views::ViewCache;
use crate::cube::Cuboid;
use crate::error::Result;

/// Describes one cached view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Hashes the table, the cuboid and the head.
    pub id: B256,
    pub table: Address,
    pub cuboid: Cuboid,
    pub head: B256,
    pub facts: u64,
    pub rows: u64,
    pub bytes: u64,
    /// Microseconds since 1970.
    pub created: i64,
}

impl Entry {
    pub fn new(table: Address, cuboid: Cuboid, head: B256, facts: u64, rows: &RecordBatch) -> Self {
        let key = serde_json::json!([table, cuboid, head]).to_string();
        let sizes =
            rows.columns().iter().filter_map(|array| array.to_data().get_slice_memory_size().ok());
        Self {
            id: blake3::hash(key.as_bytes()).as_bytes().into(),
            table,
            cuboid,
            head,
            facts,
            rows: rows.num_rows() as u64,
            bytes: sizes.sum::<usize>() as u64,
            created: chrono::Utc::now().timestamp_micros(),
        }
    }
}

/// Where the cached views of one chain are kept.
#[async_trait]
pub trait Store: Send + Sync {
    fn kind(&self) -> &'static str;

    /// One table's entries, or all.
    async fn list(&self, table: Option<Address>) -> Result<Vec<Arc<Entry>>>;

    /// `None` if the rows are gone or were altered.
    async fn get(&self, entry: &Entry) -> Result<Option<RecordBatch>>;

    async fn put(&self, entry: Arc<Entry>, rows: RecordBatch) -> Result<()>;

    async fn remove(&self, entries: &[Arc<Entry>]) -> Result<()>;
}

#[cfg(test)]
mod tests;
