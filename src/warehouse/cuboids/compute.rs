//! Computes a cuboid at a snapshot, from the cheapest source.
//!
//! 1. List the table's cached views that are true of an ancestor of the snapshot's head.
//! 2. Let the planner choose among them and the facts; choose again if the chosen one is gone.
//! 3. Group the deltas, and have the merge engine combine them with the view.
//! 4. Cache the result.

use std::sync::{Arc, Weak};
use std::time::Instant;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Cuboids, deltas};
use crate::cache::Entry;
use crate::cube::{self, Choice, Cuboid, Sample};
use crate::error::Result;
use crate::ledger::{Ledger, Snapshot};
use crate::warehouse::answer::{Plan, PlanKind, PlannedView, Timings, millis};
use crate::warehouse::tables::Table;

/// Anyone can list entries in another party's name, so only so many are checked for one request.
const MAX_FOREIGN_MISSES: usize = 8;

/// Lets identical requests compute once. If the first is cancelled, the next takes over.
#[derive(Default)]
pub struct Flights(Mutex<HashMap<(Address, B256, Cuboid), Weak<Flight>>>);

type Flight = OnceCell<Computed>;

#[derive(Clone)]
pub struct Computed {
    pub rows: RecordBatch,
    pub plan: Plan,
    pub source: Option<Arc<Entry>>,
}

impl Flights {
    fn join(&self, request: (Address, B256, Cuboid)) -> Arc<Flight> {
        let mut in_flight = self.0.lock();
        in_flight.retain(|_, flight| flight.upgrade().is_some_and(|flight| !flight.initialized()));
        let slot = in_flight.entry(request).or_default();
        let flight = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&flight);
        flight
    }
}

impl Cuboids {
    pub(super) async fn compute(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        cuboid: &Cuboid,
        timings: &mut Timings,
    ) -> Result<Computed> {
        let flight =
            self.in_flight.join((table.ledger.address, snapshot.position.head, cuboid.clone()));
        let alone = self.compute_alone(&table.ledger, snapshot, cuboid, timings);
        let mut computed = flight.get_or_try_init(|| alone).await?.clone();
        computed.plan.table.clone_from(&table.name);
        Ok(computed)
    }

    /// The entries that are true of the snapshot's head or of an ancestor.
    pub(super) async fn usable(&self, ledger: &Ledger, snapshot: &Snapshot) -> Vec<Arc<Entry>> {
        let mut entries = self.cache.candidates(ledger.address).await;
        entries.retain(|entry| ledger.facts_at(entry.head, snapshot) == Some(entry.facts));
        entries
    }

    async fn compute_alone(
        &self,
        ledger: &Ledger,
        snapshot: &Snapshot,
        cuboid: &Cuboid,
        timings: &mut Timings,
    ) -> Result<Computed> {
        let (started, factor) = (Instant::now(), self.factor());
        let (choice, found) = self.source(ledger, snapshot, cuboid, factor).await;
        let cache_time = started.elapsed();
        timings.cache_ms = millis(cache_time);
        let cached =
            found.as_ref().map(|(entry, rows)| entry.cuboid.project(rows, cuboid)).transpose()?;
        let source = found.map(|(entry, _)| entry);
        let is_finer =
            source.as_ref().is_some_and(|view| view.cuboid.dimensions != cuboid.dimensions);
        let plan = self.describe(source.as_deref(), is_finer, choice, factor);
        if let (PlanKind::ExactHit, Some(rows)) = (plan.kind, &cached) {
            return Ok(Computed { rows: rows.clone(), plan, source });
        }

        let (started, position) = (Instant::now(), &snapshot.position);
        let deltas =
            deltas::group(ledger, snapshot, position.facts - choice.deltas, cuboid).await?;
        cube::check_finite(cuboid, &deltas, &ledger.columns)?;
        let (delta_time, delta_groups) = (started.elapsed(), deltas.num_rows() as u64);
        let rows = match cached {
            Some(view) => self.merge.update(cuboid, view, is_finer, deltas).await?,
            None => self.merge.merge(cuboid, None, deltas).await?,
        };
        cube::check_finite(cuboid, &rows, &ledger.columns)?;
        let merge_time = started.elapsed() - delta_time;
        timings.add_chain_time(delta_time);
        timings.merge_ms = millis(merge_time);

        let (view_rows, row_time) =
            (source.as_ref().map_or(0, |view| view.rows), cache_time + merge_time);
        self.estimate.lock().learn(&Sample {
            deltas: choice.deltas,
            delta_time,
            delta_groups,
            view_rows,
            row_time,
        });
        let entry = Entry::new(
            ledger.address,
            &ledger.columns,
            cuboid.clone(),
            (position.head, position.facts),
            &rows,
        );
        self.cache.put(entry, rows.clone());
        self.computed.notify_one();
        Ok(Computed { rows, plan, source })
    }

    fn describe(&self, view: Option<&Entry>, is_finer: bool, choice: Choice, factor: f64) -> Plan {
        let kind = match (view, is_finer, choice.deltas) {
            (None, ..) => PlanKind::FromFacts,
            (_, false, 0) => PlanKind::ExactHit,
            (_, false, _) => PlanKind::PlusDeltas,
            (_, true, 0) => PlanKind::RollUp,
            (_, true, _) => PlanKind::RollUpPlusDeltas,
        };
        Plan {
            table: String::new(),
            source: if view.is_some() { "view" } else { "facts" },
            kind,
            view: view.map(|view| PlannedView {
                dimensions: view.dimensions.clone(),
                rows: view.rows,
                facts: view.facts,
                registrar: view.party.as_ref().map(|party| party.account),
            }),
            delta_facts: choice.deltas,
            delta_cost_factor: factor,
            cost: choice.cost,
            engine: (kind != PlanKind::ExactHit).then(|| self.merge.kind()),
        }
    }

    async fn source(
        &self,
        ledger: &Ledger,
        snapshot: &Snapshot,
        wanted: &Cuboid,
        factor: f64,
    ) -> (Choice, Option<(Arc<Entry>, RecordBatch)>) {
        let mut missed: Vec<Arc<Entry>> = Vec::new();
        loop {
            // Listed anew after a miss, since the usual cause is a newer view that took its place.
            let mut entries = self.usable(ledger, snapshot).await;
            entries.retain(|entry| {
                !missed.contains(entry)
                    && (entry.party.is_none() || missed.len() < MAX_FOREIGN_MISSES)
            });
            let candidates: Vec<_> = entries.iter().map(|entry| entry.candidate()).collect();
            let choice =
                self.source_policy.choose(wanted, snapshot.position.facts, &candidates, factor);
            let Some(entry) = choice.view.map(|at| entries.swap_remove(at)) else {
                return (choice, None);
            };
            if self.is_vouched_for(ledger, &entry).await
                && let Some(rows) = self.cache.get(&entry).await
            {
                return (choice, Some((entry, rows)));
            }
            missed.push(entry);
        }
    }

    /// Another party's entry counts only if that party has recorded its digest on chain.
    async fn is_vouched_for(&self, ledger: &Ledger, entry: &Entry) -> bool {
        let Some(party) = &entry.party else { return true };
        let recorded =
            self.ledgers.registered_digest(ledger.address, party.account, entry.id).await;
        recorded.is_ok_and(|digest| digest == entry.digest())
    }
}
