//! What a table is on the chain: its contract, and its commits.

use alloy::primitives::Address;
use serde::Serialize;
use utoipa::ToSchema;

use super::Warehouse;
use crate::contract;
use crate::error::{Error, Result};
use crate::ledger::CommitInfo;

const MAX_LISTED_COMMITS: usize = 1000;

/// A page of a table's history.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Commits {
    /// How many commits the table has.
    pub total: usize,
    /// Newest first.
    pub commits: Vec<CommitInfo>,
}

/// A table's contract.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Contract {
    /// Where it is on the chain.
    #[schema(value_type = String)]
    pub address: Address,
    /// Its source, for the template as it was deployed.
    pub solidity: String,
    /// Its interface, as solc describes it.
    #[schema(value_type = Vec<Object>)]
    pub abi: serde_json::Value,
}

impl Warehouse {
    /// Up to `limit` commits: the newest, or those just before the one with the index `before`.
    pub async fn commits(
        &self,
        table: &str,
        before: Option<usize>,
        limit: usize,
    ) -> Result<Commits> {
        if limit > MAX_LISTED_COMMITS {
            return Err(Error::too_large(format!(
                "a page has at most {MAX_LISTED_COMMITS} commits"
            )));
        }
        let ledger = self.0.tables.get(table).await?.ledger;
        let snapshot = ledger.snapshot().await?;
        let total = snapshot.position.commits;
        let indexes = (0..before.unwrap_or(total).min(total)).rev().take(limit);
        Ok(Commits { total, commits: ledger.commits(&snapshot, indexes).await? })
    }

    /// The contract that holds a table.
    pub async fn contract(&self, table: &str) -> Result<Contract> {
        let ledger = self.0.tables.get(table).await?.ledger;
        Ok(Contract {
            address: ledger.address,
            // Its library writes chunks of schema version 0, which have the first columns only.
            solidity: contract::solidity(&ledger.first_definition.template)?,
            abi: contract::abi().clone(),
        })
    }
}
