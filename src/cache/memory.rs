//! Cached views in this process.

use std::sync::Arc;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::{Entry, Store};
use crate::error::Result;

#[derive(Default)]
pub struct MemoryStore(RwLock<HashMap<B256, (Arc<Entry>, RecordBatch)>>);

/// The same as the trait's methods, for callers that cannot wait.
impl MemoryStore {
    pub(super) fn entries(&self, table: Option<Address>) -> Vec<Arc<Entry>> {
        let views = self.0.read();
        let entries = views.values().map(|(entry, _)| entry);
        entries.filter(|entry| table.is_none_or(|table| entry.table == table)).cloned().collect()
    }

    pub(super) fn rows(&self, entry: &Entry) -> Option<RecordBatch> {
        self.0.read().get(&entry.id).map(|(_, rows)| rows.clone())
    }

    pub(super) fn insert(&self, entry: Arc<Entry>, rows: RecordBatch) {
        self.0.write().insert(entry.id, (entry, rows));
    }

    pub(super) fn delete(&self, entry: &Entry) {
        self.0.write().remove(&entry.id);
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn kind(&self) -> &'static str {
        "memory"
    }

    async fn list(&self, table: Option<Address>) -> Result<Vec<Arc<Entry>>> {
        Ok(self.entries(table))
    }

    async fn list_foreign(&self, _: Address, _: Address) -> Result<Vec<Arc<Entry>>> {
        Ok(Vec::new())
    }

    async fn get(&self, entry: &Entry) -> Result<Option<RecordBatch>> {
        Ok(self.rows(entry))
    }

    async fn put(&self, entry: Arc<Entry>, rows: RecordBatch, _: &[u8]) -> Result<()> {
        self.insert(entry, rows);
        Ok(())
    }

    async fn remove(&self, entries: &[Arc<Entry>]) -> Result<()> {
        entries.iter().for_each(|entry| self.delete(entry));
        Ok(())
    }
}
