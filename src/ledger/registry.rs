//! The record, in a table's contract, of the views that its writers have cached.

use alloy::primitives::{Address, B256, U256};
use alloy::sol_types::SolCall;

use super::Ledgers;
use super::publish::refusal;
use crate::contract::FactLedger::{View, digestOfCall, updateViewsCall, viewCountCall, viewsCall};
use crate::error::{Error, ErrorKind, Result};

/// Storage is far dearer than calldata, so these are in bytes of calldata that cost as much gas.
const RECORD_WEIGHT: usize = 2000;
const COLUMN_BYTE_WEIGHT: usize = 8;
const STRIKE_WEIGHT: usize = 500;

impl Ledgers {
    /// Records `added`, then strikes off `struck`, in as few transactions as hold them.
    pub async fn update_views(
        &self,
        table: Address,
        added: Vec<View>,
        struck: Vec<B256>,
    ) -> Result<()> {
        let room = self.chain.info().max_call_bytes;
        let (mut added, mut struck) = (added.into_iter().peekable(), struck.into_iter());
        while added.len() + struck.len() > 0 {
            let (mut call, mut weight) =
                (updateViewsCall { added: Vec::new(), struck: Vec::new() }, 0);
            let weigh = |view: &View| RECORD_WEIGHT + COLUMN_BYTE_WEIGHT * view.columns.len();
            while let Some(mut view) =
                added.next_if(|view| weight == 0 || weight + weigh(view) <= room)
            {
                if weigh(&view) > room {
                    view.columns.clear();
                }
                weight += weigh(&view);
                call.added.push(view);
            }
            if added.len() == 0 {
                call.struck
                    .extend(struck.by_ref().take(room.saturating_sub(weight) / STRIKE_WEIGHT + 1));
            }
            self.chain.send(Some(table), vec![call.abi_encode().into()]).await.map_err(refusal)?;
        }
        Ok(())
    }

    /// Zero unless `registrar` has a view recorded under `key`.
    pub async fn registered_digest(
        &self,
        table: Address,
        registrar: Address,
        key: B256,
    ) -> Result<B256> {
        self.ask(table, digestOfCall { registrar, key }).await
    }

    /// Empty once it has been struck off.
    pub async fn registered_view(&self, table: Address, id: u64) -> Result<View> {
        let (id, count) = (U256::from(id), self.ask(table, viewCountCall {}).await?);
        if id >= count {
            let message = format!("no view has the id {id}; {count} have been recorded, from id 0");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let (key, digest, registrar, time, position, size, columns) =
            self.ask(table, viewsCall { id }).await?.into();
        Ok(View { key, digest, registrar, time, position, size, columns })
    }

    async fn ask<C: SolCall>(&self, table: Address, call: C) -> Result<C::Return> {
        let (_, output) = self.chain.call(table, call.abi_encode().into()).await?;
        let no_ledger = |_| Error::service(format!("the chain node has no table at {table:#x}"));
        C::abi_decode_returns(&output).map_err(no_ledger)
    }
}
