//! Plans a query, feeds its leaves from cached views and facts, and runs it.

use std::sync::Arc;
use std::time::Instant;

use futures::future::try_join_all;
use lru::LruCache;
use parking_lot::Mutex;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn, Plan, Timings};
use super::cuboids::Computed;
use super::resolve::Resolver;
use super::tables::Table;
use super::why::Why;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Moment, Snapshot};
use crate::runtime::computing;
use crate::schema::batch_of;
use crate::sql::{Feed, Param, Planned, Query, Rewrites, Scope, Source, TableShape};

const MAX_KEPT_PLANS: usize = 1024;
const MAX_KEPT_TEXT_BYTES: usize = 16 << 10;
/// How often a read starts over because the archive changed under it.
const MAX_RESTARTS: usize = 3;

/// Planning takes longer than answering from a cached view, so plans are kept.
pub struct Plans(Mutex<LruCache<Subject, Arc<Prepared>, foldhash::fast::RandomState>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Statement { sql: String, params: Vec<Param> },
    View { table: String, view: String },
}

/// A plan, and all that it was made from.
pub struct Prepared {
    pub planned: Planned,
    pub tables: Vec<Table>,
    shapes: Vec<TableShape>,
    view_names: Vec<String>,
    query: Query,
    params: Vec<Param>,
    scope: Scope,
}

/// A plan, and a snapshot of each of its tables.
#[derive(Clone)]
pub struct Ready {
    pub prepared: Arc<Prepared>,
    pub snapshots: Vec<Snapshot>,
    /// Whether its answer is to have [`Answer::why`].
    pub explains: bool,
}

impl Default for Plans {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded_with_hasher(Default::default())))
    }
}

impl Plans {
    pub fn keep(&self, subject: Subject, prepared: &Arc<Prepared>) {
        let length = |param: &Param| {
            if let Param::Text(text) | Param::Number(text) = param { text.len() } else { 1 }
        };
        let is_long = matches!(&subject, Subject::Statement { sql, params } if sql.len() + params.iter().map(length).sum::<usize>() > MAX_KEPT_TEXT_BYTES);
        if !is_long && !prepared.planned.runs_once {
            let mut plans = self.0.lock();
            plans.put(subject, prepared.clone());
            if plans.len() > MAX_KEPT_PLANS {
                plans.pop_lru();
            }
        }
    }
}

impl Warehouse {
    /// The plan that was kept for `subject`, if its names still mean what they did.
    pub(super) async fn kept_plan(
        &self,
        subject: &Subject,
        moment: Option<Moment>,
    ) -> Result<Option<Ready>> {
        let Some(prepared) = self.0.plans.0.lock().get(subject).cloned() else { return Ok(None) };
        let catalog = &self.0.tables.catalog;
        for name in &prepared.view_names {
            if catalog.find(name).await?.is_some() {
                return Ok(None);
            }
        }
        let current = prepared.tables.iter().zip(&prepared.shapes).map(async |(table, shape)| {
            let listed = catalog.find(&table.name).await?;
            if !listed.is_some_and(|listed| {
                listed.name == table.name && (listed.address, listed.origin) == table.identity()
            }) {
                return Ok::<_, Error>(None);
            }
            let snapshot = table.snapshot_at(moment).await?;
            // Which table of a join is grouped first depends on their sizes.
            let [then, now] = [shape.facts, snapshot.position.live()].map(|facts| facts + 1000);
            let is_alike = prepared.tables.len() == 1 || then.max(now) < 2 * then.min(now);
            Ok((is_alike && Arc::ptr_eq(&snapshot.definition, &shape.definition))
                .then_some(snapshot))
        });
        let snapshots: Option<_> =
            try_join_all(current.collect::<Vec<_>>()).await?.into_iter().collect();
        Ok(snapshots.map(|snapshots| Ready { prepared, snapshots, explains: false }))
    }

    /// `scope` is the resolver's for the query.
    pub(super) async fn prepare(
        &self,
        query: Query,
        params: &[Param],
        scope: Scope,
        resolver: Resolver<'_>,
    ) -> Result<Ready> {
        let Resolver { shapes, read, view_names, .. } = resolver;
        let rewrites = if self.has_cache() { Rewrites::All } else { Rewrites::Plain };
        let params = params.to_vec();
        // Planning computes constants, which may take any time, so it has a thread of its own.
        let planning = tokio::task::spawn_blocking(move || {
            let planned = Planned::new(&query, &params, &scope, &shapes, rewrites)?;
            Ok::<_, Error>(Prepared {
                planned,
                tables: Vec::new(),
                shapes,
                view_names,
                query,
                params,
                scope,
            })
        });
        let (prepared, (tables, snapshots)) =
            (self.in_time(planning).await???, read.into_iter().unzip());
        Ok(Ready { prepared: Prepared { tables, ..prepared }.into(), snapshots, explains: false })
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let limit = self.0.limits.time;
        let late = |_| {
            Error::new(
                ErrorKind::Timeout,
                format!("the query was cancelled after {limit:?}, as `queryTimeoutSeconds` says"),
            )
        };
        tokio::time::timeout(limit, work).await.map_err(late)
    }

