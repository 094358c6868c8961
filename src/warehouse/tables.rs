//! Deploys, attaches and finds tables.

use std::sync::Arc;

use alloy::primitives::{Address, B256};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::catalog::{Catalog, Listed};
use super::{TableInfo, Warehouse};
use crate::error::{Error, ErrorKind, Result, quoted, suggestion};
use crate::ledger::{Ledger, Ledgers, Snapshot};
use crate::schema::Template;

/// A ledger's address and origin.
pub type Identity = (Address, B256);

/// A ledger under a name. One ledger may have several.
#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub ledger: Arc<Ledger>,
}

pub struct Tables {
    shared: Arc<Ledgers>,
    pub catalog: Catalog,
    /// Opened on first use, so that one table's trouble is not every table's.
    opened: Mutex<HashMap<Identity, Arc<OnceCell<Arc<Ledger>>>>>,
    /// Keeps two requests from both paying to deploy one name.
    deploying: tokio::sync::Mutex<()>,
}

impl Warehouse {
    /// Deploys a table's contract. The flag is false if that very table was already there.
    pub async fn deploy(&self, template: &Template) -> Result<(TableInfo, bool)> {
        let tables = &self.0.tables;
        let _turn = tables.deploying.lock().await;
        let earlier = tables.catalog.find(&template.name).await?;
        let mut created = false;
        if tables.is_free(earlier.as_ref()).await? {
            self.check_views(template).await?;
            created = tables.deploy(template, earlier.is_some()).await?;
        }
        let table = tables.get(&template.name).await?;
        if table.ledger.first_definition.template != *template
            && table.ledger.snapshot().await?.definition.template != *template
        {
            return Err(name_taken(&table));
        }
        Ok((self.describe(&table).await?, created))
    }

    /// Deploys a new, empty table, which takes over the name. Also returns the address of the table
    /// that had it, which is still on the chain and can be attached under another.
    pub async fn redeploy(&self, template: &Template) -> Result<(TableInfo, Option<Address>)> {
        let tables = &self.0.tables;
        let _turn = tables.deploying.lock().await;
        let earlier = tables.catalog.find(&template.name).await?.map(|table| table.address);
        self.check_views(template).await?;
        tables.deploy(template, true).await?;
        if let Some(address) = earlier {
            tracing::info!(
                "{} is now a new table; the earlier one is at {address:#x}",
                template.name
            );
            _ = self.0.cuboids.clear(earlier).await;
        }
        Ok((self.table(&template.name).await?, earlier))
    }

    /// Takes up a table that is on the chain, under its template's name unless another is given.
    /// The flag is false if it already had that name here.
    pub async fn attach(&self, address: Address, name: Option<&str>) -> Result<(TableInfo, bool)> {
        name.map(Template::check_name).transpose()?;
        let tables = &self.0.tables;
        let origin = Ledger::identify(&tables.shared, address).await?;
        let ledger = tables.open(address, origin).await?;
        ledger.snapshot().await?;
        let name = name.unwrap_or(&ledger.first_definition.template.name);
        let earlier = tables.catalog.find(name).await?;
        let replaces = earlier.is_some() && tables.is_free(earlier.as_ref()).await?;
        let listed = Listed {
            name: name.into(),
            chain: tables.catalog.chain,
            address,
            origin,
            deployed: 0,
            is_shared: false,
        };
        let created = tables.catalog.insert(listed, replaces).await?;
        let table = tables.get(name).await?;
        if !Arc::ptr_eq(&table.ledger, &ledger) {
            return Err(name_taken(&table));
        }
        Ok((self.describe(&table).await?, created))
    }

    async fn check_views(&self, template: &Template) -> Result<()> {
        for view in &template.views {
            let checked = self.check_view(view, template).await;
            checked.map_err(|error| {
                match error.kind {
                    ErrorKind::NotFound => Error::invalid(error.message),
                    _ => error,
                }
                .within("bad template")
            })?;
        }
        Ok(())
    }

    /// The name of the table that was deployed last. Attaching one does not count.
    pub async fn last_deployed(&self) -> Result<Option<String>> {
        Ok(self.0.tables.last_deployed().await?.map(|table| table.name))
    }
}

