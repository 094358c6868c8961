//! `CREATE`, `ALTER` and `DROP`. Columns and views change on the chain; names, in the catalog.

use std::time::Instant;

use alloy::primitives::Address;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn, Effect};
use super::resolve::Resolver;
use super::tables::Table;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::ledger::{Amendment, Snapshot};
use crate::schema::{Template, View, ViewQuery, fold_case};
use crate::sql::{Change, Query, Relation};

/// The table that was changed, if any was.
type Changed = Option<(String, Address)>;

impl Warehouse {
    pub(super) async fn change(&self, change: Change) -> Result<Answer> {
        let (command, catalog) = (change.command(), &self.0.tables.catalog);
        let _turn = self.0.changing.lock().await;
        if let Change::CreateTable { template: Template { name, .. }, .. }
        | Change::RenameTable { to: name, .. } = &change
            && catalog.find(name).await?.is_none()
            && self.find_view(name).await?.is_some()
        {
            return Err(taken("view", name));
        }
        let changed: Changed = match change {
            Change::RenameTable { table, is_optional: true, .. }
            | Change::AlterTable { table, is_optional: true, .. }
            | Change::DropTable { table, is_optional: true }
                if catalog.find(&table).await?.is_none() =>
            {
                None
            }
            Change::CreateTable { template, is_optional } => match self.deploy(&template).await {
                Ok((table, true)) => Some((table.name, table.address)),
                Err(error) if error.kind != ErrorKind::Conflict => return Err(error),
                _ if is_optional => None,
                _ => return Err(taken("table", &template.name)),
            },
            Change::RenameTable { table, to, .. } => {
                Template::check_name(&to)?;
                let listed = self.0.tables.listed(&table).await?;
                if !catalog.rename(&table, &to).await? {
                    self.0.tables.listed(&table).await?;
                    return Err(taken("table", &to));
                }
                Some((to, listed.address))
            }
            Change::DropTable { table, .. } => {
                let listed = self.0.tables.listed(&table).await?;
                catalog.remove(&table).await?;
                _ = self.0.cuboids.clear(Some(listed.address)).await;
                Some((listed.name, listed.address))
            }
            Change::AlterTable { table, alterations, .. } => {
                let alter = |template: &mut Template| {
                    alterations.iter().try_for_each(|each| each.apply(template))
                };
                self.redefine(self.0.tables.get(&table).await?, alter).await?
            }
            Change::CreateView { name, sql, replaces, is_optional } => {
                match self.find_view(&name).await? {
                    Some(_) if is_optional => None,
                    Some(_) if !replaces => return Err(taken("view", &name)),
                    earlier => self.create_view(name, sql, earlier.map(|(table, _)| table)).await?,
                }
            }
            Change::DropView { name, is_optional } => match self.find_view(&name).await? {
                Some((table, _)) => {
                    self.redefine(table, |template| {
                        template.view_position(&name).map(|at| _ = template.views.remove(at))
                    })
                    .await?
                }
                None if is_optional => None,
                None => {
                    return Err(Error::new(
                        ErrorKind::NotFound,
                        format!("no view is named {}", quoted(&name)),
                    ));
                }
            },
        };
        let (table, address) =
            changed.map(|(name, address)| (name, format!("{address:#x}"))).unzip();
        let columns =
            [AnswerColumn::texts("table", [table]), AnswerColumn::texts("address", [address])];
        Ok(Answer { effect: Some(Effect { command, rows: 0 }), ..Answer::of(columns) })
    }

    /// The view goes to the table whose facts it groups, or to that of the view which it replaces.
    async fn create_view(
        &self,
        name: String,
        sql: String,
        earlier: Option<Table>,
    ) -> Result<Changed> {
        if self.0.tables.catalog.find(&name).await?.is_some() {
            return Err(taken("table", &name));
        }
        let (query, mut resolver) = (Query::parse(&sql)?, Resolver::new(self, None));
        let scope = resolver.scope(&query).await?;
        if scope.is_empty()
            || !scope.values().all(|relation| matches!(relation, Relation::Table(_)))
        {
            return Err(Error::invalid("a view must select from tables, and from no other view"));
        }
        let ready = self.prepare(query, &[], scope, resolver).await?;
        let grouped = ready.prepared.planned.leaves.first().map_or(0, |leaf| leaf.table);
        let table = earlier.unwrap_or_else(|| ready.prepared.tables[grouped].clone());
        if ready.prepared.tables.iter().all(|each| each.identity() != table.identity()) {
            return Err(Error::invalid(format!(
                "the view belongs to the table {}; to move it, drop it first",
                quoted(&table.name)
            )));
        }
        // This both tries the view and caches it.
        self.select(ready, None, Instant::now()).await?;
        let own_name = table.name.clone();
        let add = |template: &mut Template| {
            let table =
                Some(own_name.clone()).filter(|name| fold_case(name) != fold_case(&template.name));
            template.views.retain(|view| fold_case(&view.name) != fold_case(&name));
            template.views.push(View {
                name: name.clone(),
                query: ViewQuery::Sql { sql: sql.clone(), table },
                frequency: None,
            });
            Ok(())
        };
        self.redefine(table, add).await
    }

    async fn redefine(
        &self,
        table: Table,
        change: impl Fn(&mut Template) -> Result<()>,
    ) -> Result<Changed> {
        let (change, changed) = (&change, &table);
        let work_out = |snapshot: Snapshot| async move {
            let (before, mut template) =
                (&snapshot.definition.template, snapshot.definition.template.clone());
            change(&mut template)?;
            let template = template.checked()?;
            for view in &template.views {
                // A view that was broken already, as by dropping a table that it joins, stands in nobody's way.
                if let Err(error) = self.check_view(view, &template).await
                    && (!before.views.contains(view) || self.check_view(view, before).await.is_ok())
                {
                    return Err(error);
                }
            }
            if template.columns != before.columns {
                self.check_joining_views(changed, &snapshot, &template).await?;
            }
            Ok(Amendment::Definition(template))
        };
        table.ledger.amend(work_out).await?;
        Ok(Some((table.name, table.ledger.address)))
    }
}

fn taken(what: &str, name: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("a {what} is already named {}", quoted(name)))
}
