//! Computes a cuboid at a snapshot, from the cheapest source.
//!
//! 1. List the table's cached views that are true of its head or of an ancestor.
//! 2. Let the planner choose among them and the facts; choose again if the chosen one is gone.
//! 3. Group the deltas, and have the merge engine combine them with the view.
//! 4. Cache the result.

use std::sync::{Arc, Weak};
use std::time::Instant;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Cuboids;
use super::deltas::Reader;
use crate::cache::Entry;
use crate::cube::{self, Choice, Cuboid, Derivation, Doubts, Grouper, Sample};
use crate::error::{Error, Result};
use crate::ledger::{Ledger, Position, Snapshot};
use crate::runtime::computing;
use crate::warehouse::answer::{Origin, Plan, PlanKind, PlannedView, Timings, millis};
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
    pub considered: Arc<Considered>,
}

/// What the planner chose among, and its choice.
pub struct Considered {
    pub views: Vec<Usable>,
    /// Views that were chosen before and then failed, each with what was wrong.
    pub missed: Vec<(Arc<Entry>, &'static str)>,
    pub choice: Choice,
    /// How many facts and retractions the table has.
    pub changes: u64,
    pub factor: f64,
}

/// A cached view, and the state of the table that it is true of.
pub type Usable = (Arc<Entry>, Position);

impl Considered {
    pub fn chosen(&self) -> Option<&Usable> {
        self.choice.view.map(|at| &self.views[at])
    }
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
    /// The result is cached if it `is_kept`.
    pub(super) async fn compute(
        &self,
        table: &Table,
        reader: &Reader<'_>,
        is_kept: bool,
        timings: &mut Timings,
    ) -> Result<Computed> {
        let flight = self.in_flight.join((
            table.ledger.address,
            reader.snapshot.position.head,
            reader.cuboid.clone(),
        ));
        let alone = self.compute_alone(reader, is_kept, timings);
        let mut computed = flight.get_or_try_init(|| alone).await?.clone();
        computed.plan.table.clone_from(&table.name);
        Ok(computed)
    }

    /// The entries that are true of the table's present head or of an ancestor.
    pub async fn usable(&self, ledger: &Ledger, snapshot: &Snapshot) -> Vec<Usable> {
        let entries = self.cache.candidates(ledger.address).await.into_iter();
        let placed = entries.filter_map(|entry| {
            let position = ledger.position_of(entry.head, snapshot)?;
            (position.changes() == entry.facts).then_some((entry, position))
        });
        placed.collect()
    }

