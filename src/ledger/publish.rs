//! Gets a draft onto the chain as one commit, or not at all.

use std::sync::atomic::Ordering;
use std::time::Duration;

use alloy::primitives::{B256, Bytes};
use alloy::sol_types::{SolCall, SolInterface};
use tokio::sync::MutexGuard;
use tokio::task::spawn_blocking;

use super::draft::Draft;
use super::index::Position;
use super::keys::Clash;
use super::{Ledger, Ledgers};
use crate::chain::{Receipt, SendError};
use crate::contract::FactLedger::{FactLedgerErrors, appendCall, commitCall, stageCall};
use crate::contract::with_piece;
use crate::error::{Error, ErrorKind, Result};
use crate::progress::Stage;
use crate::runtime::blocking;

/// A call's selector, fixed arguments and padding.
const CALL_OVERHEAD_BYTES: usize = 256;
/// How many pieces are in flight at once. geth keeps this many for any account.
const WINDOW: usize = 16;
/// A node that nobody else uses has room for more, and each window costs an estimate and a wait.
const DEVELOPMENT_WINDOW: usize = 128;
/// How often a commit is tried while other writers keep getting in first.
pub(super) const MAX_ATTEMPTS: u64 = 40;

/// How a commit names its content.
enum Body {
    Whole(Bytes),
    Staged { id: B256, hash: B256 },
}

impl Ledger {
    /// Returns the receipts, or why it cannot land. `turn` is the commit lock, which is taken
    /// here if the caller has not, but only after staging: a long load holds no small write up.
    pub(super) async fn publish<'a>(
        &'a self,
        draft: &mut Draft,
        turn: &mut Option<MutexGuard<'a, ()>>,
    ) -> Result<Result<Vec<Receipt>, Clash>> {
        let is_conditional = !draft.claims.is_empty()
            || draft.follows.is_some()
            || draft.table.version > 0
            || !draft.table.template.ruled_columns().is_empty();
        // Where the draft is known to keep the rules. If it stays empty, any history will do.
        let mut checked = Position::default();
        if is_conditional {
            self.snapshot().await?;
            match blocking(|| self.rehearse(draft))? {
                Ok(position) => checked = position,
                Err(clash) => return Ok(Err(clash)),
            }
        }
        let mut filter = None;
        let mut receipts = Vec::new();
        let content = self.stage(draft, &mut receipts).await?;
        draft.progress.set(Stage::Committing, 0, 1);
        if turn.is_none() {
            *turn = Some(self.committing.lock().await);
        }
        for attempt in 0..MAX_ATTEMPTS {
            let (kind, claims, expected) = (draft.kind, draft.claims.clone(), checked.history);
            let call = match content {
                Body::Whole(ref data) => {
                    appendCall { kind, data: data.clone(), claims, expected }.abi_encode()
                }
                Body::Staged { id, hash } => {
                    commitCall { kind, id, content: hash, claims, expected }.abi_encode()
                }
            };
            match self.chain().send(Some(self.address), vec![call.into()]).await {
                Ok(landed) => {
                    let block = landed.iter().map(|receipt| receipt.block).max();
                    self.acknowledged.fetch_max(block.unwrap_or_default(), Ordering::SeqCst);
                    receipts.extend(landed);
                    return Ok(Ok(receipts));
                }
                Err(SendError::Reverted(reason)) if is_conditional && lost_race(&reason) => {}
                Err(error) => return Err(refusal(error)),
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..=attempt * 10))).await;
            if draft.follows.is_some() {
                return Ok(Err(Clash::Overtaken));
            }
            let filter = match &mut filter {
                Some(filter) => filter,
                none => none.insert(blocking(|| self.key_filter(draft))?),
            };
            let now = self.snapshot().await?.position;
            checked = match blocking(|| self.is_undisputed(filter, &checked, &now))? {
                true => now,
                false => match blocking(|| self.rehearse(draft))? {
                    Ok(position) => position,
                    Err(clash) => return Ok(Err(clash)),
                },
            };
        }
        Err(outraced())
    }

    /// Publishes the content ahead of its commit, unless it fits in the commit's own transaction.
    async fn stage(&self, draft: &mut Draft, receipts: &mut Vec<Receipt>) -> Result<Body> {
        let progress = draft.progress.clone();
        let mut pieces = self.shared.pieces(draft)?;
        if pieces.len() <= 1 {
            return Ok(Body::Whole(pieces.next().transpose()?.unwrap_or_default()));
        }
        let (id, mut hash) = (B256::random(), B256::ZERO);
        let size = if self.chain().info().is_free { DEVELOPMENT_WINDOW } else { WINDOW };
        let total = pieces.len() as u64;
        while pieces.len() > 0 {
            progress.set(Stage::Sending, total - pieces.len() as u64, total);
            let window: Vec<_> = blocking(|| pieces.by_ref().take(size).collect::<Result<_>>())?;
            let calls = window
                .iter()
                .map(|data| stageCall { id, data: data.clone() }.abi_encode().into())
                .collect();
            let hashing = spawn_blocking(move || {
                window.iter().fold(hash, |hash, data| with_piece(hash, data))
            });
            receipts.extend(self.chain().send(Some(self.address), calls).await.map_err(refusal)?);
            hash = hashing.await?;
        }
        Ok(Body::Staged { id, hash })
    }
}

impl Ledgers {
    /// A draft's content, cut to fit this chain's transactions.
    pub(super) fn pieces<'a>(
        &self,
        draft: &'a mut Draft,
    ) -> Result<impl ExactSizeIterator<Item = Result<Bytes>> + use<'a>> {
        let room = self.chain.info().max_call_bytes;
        let room = room.saturating_sub(CALL_OVERHEAD_BYTES + 32 * draft.claims.len());
        if room == 0 {
            return Err(Error::service("the chain's gas limit is too low to hold a commit"));
        }
        draft.pieces(room, self.facts_per_transaction.is_some())
    }
}

pub(super) fn outraced() -> Error {
    Error::service("other writers kept committing first; nothing was added, so try again")
}

/// A commit that reverted only once mined gives no reason; if it was another, the retry shows it.
fn lost_race(reason: &[u8]) -> bool {
    reason.is_empty()
        || matches!(FactLedgerErrors::abi_decode(reason), Ok(FactLedgerErrors::HistoryMoved(_)))
}

pub(super) fn refusal(error: SendError) -> Error {
    match error {
        SendError::Failed(error) => error,
        SendError::Reverted(reason) => match FactLedgerErrors::abi_decode(&reason) {
            Ok(FactLedgerErrors::NotWriter(refused)) => Error::new(
                ErrorKind::Forbidden,
                format!(
                    "{:#x} is not a writer of this table; its owner can add it",
                    refused.caller
                ),
            ),
            _ => Error::service(format!(
                "the chain reverted a transaction ({reason}); nothing was added"
            )),
        },
    }
}
