//! A chain in this process: revm runs the same bytecode as a node would, one transaction a block,
//! and each block is synced to a journal before anyone sees it.

mod journal;
mod receipts;
mod state;

use std::path::Path;

use alloy::primitives::{Address, B256, Bytes, address};
use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};

use self::journal::{Block, Journal};
use self::receipts::Receipts;
use self::state::State;
use super::{Chain, ChainInfo, ENVELOPE_BYTES, Log, LogFilter, Receipt, SendError};
use crate::error::Result;
use crate::runtime::blocking;

/// The one account. No key is needed, since nobody else can reach this chain.
const ACCOUNT: Address = address!("0x0000000000000000000000000000000000005a17");

pub struct EmbeddedChain {
    info: ChainInfo,
    journal: Journal,
    receipts: Receipts,
    /// Where the journal ends. Holding it is the right to add a block; reads go on meanwhile.
    journal_end: Mutex<u64>,
    state: RwLock<State>,
}

impl EmbeddedChain {
    pub fn open(folder: &Path, max_transaction_bytes: usize) -> Result<Self> {
        let mut state = State::default();
        let (journal, identity, end) =
            Journal::open(&folder.join("journal"), |offset, block| state.apply(offset, block))?;
        let info = ChainInfo {
            kind: "embedded",
            identity,
            is_free: true,
            account: Some(ACCOUNT),
            max_call_bytes: max_transaction_bytes - ENVELOPE_BYTES,
        };
        let receipts = Receipts::open(&folder.join("receipts"))?;
        Ok(Self {
            info,
            journal,
            receipts,
            journal_end: Mutex::new(end),
            state: RwLock::new(state),
        })
    }

    fn mine(&self, to: Option<Address>, data: Bytes) -> Result<Receipt, SendError> {
        let mut end = self.journal_end.lock();
        let (block, receipt) = self.state.read().execute(to, data)?;
        self.receipts.write(&receipt)?;
        let offset = *end;
        *end = self.journal.append(offset, &block)?;
        self.state.write().apply(offset, block);
        Ok(receipt)
    }
}

#[async_trait]
impl Chain for EmbeddedChain {
    fn info(&self) -> &ChainInfo {
        &self.info
    }

    async fn latest_block(&self) -> Result<u64> {
        Ok(self.state.read().latest_block())
    }

    async fn call(&self, to: Address, data: Bytes) -> Result<(u64, Bytes)> {
        let state = self.state.read();
        Ok((state.latest_block(), state.call(to, data)?))
    }

    async fn code(&self, address: Address) -> Result<Bytes> {
        Ok(self.state.read().code(address))
    }

    async fn logs(&self, filter: LogFilter) -> Result<Vec<Log>> {
        let blocks = self.state.read().blocks_with_logs(&filter);
        blocking(|| {
            let mut logs = Vec::new();
            for (block, offset) in blocks {
                let Block { hash, events, .. } = self.journal.read(offset)?;
                let events = (0..).zip(events);
                logs.extend(events.filter(|(_, event)| event.matches(&filter)).map(
                    |(index, event)| Log {
                        block,
                        index,
                        transaction: hash.into(),
                        data: event.data.into(),
                    },
                ));
            }
            Ok(logs)
        })
    }

    async fn gas_used(&self, block: u64, transaction: B256) -> Result<Option<u64>> {
        Ok(self.receipts.gas_used(block, transaction))
    }

    async fn send(
        &self,
        to: Option<Address>,
        calls: Vec<Bytes>,
    ) -> Result<Vec<Receipt>, SendError> {
        blocking(|| calls.into_iter().map(|data| self.mine(to, data)).collect())
    }
}
