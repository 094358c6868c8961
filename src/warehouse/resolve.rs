//! Finds what the names in a query stand for, and takes a snapshot of each table.

use super::tables::Table;
use super::{Warehouse, information, views};
use crate::error::{Error, ErrorKind, Result, quoted, suggestion};
use crate::ledger::{Moment, Snapshot};
use crate::schema::{View, fold_case};
use crate::sql::{Query, Relation, Scope, TableShape};

pub struct Resolver<'a> {
    warehouse: &'a Warehouse,
    moment: Option<Moment>,
    /// What the planner needs of each table. It may start with one that is not on the chain yet.
    pub shapes: Vec<TableShape>,
    pub read: Vec<(Table, Snapshot)>,
    /// Names that were taken for views, since no table has them.
    pub view_names: Vec<String>,
}

impl Table {
    pub async fn snapshot_at(&self, moment: Option<Moment>) -> Result<Snapshot> {
        let now = self.ledger.snapshot().await?;
        let Some(moment) = moment else { return Ok(now) };
        self.ledger
            .look_back(now, moment)
            .map_err(|error| error.within(format_args!("table {}", quoted(&self.name))))
    }
}

impl<'a> Resolver<'a> {
    pub fn new(warehouse: &'a Warehouse, moment: Option<Moment>) -> Self {
        Self { warehouse, moment, shapes: Vec::new(), read: Vec::new(), view_names: Vec::new() }
    }

    /// Has the table read at this snapshot, and returns its place.
    pub fn pin(&mut self, table: Table, snapshot: Snapshot) -> usize {
        self.shapes.push(TableShape {
            definition: snapshot.definition.clone(),
            facts: snapshot.position.live(),
        });
        self.read.push((table, snapshot));
        self.shapes.len() - 1
    }

    pub async fn scope(&mut self, query: &Query) -> Result<Scope> {
        let mut scope = Scope::default();
        for name in query.relations()? {
            let relation = match self.table(&name).await {
                Err(missing) if missing.kind == ErrorKind::NotFound => {
                    match self.other_than_table(&name).await? {
                        Some(relation) => relation,
                        None => return Err(self.with_nearest_view(missing, &name).await?),
                    }
                }
                place => Relation::Table(place?),
            };
            scope.insert(name, relation);
        }
        Ok(scope)
    }

    /// The view's query and its scope. `own` is the place of its table.
    pub async fn view(&mut self, view: &View, own: usize) -> Result<(Query, Scope)> {
        let (query, own_name) = views::query_of(view, &self.shapes[own].definition.template)?;
        let (mut scope, names) = (Scope::default(), query.relations()?);
        if !names.contains(&own_name) {
            return Err(Error::invalid("a view must select from its own table"));
        }
        for name in names {
            let place = if name == own_name { own } else { self.table(&name).await? };
            scope.insert(name, Relation::Table(place));
        }
        Ok((query, scope))
    }

    pub async fn table(&mut self, name: &str) -> Result<usize> {
        if let Some(at) =
            self.read.iter().position(|(table, _)| fold_case(&table.name) == fold_case(name))
        {
            return Ok(self.shapes.len() - self.read.len() + at);
        }
        let table = self.warehouse.0.tables.get(name).await?;
        let snapshot = table.snapshot_at(self.moment).await?;
        Ok(self.pin(table, snapshot))
    }

    async fn with_nearest_view(&self, mut missing: Error, name: &str) -> Result<Error> {
        let views =
            self.warehouse.listings(false).await?.into_iter().filter(|each| each.view.is_some());
        let nearest = suggestion(name, &views.map(|view| view.name).collect::<Vec<_>>());
        if !nearest.is_empty() {
            missing.message += &format!("; nor is a view{nearest}");
        }
        Ok(missing)
    }

    async fn other_than_table(&mut self, name: &str) -> Result<Option<Relation>> {
        if let Some(name) = name.strip_prefix("information_schema.") {
            return Ok(Some(Relation::Rows(information::table(self.warehouse, name).await?)));
        }
        let Some((table, _)) = self.warehouse.find_view(name).await? else { return Ok(None) };
        let own = self.table(&table.name).await?;
        let definition = self.shapes[own].definition.clone();
        let view = &definition.template.views[definition.template.view_position(name)?];
        let (query, scope) = self
            .view(view, own)
            .await
            .map_err(|error| error.within(format_args!("view {}", quoted(name))))?;
        self.view_names.push(name.into());
        Ok(Some(Relation::View(query, scope)))
    }
}
