//! Appends facts. Small writes that arrive while a commit is on its way share the next one.

use std::sync::Arc;

use alloy::primitives::B256;
use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use serde::Serialize;
use tokio::sync::{MutexGuard, oneshot};
use utoipa::ToSchema;

use super::Ledger;
use super::clashes::explain;
use super::draft::Draft;
use super::keys::{Clash, claim};
use super::publish::outraced;
use crate::chain::Receipt;
use crate::error::{Error, ErrorKind, Result};
use crate::ingest::{self, Input, Rows};
use crate::runtime::blocking;
use crate::schema::Definition;

/// The largest input that waits to share a commit.
const SMALL_INPUT_BYTES: u64 = 64 << 10;
const MAX_WRITES_IN_COMMIT: usize = 128;

/// What a write did.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Written {
    /// Facts added: none if the idempotency key had been used for the same input.
    pub added: u64,
    /// Facts in the table afterwards.
    pub facts: u64,
    /// The write's share of its transactions' gas, by facts.
    pub gas_used: u64,
    /// The hashes of its transactions; the last is the commit.
    #[schema(value_type = Vec<String>)]
    pub transactions: Vec<B256>,
}

/// Where facts come from.
#[derive(Clone, Copy)]
enum Source<'a> {
    File(&'a Input),
    Statement(&'a Rows),
}

pub(super) struct SmallWrite {
    table: Arc<Definition>,
    rows: RecordBatch,
    claim: Option<B256>,
    reply: oneshot::Sender<Result<Written>>,
}

impl Ledger {
    /// Adds all of the input's facts or none, and returns once they have landed.
    pub async fn append(self: &Arc<Self>, input: &Input, key: Option<&str>) -> Result<Written> {
        let claim = key.map(|key| blocking(|| claim(key, input.raw()?))).transpose()?;
        self.append_from(Source::File(input), claim).await
    }

    /// Like `append`, for the rows of a statement.
    pub async fn insert(self: &Arc<Self>, rows: &Rows) -> Result<Written> {
        self.append_from(Source::Statement(rows), None).await
    }

    async fn append_from(
        self: &Arc<Self>,
        source: Source<'_>,
        claim: Option<B256>,
    ) -> Result<Written> {
        let table = self.definition();
        match self.append_as(table.clone(), source, claim).await {
            // The input may name a column that another server has just added.
            Err(error) if error.kind == ErrorKind::Invalid => match self.snapshot().await {
                Ok(now) if !Arc::ptr_eq(&now.definition, &table) => {
                    self.append_as(now.definition, source, claim).await
                }
                _ => Err(error),
            },
            outcome => outcome,
        }
    }

    async fn append_as(
        self: &Arc<Self>,
        table: Arc<Definition>,
        source: Source<'_>,
        claim: Option<B256>,
    ) -> Result<Written> {
        let mut draft = Draft::new(&self.shared.spool, table.clone(), claim.into_iter().collect());
        let (template, chunk_rows) = (&table.template, self.shared.chunk_rows(&table));
        let read = |emit: &mut dyn FnMut(RecordBatch) -> Result<()>| match source {
            Source::File(input) => ingest::read(template, input, chunk_rows, emit),
            Source::Statement(rows) => rows.read(template, chunk_rows, emit),
        };
        if let Source::File(input) = source {
            draft.progress = input.progress.clone();
        }
        let size = match source {
            // There is no telling how much a compressed file holds.
            Source::File(input) if input.is_compressed()? => u64::MAX,
            Source::File(input) => input.size()?,
            Source::Statement(rows) => rows.size(),
        };
        if size > SMALL_INPUT_BYTES {
            blocking(|| read(&mut |rows| draft.push(&rows)))?;
        } else {
            let mut batches = Vec::new();
            read(&mut |rows| {
                batches.push(rows);
                Ok(())
            })?;
            if let [rows] = &batches[..] {
                return self.share_commit(table.clone(), rows.clone(), claim).await;
            }
            batches.iter().try_for_each(|rows| draft.push(rows))?;
        }
        if draft.rows == 0 {
            return self.written(0, &[]).await;
        }
        match self.publish(&mut draft, &mut None).await? {
            Ok(receipts) => self.written(draft.rows, &receipts).await,
            Err(clash) => self.settle(clash, &mut draft, 0).await,
        }
    }

    /// Each write starts a task, and each task takes at least one waiting write, so none is left.
    async fn share_commit(
        self: &Arc<Self>,
        table: Arc<Definition>,
        rows: RecordBatch,
        claim: Option<B256>,
    ) -> Result<Written> {
        let (reply, outcome) = oneshot::channel();
        self.waiting.lock().push_back(SmallWrite { table, rows, claim, reply });
        let ledger = self.clone();
        tokio::spawn(async move {
            let mut turn = Some(ledger.committing.lock().await);
            let mut group = ledger.take_waiting();
            while !group.is_empty() {
                group = ledger.commit_group(group, &mut turn).await;
            }
        });
        outcome.await.map_err(|_| Error::internal("the write was interrupted"))?
    }

    fn take_waiting(&self) -> Vec<SmallWrite> {
        let mut waiting = self.waiting.lock();
        let mut rows = 0;
        let fits = |write: &&SmallWrite| {
            rows += write.rows.num_rows();
            rows <= self.shared.chunk_rows(&write.table)
                && Arc::ptr_eq(&write.table, &waiting[0].table)
        };
        let count = waiting.iter().take(MAX_WRITES_IN_COMMIT).take_while(fits).count();
        waiting.drain(..count).collect()
    }

    /// Answers each write, except those it returns: they share a key with an earlier one in the
    /// group, so their fate depends on whether that one lands.
    async fn commit_group<'a>(
        &'a self,
        mut group: Vec<SmallWrite>,
        turn: &mut Option<MutexGuard<'a, ()>>,
    ) -> Vec<SmallWrite> {
        let mut deferred = Vec::new();
        let landed = async {
            while !group.is_empty() {
                let mut draft = self.draft_of(&group)?;
                let clash = match self.publish(&mut draft, turn).await? {
                    Ok(receipts) => return self.written(draft.rows, &receipts).await.map(Some),
                    Err(clash) => clash,
                };
                let (index, first_row) = culprit(&group, clash);
                let write = group.remove(index);
                if clash.is_with_landed() || index == 0 {
                    _ = write.reply.send(self.settle(clash, &mut draft, first_row).await);
                } else {
                    deferred.push(write);
                }
            }
            Ok(None)
        };
        if let Some(whole) = landed.await.transpose() {
            for write in group {
                let added = write.rows.num_rows() as u64;
                let share = |whole: Written| Written {
                    added,
                    gas_used: whole.gas_used * added / whole.added,
                    ..whole
                };
                _ = write.reply.send(whole.clone().map(share));
            }
        }
        deferred
    }

    fn draft_of(&self, group: &[SmallWrite]) -> Result<Draft> {
        let claims = group.iter().filter_map(|write| write.claim).collect();
        let mut draft = Draft::new(&self.shared.spool, group[0].table.clone(), claims);
        let rows =
            concat_batches(group[0].rows.schema_ref(), group.iter().map(|write| &write.rows))?;
        draft.push(&rows)?;
        Ok(draft)
    }

    pub(super) async fn written(&self, added: u64, receipts: &[Receipt]) -> Result<Written> {
        let snapshot = self.snapshot().await.map_err(|error| match receipts.last() {
            Some(commit) => error.within(format!(
                "the facts landed in {}, but reading them back failed",
                commit.hash
            )),
            None => error,
        })?;
        Ok(Written {
            added,
            facts: snapshot.position.live(),
            gas_used: receipts.iter().map(|receipt| receipt.gas_used).sum(),
            transactions: receipts.iter().map(|receipt| receipt.hash).collect(),
        })
    }

    /// The outcome of a write that cannot land. Its rows start at `first_row` of the draft.
    pub(super) async fn settle(
        &self,
        clash: Clash,
        draft: &mut Draft,
        first_row: u64,
    ) -> Result<Written> {
        let conflict = |message: &str| Error::new(ErrorKind::Conflict, message);
        match clash {
            Clash::Claim { same_content: true, .. } => self.written(0, &[]).await,
            Clash::Claim { .. } => Err(conflict("the idempotency key was used for other input")),
            Clash::Overtaken => Err(outraced()),
            Clash::Key { .. } | Clash::Link { .. } => {
                let template = &draft.table.clone().template;
                let facts = draft.facts(template.ruled_columns())?;
                let (row, fault) = blocking(|| explain(template, facts, &[clash]))?.remove(0);
                Err(fault.in_row(row - first_row + 1, 0))
            }
        }
    }
}

/// Which write a clash is in, and the first of the group's rows that is that write's.
fn culprit(group: &[SmallWrite], clash: Clash) -> (usize, u64) {
    let (mut rows, mut claims) = (0, 0);
    for (position, write) in group.iter().enumerate() {
        let first_row = rows;
        rows += write.rows.num_rows() as u64;
        claims += usize::from(write.claim.is_some());
        match clash {
            Clash::Claim { index, .. } if index < claims => return (position, first_row),
            Clash::Key { row, .. } | Clash::Link { row, .. } if row < rows => {
                return (position, first_row);
            }
            _ => {}
        }
    }
    (0, 0)
}
