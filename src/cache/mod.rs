//! Cached views.
//!
//! An entry is immutable and names the head that it is true of, so nothing is ever invalidated.
//! The cache can lose anything, or be down, without changing an answer.

mod entry;
mod memory;
mod redis;
mod views;

use std::sync::Arc;

use alloy::primitives::Address;
use arrow::array::RecordBatch;
use async_trait::async_trait;

pub use self::entry::{Entry, Party, Slicing};
pub use self::memory::MemoryStore;
pub use self::redis::RedisStore;
pub use self::views::ViewCache;
use crate::error::Result;

/// Where the cached views of one chain are kept.
#[async_trait]
pub trait Store: Send + Sync {
    fn kind(&self) -> &'static str;

    /// One table's entries, or all.
    async fn list(&self, table: Option<Address>) -> Result<Vec<Arc<Entry>>>;

    /// Entries that claim to be another party's. Anyone may have written them.
    async fn list_foreign(&self, table: Address, account: Address) -> Result<Vec<Arc<Entry>>>;

    /// `None` if the rows are gone or were altered.
    async fn get(&self, entry: &Entry) -> Result<Option<RecordBatch>>;

    /// `entry` and `stream` are from [`Entry::packed`].
    async fn put(&self, entry: Arc<Entry>, rows: RecordBatch, stream: &[u8]) -> Result<()>;

    async fn remove(&self, entries: &[Arc<Entry>]) -> Result<()>;
}

#[cfg(test)]
mod tests;
