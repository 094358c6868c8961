//! The cache as queries see it: bounded, never slow to write to, and never a cause of failure.

use std::sync::Arc;

use alloy::primitives::Address;
use arrow::array::RecordBatch;
use futures::future::join_all;
use tokio::sync::Mutex;

use super::{Entry, MemoryStore, Slicing, Store};
use crate::cube::CacheLimits;
use crate::error::{Error, Result};
use crate::runtime::computing;

/// Past this many bytes waiting for a slow store, new views are not cached.
const MAX_BACKLOG_BYTES: u64 = 256 << 20;

pub struct ViewCache {
    store: Box<dyn Store>,
    pub limits: CacheLimits,
    slicing: Slicing,
    /// The parties whose entries are candidates too.
    trusted: Vec<Address>,
    /// Views on their way to the store, so that the very next request can use them.
    pending: MemoryStore,
    /// Held while storing. True until the limits have been applied to what an earlier run left.
    storing: Mutex<bool>,
}

impl ViewCache {
    pub fn new(
        store: Box<dyn Store>,
        limits: CacheLimits,
        slicing: Slicing,
        trusted: Vec<Address>,
    ) -> Self {
        Self {
            store,
            limits,
            slicing,
            trusted,
            pending: MemoryStore::default(),
            storing: Mutex::new(limits.views > 0),
        }
    }

    pub fn kind(&self) -> &'static str {
        self.store.kind()
    }

    /// What a query may plan on. A store that is down has nothing. The caller must check an entry
    /// with a `party` against the chain.
    pub async fn candidates(&self, table: Address) -> Vec<Arc<Entry>> {
        if self.limits.views == 0 {
            return Vec::new();
        }
        // A view leaves `pending` only once stored, so this order cannot miss one.
        let mut entries = self.pending.entries(Some(table));
        let foreign = self.trusted.iter().map(|&account| self.store.list_foreign(table, account));
        let lists = join_all(std::iter::once(self.store.list(Some(table))).chain(foreign)).await;
        entries.extend(lists.into_iter().filter_map(tolerate).flatten());
        entries
    }

    pub async fn get(&self, entry: &Arc<Entry>) -> Option<RecordBatch> {
        if let Some(rows) = self.pending.rows(entry) {
            return Some(rows);
        }
        // It left `pending` after it was listed, and must be listed again as it was stored.
        if entry.parts == 0 {
            return None;
        }
        let rows = tolerate(self.store.get(entry).await)?;
        if rows.is_none() && entry.party.is_none() {
            tolerate(self.remove(entry).await);
        }
        rows
    }

    /// Returns at once. The view is stored by the next `settle`.
    pub fn put(&self, entry: Entry, rows: RecordBatch) {
        let backlog: u64 = self.pending.entries(None).iter().map(|entry| entry.bytes).sum();
        if self.limits.hold(1, entry.bytes) && backlog < MAX_BACKLOG_BYTES {
            self.pending.insert(Arc::new(entry), rows);
        }
    }

    /// Stores what is pending, and tells `stored` of each. If the limits are then passed, `victims`
    /// is given the entries, oldest first, and returns the positions of those that must go.
    pub async fn settle(
        &self,
        stored: impl Fn(&Entry),
        victims: impl Fn(&[Arc<Entry>]) -> Vec<usize>,
    ) {
        let mut is_first = self.storing.lock().await;
        let mut pending = self.pending.entries(None);
        if !std::mem::take(&mut *is_first) && pending.is_empty() {
            return;
        }
        pending.sort_by_key(|entry| entry.created);
        let storing = async {
            for entry in &pending {
                let rows =
                    self.pending.rows(entry).ok_or_else(|| Error::internal("a view was lost"))?;
                let (entry, stream) = computing(entry.rows, || entry.packed(&rows, self.slicing))?;
                let entry = Arc::new(entry);
                self.store.put(entry.clone(), rows, &stream).await?;
                stored(&entry);
            }
            Ok(())
        };
        // Evicting goes ahead even if storing fails: a full Redis needs it most.
        let newest = tolerate(storing.await).map_or(&[][..], |()| &pending);
        tolerate(self.evict(newest, victims).await);
        pending.iter().for_each(|entry| self.pending.delete(entry));
    }

    /// What is stored, oldest first.
    pub async fn entries(&self) -> Result<Vec<Arc<Entry>>> {
        let mut entries = self.store.list(None).await?;
        entries.sort_by_key(|entry| entry.created);
        Ok(entries)
    }

    /// Removes one table's stored entries, or all, and returns how many there were.
    pub async fn clear(&self, table: Option<Address>) -> Result<usize> {
        let entries = self.store.list(table).await?;
        self.store.remove(&entries).await?;
        Ok(entries.len())
    }

    pub async fn remove(&self, entry: &Arc<Entry>) -> Result<()> {
        self.store.remove(std::slice::from_ref(entry)).await
    }

    pub async fn ping(&self) -> Result<()> {
        self.store.list(Some(Address::ZERO)).await.map(drop)
    }

    async fn evict(
        &self,
        newest: &[Arc<Entry>],
        victims: impl Fn(&[Arc<Entry>]) -> Vec<usize>,
    ) -> Result<()> {
        let is_superseded = |old: &Arc<Entry>| {
            let newer = |new: &Entry| (new.facts, new.created) > (old.facts, old.created);
            let same_view = |new: &Entry| new.table == old.table && new.cuboid == old.cuboid;
            newest.iter().any(|new| new.id != old.id && same_view(new) && newer(new))
        };
        let (mut doomed, kept): (Vec<_>, Vec<_>) =
            self.entries().await?.into_iter().partition(is_superseded);
        if !self.limits.hold(kept.len(), kept.iter().map(|entry| entry.bytes).sum()) {
            doomed.extend(victims(&kept).into_iter().map(|at| kept[at].clone()));
        }
        self.store.remove(&doomed).await
    }
}

fn tolerate<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| tracing::warn!("going on without the cache: {error}")).ok()
}
