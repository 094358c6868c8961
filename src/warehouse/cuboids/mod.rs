//! Cuboids on demand, and the work behind the scenes that keeps them cheap.
//!
//! A request waits only for [`compute`]. Storing the result, recording it on chain, saving how often
//! it is asked for and preparing for the next request all happen in the background.

mod adapt;
mod compute;
mod deltas;
mod frequencies;
mod registry;
mod saved;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::Address;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use self::adapt::Adapter;
use self::compute::Flights;
pub use self::compute::{Computed, Considered};
use self::deltas::Reader;
use self::frequencies::Frequencies;
use self::registry::Registry;
use super::answer::Timings;
use super::tables::Table;
use crate::cache::{Entry, Store, ViewCache};
use crate::config::Config;
use crate::cube::{Cuboid, Demand, EvictionPolicy, FactorEstimate, Resident, SourcePolicy};
use crate::error::Result;
use crate::ledger::{Ledgers, Snapshot};
use crate::merge::Merge;
use crate::runtime::computing;

/// How long counts and records gather before they are written.
const SAVE_DELAY: Duration = Duration::from_millis(100);
const REGISTRY_DELAY: Duration = Duration::from_secs(1);
/// How long a failed batch, or a view that left Redis behind the server's back, may go unnoticed.
const REGISTRY_PERIOD: Duration = Duration::from_secs(3);

pub struct Cuboids {
    pub cache: ViewCache,
    pub merge: Box<dyn Merge>,
    pub frequencies: Frequencies,
    pub adapter: Option<Adapter>,
    registry: Option<Registry>,
    ledgers: Arc<Ledgers>,
    source_policy: SourcePolicy,
    eviction_policy: EvictionPolicy,
    fixed_factor: Option<f64>,
    max_bytes: usize,
    estimate: Mutex<FactorEstimate>,
    latest_request: Mutex<Option<(Address, Cuboid)>>,
    in_flight: Flights,
    computed: Notify,
}

impl Cuboids {
    /// `folder` is where frequencies and the list of registered views are kept.
    pub fn new(
        config: &Config,
        ledgers: Arc<Ledgers>,
        store: Box<dyn Store>,
        merge: Box<dyn Merge>,
        folder: &Path,
    ) -> Self {
        let chain = ledgers.chain.info();
        let registers = config.view_registry.unwrap_or(chain.is_free) && chain.account.is_some();
        Self {
            cache: ViewCache::new(
                store,
                config.cache_limits(),
                config.slicing(),
                config.trusted_writers.clone(),
            ),
            merge,
            frequencies: Frequencies::open(folder.join("frequencies.json")),
            adapter: config.adapts_views().then(Adapter::default),
            registry: registers.then(|| Registry::open(folder.join("registered.json"))),
            ledgers,
            source_policy: config.source_policy,
            eviction_policy: config.eviction_policy,
            fixed_factor: config.fixed_cost_factor(),
            max_bytes: config.query_limits().memory,
            estimate: Mutex::default(),
            latest_request: Mutex::default(),
            in_flight: Flights::default(),
            computed: Notify::new(),
        }
    }

