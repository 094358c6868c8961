//! Changes that are worked out from the table as it is: corrections, and new definitions. Each
//! lands directly on the state that it read, or is worked out again.

use alloy::primitives::Address;
use alloy::sol_types::SolCall;

use super::draft::Draft;
use super::keys::Clash;
use super::publish::{MAX_ATTEMPTS, outraced};
use super::{Ids, Ledger, Snapshot, Written, count_ids};
use crate::contract::FactLedger::ownerCall;
use crate::error::{Error, ErrorKind, Result};
use crate::ingest::Rows;
use crate::runtime::blocking;
use crate::schema::Template;

pub enum Amendment {
    /// Retracts facts, and adds any that take their place.
    Correction(Ids, Option<Rows>),
    Definition(Template),
}

impl Ledger {
    /// Also returns how many facts were retracted. This server's other writes to the table wait.
    pub async fn amend<F>(&self, work_out: impl Fn(Snapshot) -> F) -> Result<(Written, u64)>
    where
        F: Future<Output = Result<Amendment>>,
    {
        let mut turn = Some(self.committing.lock().await);
        for _ in 0..MAX_ATTEMPTS {
            let snapshot = self.snapshot().await?;
            let amendment = work_out(snapshot.clone()).await?;
            let Some(mut draft) = self.draft(amendment, &snapshot).await? else {
                return Ok((self.written(0, &[]).await?, 0));
            };
            let written = match self.publish(&mut draft, &mut turn).await? {
                Err(Clash::Overtaken) => continue,
                Err(clash) => self.settle(clash, &mut draft, 0).await?,
                Ok(receipts) => self.written(draft.rows, &receipts).await?,
            };
            // The contract may have changed hands since its owner was asked for.
            let landed = self.archive.position(snapshot.position.commits + 1);
            if let Some(skipped) = self.archive.skipped(&landed).get(snapshot.position.skipped) {
                return Err(forbidden(format!("the commit was skipped: {}", skipped.reason)));
            }
            return Ok((written, count_ids(draft.retracted.iter())));
        }
        Err(outraced())
    }

    /// None if there is nothing to change.
    async fn draft(&self, amendment: Amendment, snapshot: &Snapshot) -> Result<Option<Draft>> {
        let (table, account) =
            (&snapshot.definition, self.chain().info().account.unwrap_or_default());
        let mut draft = Draft::new(&self.shared.spool, table.clone(), Vec::new());
        draft.follows = Some(snapshot.position.history);
        match amendment {
            Amendment::Correction(ids, rows)
                if ids.is_empty() && rows.as_ref().is_none_or(|rows| rows.count == 0) =>
            {
                return Ok(None);
            }
            Amendment::Definition(template) if template == table.template => return Ok(None),
            Amendment::Correction(ids, rows) => {
                if let Some((id, writer)) = self.foreign_fact(&ids, account, &snapshot.position)?
                    && self.owner().await? != account
                {
                    return Err(forbidden(format!(
                        "the fact with _id {id} was written by {writer:#x}; only that account or the table's owner may correct it"
                    )));
                }
                draft.retract(ids)?;
                if let Some(rows) = rows {
                    let most = self.shared.chunk_rows(table);
                    blocking(|| rows.read(&table.template, most, &mut |facts| draft.push(&facts)))?;
                }
            }
            Amendment::Definition(template) => {
                let (next, owner) = (table.change(template)?, self.owner().await?);
                if owner != account {
                    return Err(forbidden(format!(
                        "only the table's owner, {owner:#x}, may change its definition"
                    )));
                }
                draft.define(&next.template)?;
            }
        }
        Ok(Some(draft))
    }

    async fn owner(&self) -> Result<Address> {
        let (_, output) = self.chain().call(self.address, ownerCall {}.abi_encode().into()).await?;
        ownerCall::abi_decode_returns(&output).map_err(|_| super::gone(self.address))
    }
}

fn forbidden(reason: String) -> Error {
    Error::new(ErrorKind::Forbidden, reason)
}