    pub(super) async fn plan(
        &self,
        query: Query,
        params: &[Param],
        mut resolver: Resolver<'_>,
    ) -> Result<Ready> {
        let scope = resolver.scope(&query).await?;
        self.prepare(query, params, scope, resolver).await
    }

    pub(super) async fn select(
        &self,
        Ready { prepared, snapshots, explains }: Ready,
        moment: Option<Moment>,
        started: Instant,
    ) -> Result<Answer> {
        let Prepared { planned, tables, shapes, query, params, scope, .. } = &*prepared;
        let run = |snapshots: Vec<Snapshot>| async move {
            match self.run(planned, tables, &snapshots, explains).await {
                Err(error)
                    if planned.is_eager
                        && matches!(error.kind, ErrorKind::Invalid | ErrorKind::TooLarge) =>
                {
                    self.run(
                        &Planned::new(query, params, scope, shapes, Rewrites::None)?,
                        tables,
                        &snapshots,
                        explains,
                    )
                    .await
                }
                outcome => outcome,
            }
        };
        self.read_consistently(tables, snapshots, moment, started, run).await
    }

    /// Runs `read` within the time limit, and again if a reorg or damage to an archive made it fail.
    pub(super) async fn read_consistently<F: Future<Output = Result<Answer>>>(
        &self,
        tables: &[Table],
        mut snapshots: Vec<Snapshot>,
        moment: Option<Moment>,
        started: Instant,
        read: impl Fn(Vec<Snapshot>) -> F,
    ) -> Result<Answer> {
        let _busy = self.0.cuboids.adapter.as_ref().map(|adapter| adapter.busy());
        let mut restarts = 0..MAX_RESTARTS;
        loop {
            let preparing = started.elapsed();
            let outcome = self.in_time(read(snapshots.clone())).await?;
            let is_outdated = || {
                tables
                    .iter()
                    .zip(&snapshots)
                    .any(|(table, snapshot)| table.ledger.is_outdated(snapshot))
            };
            if outcome.is_ok() || !is_outdated() || restarts.next().is_none() {
                let mut answer = outcome?;
                answer.timings.add_chain_time(preparing);
                answer.timings.finish(started);
                tracing::debug!(plan = ?answer.plan, timings = ?answer.timings, "answered");
                return Ok(answer);
            }
            snapshots = try_join_all(
                tables.iter().map(|table| table.snapshot_at(moment)).collect::<Vec<_>>(),
            )
            .await?;
        }
    }

    async fn run(
        &self,
        planned: &Planned,
        tables: &[Table],
        snapshots: &[Snapshot],
        explains: bool,
    ) -> Result<Answer> {
        let (cuboids, mut timings) = (&self.0.cuboids, Timings::default());
        let (mut feeds, mut plan, mut why) = (Vec::new(), Vec::new(), explains.then(Vec::new));
        for leaf in &planned.leaves {
            let (table, snapshot) = (&tables[leaf.table], &snapshots[leaf.table]);
            match &*leaf.source {
                Source::View(grouping) => {
                    let is_passing = planned.runs_once && grouping.cuboid.has_fine_time();
                    let Computed { rows, plan: source, considered } = cuboids
                        .get((table, snapshot), &grouping.cuboid, is_passing, &mut timings)
                        .await?;
                    let columns = computing(rows.num_rows() as u64, || grouping.finish(&rows))?;
                    let count = columns[0].len();
                    feeds.push(Feed::Rows(batch_of(columns, count)?));
                    if let Some(why) = &mut why {
                        why.push(Why::of_aggregate(&table.name, &grouping.cuboid, &considered));
                    }
                    plan.push(source);
                }
                Source::Facts(_) => {
                    let scan = table.ledger.scan(&table.ledger.live(snapshot)?, snapshot).await?;
                    let source = Plan::of_facts(&table.name, scan.facts, cuboids.factor());
                    if let Some(why) = &mut why {
                        why.push(Why::of_scan(&source));
                    }
                    plan.push(source);
                    feeds.push(Feed::Facts(scan.into()));
                }
            }
        }
        let values = planned.run(feeds, self.0.limits.memory).await?;
        let columns = planned
            .headings
            .iter()
            .cloned()
            .zip(values)
            .map(|((name, ty), values)| AnswerColumn { name, ty, values });
        let as_of = tables.iter().zip(snapshots).map(|(table, snapshot)| table.as_of(snapshot));
        Ok(Answer {
            columns: columns.collect(),
            as_of: as_of.collect(),
            plan,
            why,
            timings,
            effect: None,
        })
    }
}
