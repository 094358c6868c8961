//! Keeps each table's registry on chain in step with the cache, a batch at a time.
//!
//! A view is struck off once it is missing from the cache, whatever took it out: eviction, a newer
//! view, a flush of Redis or a restart.

use std::path::PathBuf;

use alloy::primitives::{Address, B256};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use super::saved::Saved;
use crate::cache::{Entry, ViewCache};
use crate::contract::FactLedger::View;
use crate::error::ErrorKind;
use crate::ledger::Ledgers;

/// For each table. A chain that falls this far behind gets no records of the newest views.
const MAX_QUEUED: usize = 10_000;

pub struct Registry {
    queued: Mutex<HashMap<Address, Vec<View>>>,
    /// The keys that may be on chain. Held for the whole of an update.
    registered: tokio::sync::Mutex<HashMap<Address, HashSet<B256>>>,
    /// Tables that this account was found unable to write to, which is logged once.
    read_only: Mutex<HashSet<Address>>,
    file: Saved,
    pub changed: Notify,
}

impl Registry {
    pub fn open(path: PathBuf) -> Self {
        let (file, (queued, read_only, changed)) = (Saved(path), Default::default());
        Self { queued, registered: file.read().into(), read_only, file, changed }
    }

    pub fn add(&self, entry: &Entry) {
        let mut queued = self.queued.lock();
        let queue = queued.entry(entry.table).or_default();
        if queue.len() < MAX_QUEUED {
            queue.push(View {
                key: entry.id,
                digest: entry.digest(),
                registrar: Address::ZERO,
                time: 0,
                position: entry.facts,
                size: entry.bytes,
                columns: json!({ "fields": entry.dimensions }).to_string(),
            });
        }
    }

    /// A view whose record fails goes without one. Striking off is tried again by the next update.
    pub async fn update(&self, ledgers: &Ledgers, cache: &ViewCache) {
        let mut registered = self.registered.lock().await;
        // Taken before the listing, so that a view that is queued and not listed has been evicted.
        let mut queued = std::mem::take(&mut *self.queued.lock());
        for (table, views) in &queued {
            registered.entry(*table).or_default().extend(views.iter().map(|view| view.key));
        }
        if registered.is_empty() {
            return;
        }
        self.file.write(&registered);
        let cached = cache.entries().await.ok();
        let cached: Option<HashSet<_>> =
            cached.map(|entries| entries.iter().map(|entry| entry.id).collect());
        let is_gone = |key: &B256| cached.as_ref().is_some_and(|cached| !cached.contains(key));
        for (table, keys) in registered.iter_mut() {
            let (added, struck) =
                (queued.remove(table).unwrap_or_default(), keys.iter().copied().filter(is_gone));
            match ledgers.update_views(*table, added, struck.collect()).await {
                Ok(()) => keys.retain(|key| !is_gone(key)),
                Err(error) if error.kind == ErrorKind::Forbidden => {
                    keys.clear();
                    if self.read_only.lock().insert(*table) {
                        tracing::info!("views of {table:#x} are not recorded on chain: {error}");
                    }
                }
                Err(error) => {
                    tracing::warn!("views of {table:#x} were not recorded on chain: {error}")
                }
            }
        }
        registered.retain(|_, keys| !keys.is_empty());
        self.file.write(&registered);
    }
}
