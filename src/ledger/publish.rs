//! Gets a draft onto the chain as one commit, or not at all.

use std::sync::atomic::Ordering;
use std::time::Duration;

use alloy::primitives::{B256, Bytes};
use alloy::sol_types::{SolCall, SolInterface};
use tokio::sync::MutexGuard;

use super::Ledger;
use super::draft::Draft;
use super::keys::Clash;
use crate::chain::{Receipt, SendError};
use crate::contract::FactLedger::{FactLedgerErrors, appendCall, commitCall, stageCall};
use crate::contract::{FACTS, with_piece};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::blocking;

/// A call's selector, fixed arguments and padding.
const CALL_OVERHEAD_BYTES: usize = 256;
/// How many pieces are in flight at once. geth keeps this many for any account.
const WINDOW: usize = 16;
/// How often a commit is tried while other writers keep getting in first.
const MAX_ATTEMPTS: u64 = 40;

/// How a commit names its content.
enum Content {
    Whole(Bytes),
    Staged { id: B256, hash: B256 },
}

impl Ledger {
    /// Returns the receipts, or the key that is taken. `turn` is the commit lock, which is taken
    /// here if the caller has not, but only after staging: a long load holds no small write up.
    pub(super) async fn publish<'a>(
        &'a self,
        draft: &mut Draft,
        turn: &mut Option<MutexGuard<'a, ()>>,
    ) -> Result<Result<Vec<Receipt>, Clash>> {
        let mut expected = match self.free_history(draft, None).await? {
            Ok(history) => history,
            Err(clash) => return Ok(Err(clash)),
        };
        let mut receipts = Vec::new();
        let content = self.stage(draft, &mut receipts).await?;
        if turn.is_none() {
            *turn = Some(self.committing.lock().await);
        }
        for attempt in 0..MAX_ATTEMPTS {
            let claims = draft.claims.clone();
            let call = match content {
                Content::Whole(ref data) => {
                    appendCall { kind: FACTS, data: data.clone(), claims, expected }.abi_encode()
                }
                Content::Staged { id, hash } => {
                    commitCall { kind: FACTS, id, content: hash, claims, expected }.abi_encode()
                }
            };
            match self.chain().send(Some(self.address), vec![call.into()]).await {
                Ok(landed) => {
                    let block = landed.iter().map(|receipt| receipt.block).max();
                    self.floor.fetch_max(block.unwrap_or_default(), Ordering::SeqCst);
                    receipts.extend(landed);
                    return Ok(Ok(receipts));
                }
                Err(SendError::Reverted(reason)) if !expected.is_zero() && lost_race(&reason) => {}
                Err(error) => return Err(refusal(error)),
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..=attempt * 10))).await;
            expected = match self.free_history(draft, Some(expected)).await? {
                Ok(history) => history,
                Err(clash) => return Ok(Err(clash)),
            };
        }
        Err(Error::service("other writers kept committing first; nothing was added, so try again"))
    }

    /// The current history, if the draft's keys are free in it. Zero if it has no keys to defend.
    async fn free_history(
        &self,
        draft: &mut Draft,
        known: Option<B256>,
    ) -> Result<Result<B256, Clash>> {
        if draft.claims.is_empty() && self.template.primary_key().is_empty() {
            return Ok(Ok(B256::ZERO));
        }
        let history = self.snapshot().await?.position.history;
        if known == Some(history) { Ok(Ok(history)) } else { blocking(|| self.rehearse(draft)) }
    }

    /// Publishes the content ahead of its commit, unless it fits in the commit's own transaction.
    async fn stage(&self, draft: &mut Draft, receipts: &mut Vec<Receipt>) -> Result<Content> {
        let room = self.chain().info().max_call_bytes;
        let room = room.saturating_sub(CALL_OVERHEAD_BYTES + 32 * draft.claims.len());
        if room == 0 {
            return Err(Error::service("the chain's gas limit is too low to hold a commit"));
        }
        let mut pieces = draft.pieces(room, self.shared.facts_per_transaction.is_some())?;
        if pieces.len() <= 1 {
            return Ok(Content::Whole(pieces.next().transpose()?.unwrap_or_default()));
        }
        let (id, mut hash) = (B256::random(), B256::ZERO);
        while pieces.len() > 0 {
            let call = |piece: Result<Bytes>| {
                let data = piece?;
                hash = with_piece(hash, &data);
                Ok(stageCall { id, data }.abi_encode().into())
            };
            let calls = blocking(|| pieces.by_ref().take(WINDOW).map(call).collect::<Result<_>>())?;
            receipts.extend(self.chain().send(Some(self.address), calls).await.map_err(refusal)?);
        }
        Ok(Content::Staged { id, hash })
    }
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
