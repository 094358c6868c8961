//! Answers named views, SQL and pages of facts, which all become a [`Query`].

use std::sync::Arc;
use std::time::Instant;

use arrow::array::ArrayRef;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::answer::{Answer, AnswerColumn, Plan, PlanKind, Timings, millis};
use super::tables::Table;
use super::{Warehouse, listing};
use crate::cube::{self, Cuboid};
use crate::error::Result;
use crate::ledger::Snapshot;
use crate::runtime::computing;
use crate::sql::{Query, Statement};

/// Planning takes longer than answering from a cached view, so plans are kept by their text.
pub type Statements = RwLock<HashMap<String, Arc<(Table, Query)>>>;

const MAX_KEPT_STATEMENTS: usize = 1024;
const MAX_KEPT_STATEMENT_BYTES: usize = 16 << 10;
/// How often a read starts over because the archive changed under it.
const MAX_RESTARTS: usize = 3;

impl Warehouse {
    /// Answers one of the views that the table's template names.
    pub async fn view(&self, table: &str, view: &str) -> Result<Answer> {
        let started = Instant::now();
        let table = self.0.tables.get(table).await?;
        let query = &table.views[table.ledger.template.view_position(view)?];
        self.answer(&table, query.as_ref().map_err(Clone::clone)?, started).await
    }

    /// Answers a `SELECT`.
    pub async fn sql(&self, sql: &str) -> Result<Answer> {
        let started = Instant::now();
        let kept = self.0.statements.read().get(sql).cloned();
        let planned = match kept {
            Some(planned) if self.still_names(&planned.0).await? => planned,
            _ => self.plan(sql).await?,
        };
        self.answer(&planned.0, &planned.1, started).await
    }

    /// Up to `limit` facts in the order they were added, from the one whose `_id` is `from`.
    pub async fn facts(&self, table: &str, from: u64, limit: u64) -> Result<Answer> {
        let started = Instant::now();
        let table = self.0.tables.get(table).await?;
        let query =
            Query { offset: from, limit: Some(limit), ..Query::of_facts(&table.ledger.columns) };
        self.answer(&table, &query, started).await
    }

    async fn still_names(&self, table: &Table) -> Result<bool> {
        Ok(Arc::ptr_eq(&self.0.tables.get(&table.name).await?.ledger, &table.ledger))
    }

    async fn plan(&self, sql: &str) -> Result<Arc<(Table, Query)>> {
        let statement = Statement::parse(sql)?;
        let table = self.0.tables.get(statement.table()).await?;
        let query = statement.plan(&table.ledger.template)?;
        let planned = Arc::new((table, query));
        let mut statements = self.0.statements.write();
        if statements.len() >= MAX_KEPT_STATEMENTS {
            statements.clear();
        }
        if sql.len() <= MAX_KEPT_STATEMENT_BYTES {
            statements.insert(sql.into(), planned.clone());
        }
        Ok(planned)
    }

    async fn answer(&self, table: &Table, query: &Query, started: Instant) -> Result<Answer> {
        let _busy = self.0.cuboids.adapter.as_ref().map(|adapter| adapter.busy());
        let mut timings = Timings::default();
        let mut restarts = 0..MAX_RESTARTS;
        let (snapshot, (arrays, plan)) = loop {
            let asked = Instant::now();
            let snapshot = table.ledger.snapshot().await?;
            timings.add_chain_time(asked.elapsed());
            match self.run(table, &snapshot, query, &mut timings).await {
                Err(_) if table.ledger.is_outdated(&snapshot) && restarts.next().is_some() => {}
                outcome => break (snapshot, outcome?),
            }
        };
        let columns = std::iter::zip(query.headings.clone(), arrays)
            .map(|((name, ty), values)| AnswerColumn { name, ty, values })
            .collect();
        timings.total_ms = millis(started.elapsed());
        tracing::debug!(?plan, ?timings, "answered");
        Ok(Answer { columns, as_of: table.as_of(&snapshot), plan, timings })
    }

    async fn run(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        query: &Query,
        timings: &mut Timings,
    ) -> Result<(Vec<ArrayRef>, Plan)> {
        let (cuboids, columns) = (&self.0.cuboids, &table.ledger.columns);
        let Some(grouping) = &query.grouping else {
            let (started, factor) = (Instant::now(), cuboids.factor());
            let (arrays, delta_facts) = listing::list(&table.ledger, snapshot, query).await?;
            timings.add_chain_time(started.elapsed());
            let plan = Plan {
                table: table.name.clone(),
                source: "facts",
                kind: PlanKind::FromFacts,
                view: None,
                delta_facts,
                delta_cost_factor: factor,
                cost: cube::cost(factor, delta_facts, 0),
                engine: None,
            };
            return Ok((arrays, plan));
        };
        let cuboid = Cuboid::of(grouping, columns);
        cuboid.check_width()?;
        let (rows, plan) = cuboids.get(table, snapshot, &cuboid, timings).await?;
        let arrays = computing(rows.num_rows() as u64, || {
            listing::arrange(&cube::finish(&cuboid, &rows, grouping, columns)?, query)
        })?;
        Ok((arrays, plan))
    }
}
