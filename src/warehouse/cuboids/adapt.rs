//! Prepares for the next requests, without holding up this one.
//!
//! - After an answer that rolled up a stale view, that view is brought up to date.
//! - After any computed answer, a wider view is built if it would have paid for itself.
//! - When nothing is going on, views that are asked for often take in new facts.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use alloy::primitives::Address;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Cuboids;
use super::compute::Computed;
use super::deltas::Reader;
use crate::cube::{self, Answered, Cuboid, Prospects};
use crate::error::Result;
use crate::ledger::Snapshot;
use crate::warehouse::answer::{PlanKind, Timings};
use crate::warehouse::tables::{Identity, Table};

/// How many of a table's requests are remembered. A view that covers two of them is hot.
const RECENT: usize = 32;
/// A larger view would take so long that requests would feel it.
const MAX_VIEW_BYTES: u64 = 32 << 20;
/// The first pause that counts as idle. Each later one is twice as long, so that a server that
/// nobody uses soon stops calling its node.
const IDLE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Adapter {
    tables: Mutex<HashMap<Identity, History>>,
    /// How many requests have begun, and how many have ended.
    begun: AtomicU64,
    ended: AtomicU64,
    facts_read: AtomicU64,
    wake: Notify,
}

#[derive(Clone)]
struct History {
    table: Table,
    /// That of the latest request.
    snapshot: Snapshot,
    /// Newest first.
    recent: Vec<Answered>,
    stale_sources: Vec<Cuboid>,
    needs_follow_up: bool,
    /// Each request earns one, so a table that is only written to costs nothing.
    idle_refreshes: usize,
}

/// A request in progress.
pub struct Busy<'a>(&'a Adapter);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Ordering::SeqCst);
    }
}

