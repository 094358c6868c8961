//! Deploys, attaches and finds tables.

use std::sync::Arc;

use alloy::primitives::Address;
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::OnceCell;

use super::catalog::{Catalog, Listed};
use super::{TableInfo, Warehouse};
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::ledger::{Ledger, Ledgers};
use crate::schema::{Template, fold_case};
use crate::sql::Query;

/// A ledger under a name. One ledger may have several.
pub struct Table {
    pub name: String,
    pub ledger: Arc<Ledger>,
}

pub struct Tables {
    shared: Arc<Ledgers>,
    catalog: Catalog,
    /// By folded name. A name never changes its meaning, so nothing here goes stale.
    named: RwLock<HashMap<String, Arc<Table>>>,
    /// Opened on first use, so that one table's trouble is not every table's.
    ledgers: Mutex<HashMap<Address, Arc<OnceCell<Arc<Ledger>>>>>,
    /// Keeps two requests from both paying to deploy one name.
    deploying: tokio::sync::Mutex<()>,
}

impl Warehouse {
    /// Deploys a table's contract. The flag is false if that very table was already there.
    pub async fn deploy(&self, template: &Template) -> Result<(TableInfo, bool)> {
        for view in &template.views {
            let context = format!("bad template: view {}", quoted(&view.name));
            Query::of_view(&view.query, template).map_err(|error| error.within(context))?;
        }
        let tables = &self.0.tables;
        let _turn = tables.deploying.lock().await;
        let mut created = false;
        if tables.find(&template.name).await?.is_err() {
            let address = Ledger::deploy(&tables.shared, template).await?;
            let unlisted = format!("the table was deployed at {address:#x}, but not listed");
            let inserted = tables.catalog.insert(&template.name, address).await;
            created = inserted.map_err(|error| error.within(unlisted))?;
        }
        let table = tables.get(&template.name).await?;
        if table.ledger.template != *template {
            return Err(name_taken(&table));
        }
        Ok((table.info().await?, created))
    }

    /// Takes up a table that is on the chain, under its template's name unless another is given.
    /// The flag is false if it already had that name here.
    pub async fn attach(&self, address: Address, name: Option<&str>) -> Result<(TableInfo, bool)> {
        name.map(Template::check_name).transpose()?;
        let tables = &self.0.tables;
        let ledger = tables.ledger(address).await?;
        ledger.snapshot().await?;
        let name = name.unwrap_or(&ledger.template.name);
        let created = tables.catalog.insert(name, address).await?;
        let table = tables.get(name).await?;
        if table.ledger.address != address {
            return Err(name_taken(&table));
        }
        Ok((table.info().await?, created))
    }
}

fn name_taken(table: &Table) -> Error {
    let (name, address) = (quoted(&table.name), table.ledger.address);
    Error::new(ErrorKind::Conflict, format!("another table, at {address:#x}, is named {name}"))
}

impl Tables {
    pub fn new(shared: Arc<Ledgers>, catalog: Catalog) -> Self {
        let (named, ledgers, deploying) = Default::default();
        Self { shared, catalog, named, ledgers, deploying }
    }

    pub async fn get(&self, name: &str) -> Result<Arc<Table>> {
        if let Some(table) = self.named.read().get(&fold_case(name)) {
            return Ok(table.clone());
        }
        self.open(self.find(name).await??).await
    }

    pub async fn all(&self) -> Result<Vec<Arc<Table>>> {
        let (listed, _) = self.catalog.list().await?;
        futures::future::try_join_all(listed.into_iter().map(|table| self.open(table))).await
    }

    /// The inner error says that no table has the name.
    async fn find(&self, name: &str) -> Result<Result<Listed>> {
        let (here, elsewhere) = self.catalog.list().await?;
        if let Some(table) = here.iter().find(|table| table.is_named(name)) {
            return Ok(Ok(table.clone()));
        }
        let known: Vec<_> = here.iter().map(|table| table.name.as_str()).collect();
        let hint = if elsewhere.iter().any(|table| table.is_named(name)) {
            "the one of that name is on another chain: the node was reset or replaced".into()
        } else if known.is_empty() {
            "deploy a template first".into()
        } else {
            format!("the tables are: {}", known.join(", "))
        };
        Ok(Err(Error::new(
            ErrorKind::NotFound,
            format!("no table is named {}; {hint}", quoted(name)),
        )))
    }

    async fn open(&self, Listed { name, address, .. }: Listed) -> Result<Arc<Table>> {
        // The catalog vouches for the address, so whatever is wrong with it is the node's doing.
        let ledger = self.ledger(address).await.map_err(|error| match error.kind {
            ErrorKind::Invalid => {
                Error::service(format!("the chain node may have been reset: {error}"))
            }
            _ => error,
        })?;
        let table = Arc::new(Table { name, ledger });
        self.named.write().insert(fold_case(&table.name), table.clone());
        Ok(table)
    }

    async fn ledger(&self, address: Address) -> Result<Arc<Ledger>> {
        let cell = self.ledgers.lock().entry(address).or_default().clone();
        let open = || async { Ledger::open(self.shared.clone(), address).await.map(Arc::new) };
        cell.get_or_try_init(open).await.cloned()
    }
}