    /// Lets the planner choose among the facts and the views that have not `missed`.
    pub async fn consider(
        &self,
        ledger: &Ledger,
        snapshot: &Snapshot,
        wanted: &Cuboid,
        missed: Vec<(Arc<Entry>, &'static str)>,
    ) -> Considered {
        let mut views = self.usable(ledger, snapshot).await;
        views.retain(|(entry, _)| {
            missed.iter().all(|(each, _)| each != entry)
                && (entry.party.is_none() || missed.len() < MAX_FOREIGN_MISSES)
        });
        let candidates: Vec<_> = views.iter().map(|(entry, _)| entry.candidate()).collect();
        let (changes, factor) = (snapshot.position.changes(), self.factor());
        let choice = self.source_policy.choose(wanted, changes, &candidates, factor);
        Considered { views, missed, choice, changes, factor }
    }

    async fn compute_alone(
        &self,
        reader: &Reader<'_>,
        is_kept: bool,
        timings: &mut Timings,
    ) -> Result<Computed> {
        let Reader { ledger, snapshot, cuboid, .. } = *reader;
        // Under a later definition, the cuboid may have columns that its head knows nothing of.
        let is_kept = is_kept && snapshot.position.definitions == snapshot.present.definitions;
        let started = Instant::now();
        let (considered, found) = self.source(ledger, snapshot, cuboid).await;
        let cache_time = started.elapsed();
        timings.add(Timings { cache_ms: millis(cache_time), ..Timings::default() });

        let mut effort = Sample { deltas: considered.choice.deltas, ..Sample::default() };
        let (rows, kind) = match considered.chosen().zip(found) {
            None => (self.scan(reader, is_kept, &mut effort).await?, PlanKind::FromFacts),
            Some(((entry, position), (rows, derivation))) => {
                let kind = match (derivation.is_exact(), considered.choice.deltas) {
                    (true, 0) => PlanKind::ExactHit,
                    (true, _) => PlanKind::PlusDeltas,
                    (false, 0) => PlanKind::RollUp,
                    (false, _) => PlanKind::RollUpPlusDeltas,
                };
                let deriver = derivation.prepare(rows.schema_ref())?;
                let mut rows = computing(entry.rows, || deriver.apply(&rows))?;
                if kind != PlanKind::ExactHit {
                    rows =
                        self.update(reader, rows, deriver.is_finer, position, &mut effort).await?;
                }
                effort.view_rows = entry.rows;
                (rows, kind)
            }
        };
        let plan = self.describe(&considered, kind);
        if kind != PlanKind::ExactHit {
            cuboid.check_finite(&rows)?;
            effort.row_time = started.elapsed() - effort.delta_time;
            let (chain_ms, merge_ms) =
                (millis(effort.delta_time), millis(effort.row_time - cache_time));
            timings.add(Timings { chain_ms, merge_ms, ..Timings::default() });
            self.estimate.lock().learn(&effort);
            if is_kept {
                self.keep(reader, &rows);
            }
        }
        Ok(Computed { rows, plan, considered: considered.into() })
    }

    /// Also caches the view with the columns that the dimensions decide, as no later merge can add them.
    async fn scan(
        &self,
        reader: &Reader<'_>,
        is_kept: bool,
        effort: &mut Sample,
    ) -> Result<RecordBatch> {
        let Reader { ledger, snapshot, cuboid, .. } = *reader;
        let is_widened = is_kept && self.cache.limits.views > 0;
        let wider = is_widened
            .then(|| cuboid.with_dependents(&snapshot.definition, snapshot.position.live()));
        let wider = wider.filter(|wider| wider != cuboid);
        let widest = Reader { cuboid: wider.as_ref().unwrap_or(cuboid), ..*reader };
        let started = Instant::now();
        let mut rows = widest.group(&ledger.live(snapshot)?, None).await?;
        widest.cuboid.check_finite(&rows)?;
        if let Some(wider) = &wider {
            self.keep(&widest, &rows);
            let deriver = Derivation::new(cuboid, wider)
                .map_err(Error::internal)?
                .prepare(rows.schema_ref())?;
            rows = computing(rows.num_rows() as u64, || {
                Grouper::group(cuboid, &deriver.apply(&rows)?, &[])
            })?;
        }
        (effort.delta_time, effort.delta_groups) = (started.elapsed(), rows.num_rows() as u64);
        self.merge.merge(cuboid, None, rows).await
    }

    /// `view` has the cuboid's columns, and is true of `position`.
    async fn update(
        &self,
        reader: &Reader<'_>,
        view: RecordBatch,
        is_finer: bool,
        position: &Position,
        effort: &mut Sample,
    ) -> Result<RecordBatch> {
        let Reader { ledger, snapshot, cuboid, .. } = *reader;
        let started = Instant::now();
        let (added, removed) = ledger.difference(position, snapshot)?;
        let mut deltas = reader.group(&added, None).await?;
        let mut retracted = None;
        if !removed.is_empty() {
            let gone = retracted.insert(reader.group(&removed, None).await?);
            let rows = (deltas.num_rows() + gone.num_rows()) as u64;
            deltas = computing(rows, || {
                Grouper::group(cuboid, &deltas, &[cube::negate(cuboid, gone)?])
            })?;
        }
        cuboid.check_finite(&deltas)?;
        (effort.delta_time, effort.delta_groups) = (started.elapsed(), deltas.num_rows() as u64);
        let rows = self.merge.update(cuboid, view, is_finer, deltas).await?;
        let Some(retracted) = retracted else { return Ok(rows) };

        let rows = cube::drop_empty_groups(cuboid, &rows)?;
        let Some(doubts) =
            computing(rows.num_rows() as u64, || Doubts::find(cuboid, &rows, &retracted))?
        else {
            return Ok(rows);
        };
        let (started, certain) = (Instant::now(), doubts.keep(cuboid, &rows, false)?);
        let recomputed = reader.group(&ledger.live(snapshot)?, Some(doubts)).await?;
        effort.delta_time += started.elapsed();
        effort.deltas += snapshot.position.live();
        Ok(concat_batches(certain.schema_ref(), [&certain, &recomputed])?)
    }

    fn keep(&self, Reader { ledger, snapshot, cuboid, .. }: &Reader<'_>, rows: &RecordBatch) {
        let state = (snapshot.position.head, snapshot.position.changes());
        self.cache.put(Entry::new(ledger.address, (*cuboid).clone(), state, rows), rows.clone());
        self.computed.notify_one();
    }

    fn describe(&self, considered: &Considered, kind: PlanKind) -> Plan {
        let (view, Considered { choice, factor, .. }) = (considered.chosen(), considered);
        Plan {
            source: if view.is_some() { Origin::View } else { Origin::Facts },
            kind,
            view: view.map(|(view, _)| PlannedView {
                dimensions: view.dimensions.clone(),
                filter: view.filter.clone(),
                rows: view.rows,
                facts: view.facts,
                registrar: view.party.as_ref().map(|party| party.account),
            }),
            cost: choice.cost,
            engine: (kind != PlanKind::ExactHit).then(|| self.merge.kind()),
            ..Plan::of_facts("", choice.deltas, *factor)
        }
    }

    /// The choice that held, with the chosen view's rows and how the wanted ones follow from them.
    async fn source(
        &self,
        ledger: &Ledger,
        snapshot: &Snapshot,
        wanted: &Cuboid,
    ) -> (Considered, Option<(RecordBatch, Derivation)>) {
        let mut missed = Vec::new();
        loop {
            // Listed anew after a miss, since the usual cause is a newer view that took its place.
            let considered = self.consider(ledger, snapshot, wanted, missed).await;
            let Some((entry, _)) = considered.chosen() else { return (considered, None) };
            let miss = match self.fetch(ledger, entry, wanted).await {
                Ok(found) => return (considered, Some(found)),
                Err(fault) => (entry.clone(), fault),
            };
            missed = considered.missed;
            missed.push(miss);
        }
    }

    async fn fetch(
        &self,
        ledger: &Ledger,
        entry: &Arc<Entry>,
        wanted: &Cuboid,
    ) -> Result<(RecordBatch, Derivation), &'static str> {
        if !self.is_vouched_for(ledger, entry).await {
            return Err("its party has not recorded it on chain");
        }
        let rows = self.cache.get(entry).await.ok_or("its rows are gone, or were altered")?;
        let derivation = Derivation::new(wanted, &entry.cuboid).ok();
        let holds =
            |derivation: &Derivation| entry.cuboid == *wanted || derivation.holds_for(&rows);
        let derivation =
            derivation.filter(holds).ok_or("its periods do not line up with the query's")?;
        Ok((rows, derivation))
    }

    /// Another party's entry counts only if that party has recorded its digest on chain.
    async fn is_vouched_for(&self, ledger: &Ledger, entry: &Entry) -> bool {
        let Some(party) = &entry.party else { return true };
        let recorded =
            self.ledgers.registered_digest(ledger.address, party.account, entry.id).await;
        recorded.is_ok_and(|digest| digest == entry.digest())
    }
}
