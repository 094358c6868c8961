//! The embedded chain in memory: code, storage, and where in the journal each log is.

use std::convert::Infallible;

use alloy::primitives::{Address, B256, Bytes, Keccak256, U256};
use foldhash::HashMap;
use revm::bytecode::Bytecode;
use revm::context::result::{ExecutionResult, ResultAndState};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::primitives::hardfork::SpecId;
use revm::state::AccountInfo;
use revm::{Context, DatabaseRef, ExecuteEvm, MainBuilder, MainContext};

use super::ACCOUNT;
use super::journal::{Block, Event};
use crate::chain::{LogFilter, MAX_GAS, Receipt, SendError};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct State {
    contracts: HashMap<Address, AccountInfo>,
    storage: HashMap<(Address, U256), U256>,
    /// The number and journal offset of each block with a log, by contract and event.
    logged: HashMap<(Address, B256), Vec<(u64, u64)>>,
    latest: u64,
    latest_hash: B256,
    latest_time: u64,
}

impl State {
    pub fn latest_block(&self) -> u64 {
        self.latest
    }

    pub fn code(&self, address: Address) -> Bytes {
        let code = self.contracts.get(&address).and_then(|contract| contract.code.as_ref());
        code.map(Bytecode::original_bytes).unwrap_or_default()
    }

    pub fn blocks_with_logs(&self, filter: &LogFilter) -> Vec<(u64, u64)> {
        let event =
            filter.topics.first().and_then(|&event| self.logged.get(&(filter.address, event)));
        let blocks = event.map_or(&[][..], Vec::as_slice);
        let first = blocks.partition_point(|(block, _)| block < filter.blocks.start());
        blocks[first..]
            .iter()
            .copied()
            .take_while(|(block, _)| block <= filter.blocks.end())
            .collect()
    }

    pub fn apply(&mut self, offset: u64, block: Block) {
        (self.latest, self.latest_hash, self.latest_time) =
            (self.latest + 1, block.hash.into(), block.time);
        for (address, code) in block.deployed {
            let contract = AccountInfo::default().with_code(Bytecode::new_legacy(code.into()));
            self.contracts.insert(address.into(), contract);
        }
        for (address, slot, value) in block.stored {
            let slot = (address.into(), U256::from_be_bytes(slot));
            match U256::from_be_bytes(value) {
                U256::ZERO => self.storage.remove(&slot),
                value => self.storage.insert(slot, value),
            };
        }
        for event in block.events {
            let signature = event.topics.first().copied().unwrap_or_default();
            let blocks = self.logged.entry((event.address.into(), signature.into())).or_default();
            if blocks.last() != Some(&(self.latest, offset)) {
                blocks.push((self.latest, offset));
            }
        }
    }

    pub fn call(&self, to: Address, data: Bytes) -> Result<Bytes> {
        match self.run(Some(to), data, self.latest_time)?.result {
            ExecutionResult::Success { output, .. } => Ok(output.into_data()),
            _ => Err(Error::internal(format!("a call to {to} on the embedded chain failed"))),
        }
    }

    /// Works out the next block, without applying it.
    pub fn execute(&self, to: Option<Address>, data: Bytes) -> Result<(Block, Receipt), SendError> {
        let time = chrono::Utc::now().timestamp().cast_unsigned().max(self.latest_time);
        let mut hasher = Keccak256::new();
        for part in [&self.latest_hash[..], &time.to_be_bytes(), &to.unwrap_or_default()[..], &data]
        {
            hasher.update(part);
        }
        let hash = hasher.finalize();
        let ResultAndState { result, state } = self.run(to, data, time)?;
        let (gas_used, contract) = (result.tx_gas_used(), result.created_address());
        let logs = match result {
            ExecutionResult::Success { logs, .. } => logs,
            ExecutionResult::Revert { output, .. } => return Err(SendError::Reverted(output)),
            ExecutionResult::Halt { reason, .. } => return Err(failure(reason).into()),
        };
        let mut block = Block { hash: hash.0, time, ..Block::default() };
        for (address, account) in &state {
            if let Some(code) = account.info.code.as_ref().filter(|_| account.is_created()) {
                block.deployed.push((address.into_array(), code.original_bytes().into()));
            }
            block.stored.extend(account.changed_storage_slots().map(|(slot, change)| {
                (address.into_array(), slot.to_be_bytes(), change.present_value.to_be_bytes())
            }));
        }
        block.events.extend(logs.into_iter().map(|log| Event {
            address: log.address.into_array(),
            topics: log.topics().iter().map(|topic| topic.0).collect(),
            data: log.data.data.into(),
        }));
        Ok((block, Receipt { hash, block: self.latest + 1, gas_used, contract }))
    }

    fn run(&self, to: Option<Address>, data: Bytes, time: u64) -> Result<ResultAndState> {
        let (number, timestamp) = (U256::from(self.latest + 1), U256::from(time));
        let mut evm = Context::mainnet()
            .with_ref_db(self)
            .with_cfg(CfgEnv::new_with_spec(SpecId::OSAKA))
            .with_block(BlockEnv { number, timestamp, ..BlockEnv::default() })
            .build_mainnet();
        let transaction = TxEnv {
            caller: ACCOUNT,
            kind: to.into(),
            data,
            nonce: self.latest,
            gas_limit: MAX_GAS,
            ..TxEnv::default()
        };
        evm.transact(transaction).map_err(failure)
    }
}

fn failure(cause: impl std::fmt::Debug) -> Error {
    Error::internal(format!("the embedded chain refused a transaction: {cause:?}"))
}

impl DatabaseRef for State {
    type Error = Infallible;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, Infallible> {
        if address == ACCOUNT {
            return Ok(Some(AccountInfo::default().with_nonce(self.latest)));
        }
        Ok(self.contracts.get(&address).cloned())
    }

    fn code_by_hash_ref(&self, hash: B256) -> Result<Bytecode, Infallible> {
        let contract = self.contracts.values().find(|contract| contract.code_hash == hash);
        Ok(contract.and_then(|contract| contract.code.clone()).unwrap_or_default())
    }

    fn storage_ref(&self, address: Address, slot: U256) -> Result<U256, Infallible> {
        Ok(self.storage.get(&(address, slot)).copied().unwrap_or_default())
    }

    /// Only the latest hash is kept; the ledger reads none.
    fn block_hash_ref(&self, number: u64) -> Result<B256, Infallible> {
        Ok(if number == self.latest { self.latest_hash } else { B256::ZERO })
    }
}