impl Adapter {
    pub fn busy(&self) -> Busy<'_> {
        self.begun.fetch_add(1, Ordering::SeqCst);
        Busy(self)
    }

    /// Makes the next pause count, however long the server has been idle.
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    pub fn facts_read(&self) -> u64 {
        self.facts_read.load(Ordering::Relaxed)
    }

    pub(super) fn note(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        cuboid: &Cuboid,
        computed @ Computed { rows, plan, .. }: &Computed,
    ) {
        let mut tables = self.tables.lock();
        let history = tables.entry(table.identity()).or_insert_with(|| {
            let (recent, stale_sources, needs_follow_up, idle_refreshes) = Default::default();
            History {
                table: table.clone(),
                snapshot: snapshot.clone(),
                recent,
                stale_sources,
                needs_follow_up,
                idle_refreshes,
            }
        });
        let new_facts =
            snapshot.position.changes().saturating_sub(history.snapshot.position.changes());
        let avoidable_cost = plan.cost - cube::cost(plan.delta_cost_factor, new_facts, 0);
        history.snapshot = snapshot.clone();
        history.idle_refreshes = RECENT.min(history.idle_refreshes + 1);
        history.recent.truncate(RECENT - 1);
        history.recent.insert(
            0,
            Answered { cuboid: cuboid.clone(), rows: rows.num_rows() as u64, avoidable_cost },
        );
        if let Some((view, _)) = computed.considered.chosen()
            && plan.delta_facts > 0
            && view.cuboid != *cuboid
            && view.bytes <= MAX_VIEW_BYTES
            && !history.stale_sources.contains(&view.cuboid)
        {
            history.stale_sources.push(view.cuboid.clone());
        }
        if plan.kind != PlanKind::ExactHit {
            history.needs_follow_up = true;
            self.wake();
        }
    }

    /// Keeps views that were dropped on purpose from coming back unasked.
    pub(super) fn forget(&self, table: Option<Address>) {
        self.tables.lock().retain(|(address, _), _| table.is_some_and(|table| table != *address));
    }

    pub(super) async fn run(&self, cuboids: &Cuboids) {
        let mut pause = IDLE;
        loop {
            let ended = self.ended.load(Ordering::SeqCst);
            let is_idle = || self.begun.load(Ordering::SeqCst) == ended;
            let was_woken = tokio::time::timeout(pause, self.wake.notified()).await.is_ok();
            pause = if was_woken || !is_idle() { IDLE } else { 2 * pause };
            let tables: Vec<_> = self.tables.lock().keys().copied().collect();
            for table in tables {
                let Some(history) = self.take(table, pause > IDLE) else { continue };
                let outcome = if history.needs_follow_up {
                    self.follow_up(cuboids, &history).await
                } else {
                    self.refresh_hot(cuboids, &history, is_idle).await
                };
                if let Err(error) = outcome {
                    tracing::debug!("views of {} were not prepared: {error}", history.table.name);
                }
            }
        }
    }

    /// A table's history, if there is work in it, which is then no longer pending.
    fn take(&self, table: Identity, is_idle: bool) -> Option<History> {
        let mut tables = self.tables.lock();
        let history =
            tables.get_mut(&table).filter(|history| is_idle || history.needs_follow_up)?;
        let taken = history.clone();
        (history.stale_sources, history.needs_follow_up) = Default::default();
        Some(taken)
    }

    fn amend(&self, table: &Table, change: impl FnOnce(&mut History)) {
        self.tables.lock().get_mut(&table.identity()).map(change);
    }

    async fn follow_up(&self, cuboids: &Cuboids, history: &History) -> Result<()> {
        let History { table, snapshot, .. } = history;
        for source in &history.stale_sources {
            self.build(cuboids, history, snapshot, source).await?;
        }
        let entries = cuboids.usable(&table.ledger, snapshot).await;
        let cached: Vec<_> = entries.iter().map(|(entry, _)| entry.candidate()).collect();
        let now = Prospects {
            facts: snapshot.position.changes(),
            cached: &cached,
            factor: cuboids.factor(),
        };
        let room = cuboids.cache.limits.bytes.min(MAX_VIEW_BYTES);
        let fits = |wide: &Cuboid, rows: u64| {
            wide.check_width().is_ok() && wide.row_bytes() * rows <= room
        };
        let Some(wide) = cube::worth_building(&history.recent, &now, fits) else { return Ok(()) };
        // What these requests cost is now spent, so a view that is soon evicted is not built again and again.
        self.amend(table, |history| {
            let served = history.recent.iter_mut().filter(|request| wide.covers(&request.cuboid));
            served.for_each(|request| request.avoidable_cost = 0.0);
        });
        self.build(cuboids, history, snapshot, &wide).await
    }

    async fn refresh_hot(
        &self,
        cuboids: &Cuboids,
        history @ History { table, recent, idle_refreshes, .. }: &History,
        is_idle: impl Fn() -> bool,
    ) -> Result<()> {
        let is_hot =
            |cuboid: &Cuboid| recent.iter().filter(|each| cuboid.covers(&each.cuboid)).count() > 1;
        if *idle_refreshes == 0 || !recent.iter().any(|request| is_hot(&request.cuboid)) {
            return Ok(());
        }
        let snapshot = table.ledger.snapshot().await?;
        let mut stale = cuboids.usable(&table.ledger, &snapshot).await;
        stale.retain(|(view, _)| {
            let is_behind = view.party.is_none() && view.facts < snapshot.position.changes();
            is_behind && view.bytes <= MAX_VIEW_BYTES && is_hot(&view.cuboid)
        });
        // Widest first, so that the others can roll up from it.
        stale.sort_by_key(|(view, _)| std::cmp::Reverse(view.cuboid.dimensions.len()));
        for (view, _) in stale.iter().take(*idle_refreshes).take_while(|_| is_idle()) {
            self.amend(table, |history| {
                history.idle_refreshes = history.idle_refreshes.saturating_sub(1)
            });
            self.build(cuboids, history, &snapshot, &view.cuboid).await?;
        }
        Ok(())
    }

    async fn build(
        &self,
        cuboids: &Cuboids,
        History { table, recent, .. }: &History,
        snapshot: &Snapshot,
        cuboid: &Cuboid,
    ) -> Result<()> {
        let known: Vec<_> = recent.iter().map(|request| &request.cuboid).collect();
        let Some(cuboid) = &cuboid.with_formulas(&snapshot.definition, &known) else {
            return Ok(());
        };
        // Hash tables take several times what they hold.
        let max_bytes = cuboids.max_bytes.min(4 * MAX_VIEW_BYTES as usize);
        let reader = Reader { ledger: &table.ledger, snapshot, cuboid, max_bytes };
        let computed = cuboids.compute(table, &reader, true, &mut Timings::default()).await?;
        self.facts_read.fetch_add(computed.plan.delta_facts, Ordering::Relaxed);
        Ok(())
    }
}
