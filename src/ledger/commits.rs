//! A table's history. The archive says what each commit did, and the node which transactions
//! carried it.

use alloy::primitives::{Address, B256};
use chrono::{DateTime, SecondsFormat};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::archive::reorganized;
use super::fetch::{Commit, Fetcher, decode_piece};
use super::index::SkippedCommit;
use super::{Ledger, Snapshot};
use crate::chain::Log;
use crate::contract::{DEFINITION, FACTS};
use crate::error::Result;
use crate::schema::TIMESTAMPS;

const REQUESTS_IN_FLIGHT: usize = 8;

/// One step of a table's history.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommitInfo {
    /// Its place in the history. The deployment is 0.
    pub index: usize,
    /// What it holds.
    pub kind: CommitKind,
    /// The account or contract that committed it.
    #[schema(value_type = String)]
    pub writer: Address,
    /// Its block's time, in RFC 3339.
    #[schema(format = DateTime)]
    pub time: String,
    /// The block that it is in.
    pub block: u64,
    /// The hash of the transaction that committed it, if the node still has that.
    #[schema(value_type = Option<String>)]
    pub transaction: Option<B256>,
    /// The gas of that transaction and of those that staged the content, if the node has them all.
    pub gas_used: Option<u64>,
    /// How many facts it added.
    pub facts: u64,
    /// How many facts it retracted.
    pub retracted: u64,
    /// The rule that it broke, if it counts for nothing.
    pub skipped: Option<String>,
}

/// What a commit holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CommitKind {
    /// The table's template: the first, or a changed one.
    Definition,
    /// New facts.
    Facts,
    /// Retractions, and any facts that take their place.
    Correction,
    /// A kind that the ledger's version does not have.
    Unknown,
}

impl Ledger {
    /// Describes some of the snapshot's commits, in the order of `indexes`.
    pub async fn commits(
        &self,
        snapshot: &Snapshot,
        indexes: impl Iterator<Item = usize>,
    ) -> Result<Vec<CommitInfo>> {
        let skipped = self.skipped(snapshot);
        let described = stream::iter(indexes).map(|at| self.describe(snapshot, at, &skipped));
        described.buffered(REQUESTS_IN_FLIGHT).try_collect().await
    }

    async fn describe(
        &self,
        snapshot: &Snapshot,
        index: usize,
        skipped: &[SkippedCommit],
    ) -> Result<CommitInfo> {
        let [before, after] = [index, index + 1].map(|commits| self.archive.position(commits));
        let event = self.archive.event(&after);
        if self.is_outdated(snapshot) {
            return Err(reorganized());
        }
        let commit = Commit { event: event?, block: after.block };
        let fetcher = Fetcher::new(self.chain(), self.address, &self.archive);
        let log = fetcher.log_of(&commit).await?;
        let gas_used = match &log {
            Some(log) => self.gas_used(&fetcher, &commit, log).await?,
            None => None,
        };
        let retracted = after.retracted - before.retracted;
        let seconds = after.time.min(*TIMESTAMPS.end() as u64 / 1_000_000);
        let time = DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default();
        Ok(CommitInfo {
            index,
            kind: match commit.event.kind {
                DEFINITION => CommitKind::Definition,
                FACTS if retracted > 0 => CommitKind::Correction,
                FACTS => CommitKind::Facts,
                _ => CommitKind::Unknown,
            },
            writer: commit.event.writer,
            time: time.to_rfc3339_opts(SecondsFormat::Secs, true),
            block: after.block,
            transaction: log.map(|log| log.transaction),
            gas_used,
            facts: after.facts - before.facts,
            retracted,
            skipped: skipped[before.skipped..after.skipped].first().map(|each| each.reason.clone()),
        })
    }

    /// `log` is the commit's own.
    async fn gas_used(
        &self,
        fetcher: &Fetcher<'_>,
        commit: &Commit,
        log: &Log,
    ) -> Result<Option<u64>> {
        if commit.event.upload.is_zero() {
            return self.chain().gas_used(log.block, log.transaction).await;
        }
        if let Some(&gas) = self.staged_gas.lock().get(&log.transaction) {
            return Ok(Some(gas));
        }
        let (mut transactions, mut size) = (Vec::new(), 0);
        let mut windows = fetcher.staged(commit);
        while let Some(pieces) = windows.try_next().await? {
            size +=
                pieces.iter().filter_map(decode_piece).map(|data| data.len() as u64).sum::<u64>();
            transactions.extend(pieces.iter().map(|piece| (piece.block, piece.transaction)));
        }
        transactions.push((log.block, log.transaction));
        // A contract may stage and commit in one transaction.
        transactions.dedup();
        let receipts = stream::iter(transactions)
            .map(|(block, transaction)| self.chain().gas_used(block, transaction));
        let each: Vec<_> = receipts.buffered(REQUESTS_IN_FLIGHT).try_collect().await?;
        let gas = each.into_iter().sum::<Option<u64>>().filter(|_| size == commit.event.size);
        self.staged_gas.lock().extend(gas.map(|gas| (log.transaction, gas)));
        Ok(gas)
    }
}
