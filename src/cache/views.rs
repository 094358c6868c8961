//! The cache as queries see it: bounded, never slow to write to, and never a cause of failure.

use std::sync::Arc;

use alloy::primitives::Address;
use arrow::array::RecordBatch;
use tokio::sync::Mutex;

use super::{Entry, MemoryStore, Store};
use crate::cube::{CacheLimits, victims};
use crate::error::Result;

pub struct ViewCache {
    store: Box<dyn Store>,
    limits: CacheLimits,
    /// Views on their way to the store, so that the very next request can use them.
    pending: MemoryStore,
    storing: Mutex<()>,
}

impl ViewCache {
    pub fn new(store: Box<dyn Store>, limits: CacheLimits) -> Arc<Self> {
        Arc::new(Self { store, limits, pending: MemoryStore::default(), storing: Mutex::default() })
    }

    pub fn kind(&self) -> &'static str {
        self.store.kind()
    }

    /// What a query may plan on. A store that is down has nothing.
    pub async fn candidates(&self, table: Address) -> Vec<Arc<Entry>> {
        if self.limits.views == 0 {
            return Vec::new();
        }
        // A view leaves `pending` only once stored, so this order cannot miss one.
        let mut entries = self.pending.entries(Some(table));
        entries.extend(tolerate(self.store.list(Some(table)).await).unwrap_or_default());
        entries
    }

    pub async fn get(&self, entry: &Arc<Entry>) -> Option<RecordBatch> {
        if let Some(rows) = self.pending.rows(entry) {
            return Some(rows);
        }
        let rows = tolerate(self.store.get(entry).await)?;
        if rows.is_none() {
            tolerate(self.store.remove(std::slice::from_ref(entry)).await);
        }
        rows
    }

    /// Returns at once, and stores the view in the background.
    pub fn put(self: &Arc<Self>, entry: Entry, rows: RecordBatch) {
        let backlog: u64 = self.pending.entries(None).iter().map(|entry| entry.bytes).sum();
        if self.limits.views > 0 && backlog + entry.bytes <= self.limits.bytes {
            self.pending.insert(Arc::new(entry), rows);
            let cache = self.clone();
            tokio::spawn(async move { drop(cache.settled().await) });
        }
    }

    /// Every entry, oldest first.
    pub async fn entries(&self) -> Result<Vec<Arc<Entry>>> {
        let _settled = self.settled().await;
        self.oldest_first().await
    }

    /// Returns how many entries there were.
    pub async fn clear(&self) -> Result<usize> {
        let _settled = self.settled().await;
        let entries = self.store.list(None).await?;
        self.store.remove(&entries).await?;
        Ok(entries.len())
    }

    pub async fn ping(&self) -> Result<()> {
        self.store.list(Some(Address::ZERO)).await.map(drop)
    }

    /// Stores what is pending, and keeps others from storing while the guard lives.
    async fn settled(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let turn = self.storing.lock().await;
        let pending = self.pending.entries(None);
        if !pending.is_empty() {
            tolerate(self.store_and_evict(&pending).await);
            pending.iter().for_each(|entry| self.pending.delete(entry));
        }
        turn
    }

    async fn store_and_evict(&self, pending: &[Arc<Entry>]) -> Result<()> {
        // Evicting goes ahead even if storing fails: a full Redis needs it most.
        let mut stored = Ok(());
        for entry in pending {
            if let (Ok(()), Some(rows)) = (&stored, self.pending.rows(entry)) {
                stored = self.store.put(entry.clone(), rows).await;
            }
        }
        let is_superseded = |old: &Arc<Entry>| {
            let newer = |new: &Entry| (new.facts, new.created) > (old.facts, old.created);
            let same_view = |new: &Entry| new.table == old.table && new.cuboid == old.cuboid;
            stored.is_ok()
                && pending.iter().any(|new| new.id != old.id && same_view(new) && newer(new))
        };
        let (mut doomed, kept): (Vec<_>, Vec<_>) =
            self.oldest_first().await?.into_iter().partition(is_superseded);
        let sizes: Vec<_> = kept.iter().map(|entry| entry.bytes).collect();
        doomed.extend_from_slice(&kept[..victims(&sizes, self.limits)]);
        self.store.remove(&doomed).await.and(stored)
    }

    async fn oldest_first(&self) -> Result<Vec<Arc<Entry>>> {
        let mut entries = self.store.list(None).await?;
        entries.sort_by_key(|entry| entry.created);
        Ok(entries)
    }
}

fn tolerate<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| tracing::warn!("going on without the cache: {error}")).ok()
}
