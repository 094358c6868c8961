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
    /// Held for the whole of an update.
    state: tokio::sync::Mutex<State>,
    file: Saved,
    pub changed: Notify,
}

#[derive(Default)]
struct State {
    /// The keys that may be on chain.
    registered: HashMap<Address, HashSet<B256>>,
    /// Whether views that a killed server left unrecorded in Redis have been looked for.
    has_recovered: bool,
    /// Tables whose last update failed, which is logged only once.
    failing: HashSet<Address>,
}

impl Registry {
    pub fn open(path: PathBuf) -> Self {
        let (file, (queued, changed)) = (Saved { path, version: 1 }, Default::default());
        Self {
            queued,
            state: State { registered: file.read(), ..State::default() }.into(),
            file,
            changed,
        }
    }

    pub fn add(&self, entry: &Entry) {
        self.queue(entry.table, vec![record(entry)]);
    }

    /// What fails is tried again by the next update, unless the account may not write to the table.
    pub async fn update(&self, ledgers: &Ledgers, cache: &ViewCache) {
        let State { registered, has_recovered, failing } = &mut *self.state.lock().await;
        // Taken before the listing, so that a view that is queued and not listed has been evicted.
        let mut queued = std::mem::take(&mut *self.queued.lock());
        if *has_recovered && queued.is_empty() && registered.is_empty() {
            return;
        }
        let cached = cache.entries().await.ok();
        for (table, views) in &queued {
            registered.entry(*table).or_default().extend(views.iter().map(|view| view.key));
        }
        for entry in cached.iter().flatten().filter(|_| !*has_recovered) {
            let is_new = registered.entry(entry.table).or_default().insert(entry.id);
            if is_new && !is_recorded(ledgers, entry).await {
                queued.entry(entry.table).or_default().push(record(entry));
            }
        }
        *has_recovered |= cached.is_some();
        let cached: Option<HashSet<_>> =
            cached.map(|entries| entries.iter().map(|entry| entry.id).collect());
        let is_gone = |key: &B256| cached.as_ref().is_some_and(|cached| !cached.contains(key));
        if queued.is_empty() && !registered.values().flatten().any(is_gone) {
            return;
        }

        self.file.write(registered);
        for (&table, keys) in registered.iter_mut() {
            let added = queued.remove(&table).unwrap_or_default();
            let struck = keys.iter().copied().filter(is_gone).collect();
            let Err(error) = ledgers.update_views(table, added.clone(), struck).await else {
                keys.retain(|key| !is_gone(key));
                failing.remove(&table);
                continue;
            };
            if failing.insert(table) {
                tracing::warn!("views of {table:#x} are not being recorded on chain: {error}");
            }
            if error.kind == ErrorKind::Forbidden { keys.clear() } else { self.queue(table, added) }
        }
        registered.retain(|_, keys| !keys.is_empty());
        self.file.write(registered);
    }

    fn queue(&self, table: Address, views: Vec<View>) {
        let mut queued = self.queued.lock();
        let queue = queued.entry(table).or_default();
        queue.extend(views.into_iter().take(MAX_QUEUED - queue.len()));
    }
}

/// Another server with this account and this Redis may have done it.
async fn is_recorded(ledgers: &Ledgers, entry: &Entry) -> bool {
    let account = ledgers.chain.info().account.unwrap_or_default();
    let digest = ledgers.registered_digest(entry.table, account, entry.id).await;
    digest.is_ok_and(|digest| digest == entry.digest())
}

fn record(entry: &Entry) -> View {
    View {
        key: entry.id,
        digest: entry.digest(),
        registrar: Address::ZERO,
        time: 0,
        position: entry.facts,
        size: entry.bytes,
        columns: json!({ "fields": entry.dimensions }).to_string(),
    }
}
