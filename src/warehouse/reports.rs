//! What the warehouse says about itself: its health, its tables and its cache.

use alloy::primitives::{Address, B256};
use serde::Serialize;

use super::cuboids::dimension_names;
use super::tables::Table;
use super::{AsOf, Warehouse};
use crate::error::Result;
use crate::ledger::{SkippedCommit, Snapshot};
use crate::schema::Column;

/// The state of the services behind a warehouse that can answer queries.
#[derive(Clone, Debug)]
pub struct Health {
    /// `embedded` or `rpc`.
    pub chain: &'static str,
    /// The chain's latest block.
    pub block: u64,
    /// The account that signs, if there is one.
    pub account: Option<Address>,
    /// `memory` or `redis`.
    pub cache: &'static str,
    /// Why the cache is down, if it is. Answers then come from the facts.
    pub cache_error: Option<String>,
    /// `embedded` or `mysql`.
    pub merge: &'static str,
}

/// A table as it is now.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TableInfo {
    /// Its name here.
    pub name: String,
    /// Its contract.
    pub address: Address,
    /// Its columns, without the system columns.
    pub columns: Vec<Column>,
    /// Its named views, as the template has them.
    pub views: serde_json::Value,
    /// How many facts it has.
    pub facts: u64,
    /// The block at which `head` was read.
    pub block: u64,
    /// The contract's running hash.
    pub head: B256,
    /// Commits that broke the ledger's rules.
    pub skipped_commits: Vec<SkippedCommit>,
}

/// A view in the cache.
#[derive(Clone, Debug, Serialize)]
pub struct CachedView {
    /// The table's name.
    pub table: String,
    /// What it is grouped by.
    pub dimensions: Vec<String>,
    /// The aggregates that it holds.
    pub measures: Vec<String>,
    /// How many facts it covers.
    pub facts: u64,
    /// The head that it is true of.
    pub head: B256,
    /// How many groups it has.
    pub rows: u64,
    /// The size of those groups.
    pub bytes: u64,
}

impl Warehouse {
    /// Fails, naming the service, if queries cannot be answered.
    pub async fn health(&self) -> Result<Health> {
        let (chain, cuboids) = (&self.0.ledgers.chain, &self.0.cuboids);
        let mysql = futures::future::try_join_all(self.0.mysql.iter().map(|mysql| mysql.ping()));
        let (block, mysql, cache) = tokio::join!(chain.latest_block(), mysql, cuboids.cache.ping());
        Ok(Health {
            chain: chain.info().kind,
            block: mysql.and(block)?,
            account: chain.info().account,
            cache: cuboids.cache.kind(),
            cache_error: cache.err().map(|error| error.message),
            merge: cuboids.merge.kind(),
        })
    }

    /// Describes every table.
    pub async fn tables(&self) -> Result<Vec<TableInfo>> {
        let tables = self.0.tables.all().await?;
        futures::future::try_join_all(tables.iter().map(|table| table.info())).await
    }

    /// Describes one table.
    pub async fn table(&self, name: &str) -> Result<TableInfo> {
        self.0.tables.get(name).await?.info().await
    }

    /// The cached views, in the order in which they would be evicted.
    pub async fn cached_views(&self) -> Result<Vec<CachedView>> {
        let (tables, entries) = (self.0.tables.all().await?, self.0.cuboids.cache.entries().await?);
        let described = entries.iter().filter_map(|entry| {
            let Table { name, ledger } =
                &**tables.iter().find(|table| table.ledger.address == entry.table)?;
            let measures =
                entry.cuboid.states.iter().map(|state| state.measure().name(&ledger.columns));
            let mut measures: Vec<_> = measures.collect();
            measures.dedup();
            Some(CachedView {
                table: name.clone(),
                dimensions: dimension_names(&entry.cuboid, ledger),
                measures,
                facts: entry.facts,
                head: entry.head,
                rows: entry.rows,
                bytes: entry.bytes,
            })
        });
        Ok(described.collect())
    }

    /// Drops every cached view, and returns how many there were.
    pub async fn clear_cache(&self) -> Result<usize> {
        self.0.cuboids.cache.clear().await
    }
}

impl Table {
    pub(super) async fn info(&self) -> Result<TableInfo> {
        let ledger = &self.ledger;
        let snapshot = ledger.snapshot().await?;
        let AsOf { table, facts, block, head, .. } = self.as_of(&snapshot);
        Ok(TableInfo {
            name: table,
            address: ledger.address,
            columns: ledger.template.columns.clone(),
            views: ledger.template.to_json()["views"].take(),
            facts,
            block,
            head,
            skipped_commits: ledger.skipped(&snapshot),
        })
    }

    pub(super) fn as_of(&self, Snapshot { position, block, .. }: &Snapshot) -> AsOf {
        AsOf {
            table: self.name.clone(),
            facts: position.facts,
            block: *block,
            head: position.head,
            skipped_commits: position.skipped,
        }
    }
}
