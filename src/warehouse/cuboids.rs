//! Computes a cuboid at a snapshot, from the cheapest source.
//!
//! 1. List the table's cached views that are true of an ancestor of the snapshot's head.
//! 2. Let the planner choose among them and the facts; choose again if the chosen one is gone.
//! 3. Group the deltas, and have the merge engine combine them with the view.
//! 4. Cache the result.

use std::sync::{Arc, Weak};

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::answer::{Plan, PlanKind, PlannedView, Timings, timed};
use super::deltas;
use super::tables::Table;
use crate::cache::{Entry, ViewCache};
use crate::cube::{self, Candidate, Choice, Cuboid};
use crate::error::Result;
use crate::ledger::{Ledger, Snapshot};
use crate::merge::Merge;

type Flight = OnceCell<(RecordBatch, Plan)>;

pub struct Cuboids {
    pub cache: Arc<ViewCache>,
    pub merge: Box<dyn Merge>,
    /// `a` in the cost function.
    pub factor: f64,
    /// Lets identical requests compute once. If the first is cancelled, the next takes over.
    in_flight: Mutex<HashMap<(Address, B256, Cuboid), Weak<Flight>>>,
}

impl Cuboids {
    pub fn new(cache: Arc<ViewCache>, merge: Box<dyn Merge>, factor: f64) -> Self {
        Self { cache, merge, factor, in_flight: Mutex::default() }
    }

    pub async fn get(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        cuboid: &Cuboid,
        timings: &mut Timings,
    ) -> Result<(RecordBatch, Plan)> {
        let flight = self.join((table.ledger.address, snapshot.position.head, cuboid.clone()));
        let (rows, plan) =
            flight.get_or_try_init(|| self.compute(table, snapshot, cuboid, timings)).await?;
        Ok((rows.clone(), Plan { table: table.name.clone(), ..plan.clone() }))
    }

    fn join(&self, request: (Address, B256, Cuboid)) -> Arc<Flight> {
        let mut in_flight = self.in_flight.lock();
        in_flight.retain(|_, flight| flight.upgrade().is_some_and(|flight| !flight.initialized()));
        let slot = in_flight.entry(request).or_default();
        let flight = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&flight);
        flight
    }

    async fn compute(
        &self,
        Table { name, ledger }: &Table,
        snapshot: &Snapshot,
        cuboid: &Cuboid,
        timings: &mut Timings,
    ) -> Result<(RecordBatch, Plan)> {
        let (choice, source) =
            timed(&mut timings.cache_ms, self.source(ledger, snapshot, cuboid)).await;
        let view = source.as_ref().map(|(entry, _)| &**entry);
        let kind =
            match view.map(|view| (view.cuboid.dimensions == cuboid.dimensions, choice.deltas)) {
                None => PlanKind::FromFacts,
                Some((true, 0)) => PlanKind::ExactHit,
                Some((true, _)) => PlanKind::PlusDeltas,
                Some((false, 0)) => PlanKind::RollUp,
                Some((false, _)) => PlanKind::RollUpPlusDeltas,
            };
        let plan = Plan {
            table: name.clone(),
            source: if view.is_some() { "view" } else { "facts" },
            kind,
            view: view.map(|view| PlannedView {
                dimensions: dimension_names(&view.cuboid, ledger),
                rows: view.rows,
                facts: view.facts,
            }),
            delta_facts: choice.deltas,
            cost: choice.cost,
            engine: (kind != PlanKind::ExactHit).then(|| self.merge.kind()),
        };
        let cached = source.map(|(entry, rows)| entry.cuboid.project(&rows, cuboid)).transpose()?;
        if let (PlanKind::ExactHit, Some(rows)) = (kind, &cached) {
            return Ok((rows.clone(), plan));
        }
        let position = &snapshot.position;
        let grouping =
            async { deltas::group(ledger, snapshot, position.facts - choice.deltas, cuboid) };
        let deltas = timed(&mut timings.chain_ms, grouping).await?;
        cube::check_finite(cuboid, &deltas, &ledger.columns)?;
        let merging = match (kind, cached) {
            (PlanKind::PlusDeltas, Some(view)) => self.merge.update(cuboid, view, deltas),
            (_, cached) => self.merge.merge(cuboid, cached, deltas),
        };
        let rows = timed(&mut timings.merge_ms, merging).await?;
        cube::check_finite(cuboid, &rows, &ledger.columns)?;
        let entry =
            Entry::new(ledger.address, cuboid.clone(), position.head, position.facts, &rows);
        self.cache.put(entry, rows.clone());
        Ok((rows, plan))
    }

    async fn source(
        &self,
        ledger: &Ledger,
        snapshot: &Snapshot,
        wanted: &Cuboid,
    ) -> (Choice, Option<(Arc<Entry>, RecordBatch)>) {
        let mut missed = Vec::new();
        loop {
            // Listed anew after a miss, since the usual cause is a newer view that took its place.
            let mut entries = self.cache.candidates(ledger.address).await;
            entries.retain(|entry| {
                !missed.contains(&entry.id)
                    && ledger.facts_at(entry.head, snapshot) == Some(entry.facts)
            });
            let candidates: Vec<_> = (entries.iter())
                .map(|entry| Candidate {
                    cuboid: &entry.cuboid,
                    facts: entry.facts,
                    rows: entry.rows,
                })
                .collect();
            let choice = cube::choose(wanted, snapshot.position.facts, &candidates, self.factor);
            let Some(entry) = choice.view.map(|at| entries.swap_remove(at)) else {
                return (choice, None);
            };
            match self.cache.get(&entry).await {
                Some(rows) => return (choice, Some((entry, rows))),
                None => missed.push(entry.id),
            }
        }
    }
}

pub fn dimension_names(cuboid: &Cuboid, ledger: &Ledger) -> Vec<String> {
    cuboid.dimensions.iter().map(|&column| ledger.columns[column].name.clone()).collect()
}