fn name_taken(table: &Table) -> Error {
    let (name, address) = (quoted(&table.name), table.ledger.address);
    Error::new(ErrorKind::Conflict, format!("another table, at {address:#x}, is named {name}"))
}

impl Table {
    pub fn identity(&self) -> Identity {
        (self.ledger.address, self.ledger.origin)
    }
}

impl Tables {
    pub fn new(shared: Arc<Ledgers>, catalog: Catalog) -> Self {
        Self { shared, catalog, opened: Mutex::default(), deploying: tokio::sync::Mutex::default() }
    }

    /// Asks the catalog every time, since another server may have given the name to a new table.
    pub async fn get(&self, name: &str) -> Result<Table> {
        self.open_listed(self.listed(name).await?).await
    }

    pub async fn listed(&self, name: &str) -> Result<Listed> {
        match self.catalog.find(name).await? {
            Some(listed) => Ok(listed),
            None => Err(self.not_found(name).await?),
        }
    }

    /// Every table that the chain still has, as it is now.
    pub async fn all(&self) -> Result<Vec<(Table, Snapshot)>> {
        let (listed, _) = self.catalog.list().await?;
        let read = |listed| async {
            let table = self.open_listed(listed).await?;
            table.ledger.snapshot().await.map(|snapshot| (table, snapshot))
        };
        let mut tables = futures::future::join_all(listed.into_iter().map(read)).await;
        tables.retain(|table| !matches!(table, Err(Error { kind: ErrorKind::Gone, .. })));
        tables.into_iter().collect()
    }

    async fn open_listed(&self, Listed { name, address, origin, .. }: Listed) -> Result<Table> {
        Ok(Table { name, ledger: self.open(address, origin).await? })
    }

    /// Returns false if the name was taken meanwhile.
    async fn deploy(&self, template: &Template, replaces: bool) -> Result<bool> {
        let address = Ledger::deploy(&self.shared, template).await?;
        let listing = async {
            let origin = Ledger::identify(&self.shared, address).await?;
            let deployed = self.last_deployed().await?.map_or(0, |last| last.deployed) + 1;
            let listed = Listed {
                name: template.name.clone(),
                chain: self.catalog.chain,
                address,
                origin,
                deployed,
                is_shared: false,
            };
            self.catalog.insert(listed, replaces).await
        };
        let unlisted = format!("the table was deployed at {address:#x}, but not listed");
        listing.await.map_err(|error| error.within(unlisted))
    }

    async fn last_deployed(&self) -> Result<Option<Listed>> {
        let (tables, _) = self.catalog.list().await?;
        Ok(tables.into_iter().filter(|table| table.deployed > 0).max_by_key(|table| table.deployed))
    }

    /// Whether a name has no table, or only one that the chain has lost.
    async fn is_free(&self, holder: Option<&Listed>) -> Result<bool> {
        let Some(holder) = holder else { return Ok(true) };
        match async { self.open_listed(holder.clone()).await?.ledger.snapshot().await }.await {
            Err(error) if error.kind == ErrorKind::Gone => Ok(true),
            outcome => outcome.map(|_| false),
        }
    }

    async fn not_found(&self, name: &str) -> Result<Error> {
        let (here, elsewhere) = self.catalog.list().await?;
        let known: Vec<_> = here.iter().map(|table| table.name.as_str()).collect();
        let hint = if elsewhere.iter().any(|table| table.is_named(name)) {
            "the one of that name is on another chain: the node was reset or replaced".into()
        } else if known.is_empty() {
            "create one, or deploy a template".into()
        } else {
            format!("the tables are: {}", known.join(", "))
        };
        let (name, nearest) = (quoted(name), suggestion(name, &known));
        Ok(Error::new(ErrorKind::NotFound, format!("no table is named {name}{nearest}; {hint}")))
    }

    async fn open(&self, address: Address, origin: B256) -> Result<Arc<Ledger>> {
        let cell = self.opened.lock().entry((address, origin)).or_default().clone();
        let open =
            || async { Ledger::open(self.shared.clone(), address, origin).await.map(Arc::new) };
        cell.get_or_try_init(open).await.cloned()
    }
}
