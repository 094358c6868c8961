//! What the warehouse says about itself: its health, its tables and its records on chain.

use alloy::primitives::{Address, B256};
use serde::Serialize;
use utoipa::ToSchema;

use super::tables::Table;
use super::{AsOf, Warehouse};
use crate::error::{ErrorKind, Result};
use crate::ledger::{SkippedCommit, Snapshot};
use crate::schema::{Column, ViewEntry};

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
    /// `a` in the cost function, as it is now.
    pub delta_cost_factor: f64,
    /// How many facts have been read to prepare views that nobody was waiting for.
    pub background_facts: u64,
    /// `embedded` or `mysql`.
    pub merge: &'static str,
}

/// A table as it is now.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableInfo {
    /// Its name here.
    pub name: String,
    /// Its contract.
    #[schema(value_type = String)]
    pub address: Address,
    /// Its columns, without the system columns.
    pub columns: Vec<Column>,
    /// Lists of columns in which each value decides the next column's, such as city and country.
    pub hierarchies: Vec<Vec<String>>,
    /// Its named views, as the template has them but with today's frequencies.
    #[schema(value_type = Vec<ViewEntry>)]
    pub views: serde_json::Value,
    /// How many facts it has.
    pub facts: u64,
    /// The block at which `head` was read.
    pub block: u64,
    /// The contract's running hash.
    #[schema(value_type = String)]
    pub head: B256,
    /// Commits that broke the ledger's rules.
    pub skipped_commits: Vec<SkippedCommit>,
}

/// A cached view's record in its table's contract.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisteredView {
    /// The cache entry's id.
    pub key: B256,
    /// Hashes the entry and its rows.
    pub digest: B256,
    /// The account that vouches for it.
    pub registrar: Address,
    /// When it was recorded, in seconds since 1970.
    pub time: u64,
    /// How many facts it covers.
    pub facts: u64,
    /// The size of its groups.
    pub bytes: u64,
    /// Its dimensions, as the JSON `{"fields": [...]}`.
    pub columns: String,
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
            delta_cost_factor: cuboids.factor(),
            background_facts: cuboids.adapter.as_ref().map_or(0, |adapter| adapter.facts_read()),
            merge: cuboids.merge.kind(),
        })
    }

    /// Describes every table that the chain still has.
    pub async fn tables(&self) -> Result<Vec<TableInfo>> {
        let tables = self.0.tables.all().await?;
        Ok(tables.iter().map(|(table, snapshot)| self.describe_at(table, snapshot)).collect())
    }

    /// Describes one table.
    pub async fn table(&self, name: &str) -> Result<TableInfo> {
        self.describe(&self.0.tables.get(name).await?).await
    }

    /// The record with this id, counted from 0, or `None` once it has been struck off. Records that
    /// are waiting for their batch are sent first.
    pub async fn registered_view(&self, table: &str, id: u64) -> Result<Option<RegisteredView>> {
        let (address, cuboids) = (self.0.tables.get(table).await?.ledger.address, &self.0.cuboids);
        cuboids.settle().await;
        cuboids.update_registry().await;
        let view =
            self.0.ledgers.registered_view(address, id).await.map_err(|error| {
                match error.kind {
                    ErrorKind::NotFound if !cuboids.has_registry() => {
                        error.within("`viewRegistry` is off")
                    }
                    _ => error,
                }
            })?;
        Ok((!view.registrar.is_zero()).then_some(RegisteredView {
            key: view.key,
            digest: view.digest,
            registrar: view.registrar,
            time: view.time,
            facts: view.position,
            bytes: view.size,
            columns: view.columns,
        }))
    }

    pub(super) async fn describe(&self, table: &Table) -> Result<TableInfo> {
        Ok(self.describe_at(table, &table.ledger.snapshot().await?))
    }

    fn describe_at(&self, table: &Table, snapshot: &Snapshot) -> TableInfo {
        let (ledger, template) = (&table.ledger, &snapshot.definition.template);
        let mut views = template.to_json()["views"].take();
        for (at, frequency) in
            self.0.cuboids.frequencies.of_views(table, snapshot).into_iter().enumerate()
        {
            views[at]["frequency"] = frequency.into();
        }
        TableInfo {
            name: table.name.clone(),
            address: ledger.address,
            columns: template.columns.clone(),
            hierarchies: template.hierarchy_names(),
            views,
            facts: snapshot.position.live(),
            block: snapshot.block,
            head: snapshot.position.head,
            skipped_commits: ledger.skipped(snapshot),
        }
    }
}

impl Table {
    pub(super) fn as_of(&self, Snapshot { position, block, .. }: &Snapshot) -> AsOf {
        AsOf {
            table: self.name.clone(),
            facts: position.live(),
            block: *block,
            head: position.head,
            skipped_commits: position.skipped,
        }
    }
}
