//! Named views: those of a template, and those that `CREATE MATERIALIZED VIEW` adds to it.

use std::sync::Arc;
use std::time::Instant;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn, Timings};
use super::cuboids::Computed;
use super::resolve::Resolver;
use super::select::Subject;
use super::tables::Table;
use crate::cube::{Cuboid, Grouping};
use crate::error::{Error, Result, quoted};
use crate::ledger::Snapshot;
use crate::runtime::computing;
use crate::schema::{Declared, Definition, Template, View, ViewQuery, fold_case};
use crate::sql::{Planned, Query, Relation, Rewrites, Scope, Source, TableShape};

impl Warehouse {
    /// Answers one of a table's named views.
    pub async fn view(&self, table: &str, view: &str) -> Result<Answer> {
        let in_flight = self.0.counters.begin();
        self.answer_view(table, view).await.inspect(|answer| in_flight.end(answer))
    }

    async fn answer_view(&self, table: &str, view: &str) -> Result<Answer> {
        let started = Instant::now();
        let subject = Subject::View { table: table.into(), view: view.into() };
        if let Some(ready) = self.kept_plan(&subject, None).await? {
            return self.select(ready, None, started).await;
        }
        let table = self.0.tables.get(table).await?;
        let snapshot = table.ledger.snapshot().await?;
        let definition = snapshot.definition.clone();
        let view = &definition.template.views[definition.template.view_position(view)?];
        if let ViewQuery::Declared(declared) = &view.query {
            let read = |snapshots: Vec<Snapshot>| self.declared_view(&table, snapshots, declared);
            return self
                .read_consistently(
                    std::slice::from_ref(&table),
                    vec![snapshot],
                    None,
                    started,
                    read,
                )
                .await;
        }
        let mut resolver = Resolver::new(self, None);
        let own = resolver.pin(table, snapshot);
        let (query, scope) = resolver.view(view, own).await?;
        let ready = self.prepare(query, &[], scope, resolver).await?;
        self.0.plans.keep(subject, &ready.prepared);
        self.select(ready, None, started).await
    }

    /// It is a cuboid as it stands, and needs no plan.
    async fn declared_view(
        &self,
        table: &Table,
        snapshots: Vec<Snapshot>,
        view: &Declared,
    ) -> Result<Answer> {
        let (snapshot, mut timings) = (&snapshots[0], Timings::default());
        let (grouping, headings) = Grouping::of_view(view, &snapshot.definition)?;
        let Computed { rows, plan, .. } =
            self.0.cuboids.get((table, snapshot), &grouping.cuboid, false, &mut timings).await?;
        let columns = computing(rows.num_rows() as u64, || {
            let named = headings.into_iter().zip(grouping.finish(&rows)?);
            named
                .map(|((name, ty), values)| {
                    Ok(AnswerColumn { name, ty, values: ty.narrow(&values)? })
                })
                .collect::<Result<_>>()
        })?;
        Ok(Answer {
            columns,
            as_of: vec![table.as_of(snapshot)],
            plan: vec![plan],
            why: None,
            timings,
            effect: None,
        })
    }

    /// The table that has a view of this name, and its definition.
    pub(super) async fn find_view(&self, name: &str) -> Result<Option<(Table, Arc<Definition>)>> {
        let mut owners = self.0.tables.all().await?;
        owners.retain(|(_, snapshot)| snapshot.definition.template.view_position(name).is_ok());
        if owners.iter().any(|(table, _)| table.identity() != owners[0].0.identity()) {
            let names: Vec<_> = owners.iter().map(|(table, _)| table.name.as_str()).collect();
            return Err(Error::invalid(format!(
                "several tables have a view named {}: {}",
                quoted(name),
                names.join(", ")
            )));
        }
        Ok(owners.into_iter().next().map(|(table, snapshot)| (table, snapshot.definition)))
    }

    /// Checks that no view of another table, which joins this one, would stop planning under `next`.
    pub(super) async fn check_joining_views(
        &self,
        table: &Table,
        now: &Snapshot,
        next: &Template,
    ) -> Result<()> {
        let mut then = now.clone();
        then.definition = Definition::new(next.clone(), 0).into();
        for (other, snapshot) in self
            .0
            .tables
            .all()
            .await?
            .iter()
            .filter(|(other, _)| other.identity() != table.identity())
        {
            for view in &snapshot.definition.template.views {
                let plan = |joined: Snapshot| async {
                    let mut resolver = Resolver::new(self, None);
                    resolver.pin(table.clone(), joined);
                    let own = resolver.pin(other.clone(), snapshot.clone());
                    let (query, scope) = resolver.view(view, own).await?;
                    Planned::new(&query, &[], &scope, &resolver.shapes, Rewrites::None).map(drop)
                };
                if let Err(error) = plan(then.clone()).await
                    && plan(now.clone()).await.is_ok()
                {
                    return Err(error.within(format_args!("view {}", quoted(&view.name))));
                }
            }
        }
        Ok(())
    }

    /// Checks that a view would plan under a definition that is not on the chain yet.
    pub(super) async fn check_view(&self, view: &View, template: &Template) -> Result<()> {
        if matches!(view.query, ViewQuery::Declared(_)) {
            return Ok(());
        }
        let check = async {
            let mut resolver = Resolver::new(self, None);
            resolver.shapes.push(TableShape {
                definition: Definition::new(template.clone(), 0).into(),
                facts: 0,
            });
            let (query, scope) = resolver.view(view, 0).await?;
            Planned::new(&query, &[], &scope, &resolver.shapes, Rewrites::None).map(drop)
        };
        check.await.map_err(|error| error.within(format_args!("view {}", quoted(&view.name))))
    }
}

/// A view as a query, and what that calls the view's own table.
pub fn query_of(view: &View, template: &Template) -> Result<(Query, String)> {
    let own_name = match &view.query {
        ViewQuery::Sql { table: Some(name), .. } => name,
        _ => &template.name,
    };
    Ok((Query::parse(&view.sql(template))?, fold_case(own_name)))
}

/// Each view's cuboid, if it has one and reads one table, and the frequency that it starts from.
pub fn view_frequencies(
    definition: &Arc<Definition>,
) -> impl Iterator<Item = (Option<Cuboid>, u64)> {
    let cuboid = |view: &View| {
        if let ViewQuery::Declared(declared) = &view.query {
            return Some(Grouping::of_view(declared, definition).ok()?.0.cuboid);
        }
        let (query, own_name) = query_of(view, &definition.template).ok()?;
        let (scope, shape) = (
            Scope::from_iter([(own_name, Relation::Table(0))]),
            TableShape { definition: definition.clone(), facts: 0 },
        );
        match &*Planned::new(&query, &[], &scope, &[shape], Rewrites::All)
            .ok()?
            .leaves
            .first()?
            .source
        {
            Source::View(grouping) => Some(grouping.cuboid.clone()),
            Source::Facts(_) => None,
        }
    };
    definition.template.views.iter().map(move |view| (cuboid(view), view.frequency.unwrap_or(0)))
}
