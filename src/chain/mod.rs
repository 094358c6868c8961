//! The little that a ledger needs of an EVM chain, from an embedded one or over JSON-RPC.

mod embedded;
mod rpc;

use std::ops::RangeInclusive;

use alloy::primitives::{Address, B256, Bytes};
use async_trait::async_trait;
pub use embedded::EmbeddedChain;
pub use rpc::RpcChain;

use crate::error::{Error, Result};

/// The most gas in one transaction (EIP-7825).
const MAX_GAS: u64 = 1 << 24;
/// Room for a transaction's other fields and its signature.
const ENVELOPE_BYTES: usize = 300;

#[async_trait]
pub trait Chain: Send + Sync {
    fn info(&self) -> &ChainInfo;

    /// Fails if this is no longer the chain of `info`.
    async fn latest_block(&self) -> Result<u64>;

    /// Calls a contract at the latest block, and says which block that was.
    async fn call(&self, to: Address, data: Bytes) -> Result<(u64, Bytes)>;

    /// Empty where there is no contract.
    async fn code(&self, address: Address) -> Result<Bytes>;

    /// What the chain reports, which the caller has to verify.
    async fn logs(&self, filter: LogFilter) -> Result<Vec<Log>>;

    /// The gas that a log's transaction used, unless the chain no longer has its receipt.
    async fn gas_used(&self, block: u64, transaction: B256) -> Result<Option<u64>>;

    /// Sends one transaction for each of `calls`, in order, and waits until all have landed.
    /// Without `to` they deploy contracts.
    async fn send(&self, to: Option<Address>, calls: Vec<Bytes>)
    -> Result<Vec<Receipt>, SendError>;
}

pub struct ChainInfo {
    pub kind: &'static str,
    /// Tells this chain from every other, a development node's earlier runs included.
    pub identity: B256,
    /// Whether gas costs nothing real, as on a development node.
    pub is_free: bool,
    /// Who signs, if anyone can.
    pub account: Option<Address>,
    /// The most calldata that is sure to fit the chain's size and gas limits.
    pub max_call_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct LogFilter {
    pub address: Address,
    /// The event's signature, then any of its indexed values.
    pub topics: Vec<B256>,
    pub blocks: RangeInclusive<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    pub block: u64,
    /// Its place within the block.
    pub index: u64,
    pub transaction: B256,
    pub data: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub hash: B256,
    pub block: u64,
    pub gas_used: u64,
    pub contract: Option<Address>,
}

#[derive(Debug)]
pub enum SendError {
    /// The contract refused. A transaction that reverted once mined leaves no reason.
    Reverted(Bytes),
    Failed(Error),
}

impl From<Error> for SendError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[cfg(test)]
mod tests;
