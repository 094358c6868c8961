//! Loading files: for real, with progress that others can watch, or as a dry run.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::Warehouse;
use crate::contract;
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::ledger::{LoadReport, Written};
use crate::progress::{Progress, Step};
use crate::runtime::blocking;
use crate::schema::Template;

const MAX_IDEMPOTENCY_KEY_BYTES: usize = 1024;

/// A load that is under way.
#[derive(Clone, Serialize, ToSchema)]
pub struct Load {
    table: String,
    /// Its idempotency key.
    key: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = Step)]
    progress: Progress,
}

/// What deploying a template, and perhaps loading a file into it, would do.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateReport {
    /// The table's source.
    pub solidity: String,
    /// An estimate of the deployment's gas.
    pub deploy_gas: u64,
    /// What loading the file would do.
    pub report: Option<LoadReport>,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Loads(Mutex<BTreeMap<u64, Load>>);

/// Takes a load off the list, however it ends.
struct Listed<'a>(&'a Loads, u64);

impl Loads {
    fn list(&self, table: &str, key: Option<&str>, progress: Progress) -> Listed<'_> {
        let mut loads = self.0.lock();
        let number = loads.last_key_value().map_or(0, |(last, _)| last + 1);
        loads.insert(
            number,
            Load { table: table.to_owned(), key: key.map(str::to_owned), progress },
        );
        Listed(self, number)
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

impl Warehouse {
    /// Adds all of the input's facts or none, and returns once they are on the chain. A repeat with
    /// the same idempotency key and input adds nothing.
    pub async fn append(
        &self,
        table: &str,
        input: &Input,
        idempotency_key: Option<&str>,
    ) -> Result<Written> {
        if idempotency_key.is_some_and(|key| !(1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len()))
        {
            let rule = format!("an idempotency key has 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes");
            return Err(Error::invalid(rule));
        }
        let _busy = self.0.cuboids.adapter.as_ref().map(|adapter| adapter.busy());
        let table = self.0.tables.get(table).await?;
        let _listed = self.0.loads.list(&table.name, idempotency_key, input.progress.clone());
        let written = table.ledger.append(input, idempotency_key).await?;
        self.0.counters.count_write(&written);
        self.note_write();
        Ok(written)
    }

    /// Says what [`append`](Self::append) would do, and lists up to `limit` of the rows that would
    /// refuse it. Nothing is written.
    pub async fn dry_run(&self, table: &str, input: &Input, limit: usize) -> Result<LoadReport> {
        self.0.tables.get(table).await?.ledger.dry_run(input, limit).await
    }

    /// Like [`dry_run`](Self::dry_run), for a table that is not yet deployed.
    pub async fn check_template(
        &self,
        template: &Template,
        input: Option<&Input>,
        limit: usize,
    ) -> Result<TemplateReport> {
        blocking(|| {
            Ok(TemplateReport {
                solidity: contract::solidity(template)?,
                deploy_gas: contract::gas::of_deployment(template)?,
                report: input
                    .map(|input| self.0.ledgers.dry_run(template, input, limit))
                    .transpose()?,
            })
        })
    }

    pub(crate) fn loads(&self) -> Vec<Load> {
        self.0.loads.0.lock().values().cloned().collect()
    }
}