    /// The background work, which ends when the set is dropped.
    pub fn start(self: &Arc<Self>) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        let [storing, saving, registering, adapting] = [(); 4].map(|()| self.clone());
        tasks.spawn(async move {
            loop {
                storing.settle().await;
                storing.computed.notified().await;
            }
        });
        tasks.spawn(async move {
            loop {
                saving.frequencies.changed.notified().await;
                tokio::time::sleep(SAVE_DELAY).await;
                saving.frequencies.save();
            }
        });
        tasks.spawn(async move {
            while let Some(registry) = &registering.registry {
                registering.update_registry().await;
                _ = tokio::time::timeout(REGISTRY_PERIOD, registry.changed.notified()).await;
                tokio::time::sleep(REGISTRY_DELAY).await;
            }
        });
        tasks.spawn(async move {
            if let Some(adapter) = &adapting.adapter {
                adapter.run(&adapting).await;
            }
        });
        tasks
    }

    /// Answers a request. Unless it `is_passing`, and so will not come again, it is counted and its
    /// result is cached.
    pub async fn get(
        &self,
        (table, snapshot): (&Table, &Snapshot),
        cuboid: &Cuboid,
        is_passing: bool,
        timings: &mut Timings,
    ) -> Result<Computed> {
        cuboid.check_width()?;
        if !is_passing {
            self.frequencies.count(table, snapshot, cuboid);
            *self.latest_request.lock() = Some((table.ledger.address, cuboid.clone()));
        }
        let reader = Reader { ledger: &table.ledger, snapshot, cuboid, max_bytes: self.max_bytes };
        let computed = self.compute(table, &reader, !is_passing, timings).await?;
        if let Some(adapter) = &self.adapter
            && !is_passing
            && snapshot.position == snapshot.present
        {
            adapter.note(table, snapshot, cuboid, &computed);
        }
        Ok(computed)
    }

    /// `a` in the cost function.
    pub fn factor(&self) -> f64 {
        self.fixed_factor.unwrap_or_else(|| self.estimate.lock().factor())
    }

    /// Stores the views that have been computed so far, and evicts to make room.
    pub async fn settle(&self) {
        let record = |entry: &Entry| self.registry.iter().for_each(|registry| registry.add(entry));
        let victims = |entries: &[Arc<Entry>]| {
            self.weigh(entries, |residents, demand| {
                self.eviction_policy.victims(residents, self.cache.limits, demand)
            })
        };
        self.cache.settle(record, victims).await;
        self.registry.iter().for_each(|registry| registry.changed.notify_one());
    }

    /// Every view that has been computed and not evicted, oldest first.
    pub async fn entries(&self) -> Result<Vec<Arc<Entry>>> {
        self.settle().await;
        self.cache.entries().await
    }

    /// The positions of `entries`, in the order in which they would be evicted.
    pub fn eviction_order(&self, entries: &[Arc<Entry>]) -> Vec<usize> {
        self.weigh(entries, |residents, demand| {
            self.eviction_policy.order(residents, demand).collect()
        })
    }

    pub async fn remove(&self, entry: &Arc<Entry>) -> Result<()> {
        self.adapter.iter().for_each(|adapter| adapter.forget(Some(entry.table)));
        self.cache.remove(entry).await?;
        self.registry.iter().for_each(|registry| registry.changed.notify_one());
        Ok(())
    }

    /// Drops one table's views, or all, and returns how many there were.
    pub async fn clear(&self, table: Option<Address>) -> Result<usize> {
        self.adapter.iter().for_each(|adapter| adapter.forget(table));
        self.settle().await;
        let dropped = self.cache.clear(table).await;
        self.registry.iter().for_each(|registry| registry.changed.notify_one());
        dropped
    }

    pub fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    /// Brings the registry on chain into step with the cache.
    pub async fn update_registry(&self) {
        if let Some(registry) = &self.registry {
            registry.update(&self.ledgers, &self.cache).await;
        }
    }

    /// Gives `judge` what an eviction policy goes by.
    fn weigh<T>(
        &self,
        entries: &[Arc<Entry>],
        judge: impl FnOnce(&[Resident<'_>], &Demand<'_>) -> T,
    ) -> T {
        let latest = self.latest_request.lock().clone();
        let residents: Vec<_> = (entries.iter())
            .map(|entry| Resident {
                table: entry.table,
                view: entry.candidate(),
                bytes: entry.bytes,
            })
            .collect();
        let (frequencies, factor) = (&self.frequencies.all(), self.factor());
        let demand = Demand { latest: latest.as_ref(), frequencies, factor };
        let requests: usize = frequencies.values().map(Vec::len).sum();
        computing((requests * residents.len()) as u64, || judge(&residents, &demand))
    }
}
