//! Any EVM chain, through a JSON-RPC node.

mod node;
mod sender;

use alloy::primitives::{Address, B256, Bytes, U64, keccak256};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use self::node::Node;
use self::sender::Sender;
use super::{Chain, ChainInfo, ENVELOPE_BYTES, Log, LogFilter, MAX_GAS, Receipt, SendError};
use crate::error::{Error, ErrorKind, Result};

/// Calldata at its dearest (EIP-7976), then logging, copying and hashing it, with a margin.
const GAS_PER_BYTE: u64 = 100;
/// A commit's cost apart from its content, with a margin.
const GAS_PER_CALL: u64 = 300_000;

const DEVELOPMENT_NODES: [&str; 4] = ["anvil", "hardhat", "ganache", "testrpc"];

pub struct RpcChain {
    info: ChainInfo,
    genesis: B256,
    node: Node,
    sender: Option<Sender>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedLog {
    block_number: U64,
    log_index: U64,
    transaction_hash: B256,
    data: Bytes,
}

impl RpcChain {
    /// Without a private key, the node's first unlocked account signs, if it has one.
    pub async fn connect(
        url: &str,
        private_key: Option<&str>,
        max_transaction_bytes: usize,
    ) -> Result<Self> {
        let node = Node::connect(url).await?;
        let chain_id: U64 = node.request("eth_chainId", [(); 0]).await?;
        let (genesis, latest) = tokio::try_join!(node.header("0x0"), node.header("latest"))?;
        let sender = Sender::find(&node, chain_id.to(), private_key).await?;
        let gas = latest.gas_limit.to::<u64>().min(MAX_GAS).saturating_sub(GAS_PER_CALL);
        let client = node.try_request::<String>("web3_clientVersion", [(); 0]).await?;
        let client = client.unwrap_or_default().to_lowercase();
        let info = ChainInfo {
            kind: "rpc",
            is_free: DEVELOPMENT_NODES.iter().any(|name| client.contains(name)),
            identity: keccak256(
                [B256::left_padding_from(&chain_id.to_be_bytes::<8>()).0, genesis.hash.0].concat(),
            ),
            account: sender.as_ref().map(Sender::account),
            max_call_bytes: (max_transaction_bytes - ENVELOPE_BYTES)
                .min((gas / GAS_PER_BYTE) as usize),
        };
        Ok(Self { info, genesis: genesis.hash, node, sender })
    }
}

#[async_trait]
impl Chain for RpcChain {
    fn info(&self) -> &ChainInfo {
        &self.info
    }

    async fn latest_block(&self) -> Result<u64> {
        let (genesis, latest) =
            tokio::try_join!(self.node.header("0x0"), self.node.header("latest"))?;
        if genesis.hash != self.genesis {
            return Err(self
                .node
                .fault("was reset, or now serves another chain; restart the server"));
        }
        Ok(latest.number.to())
    }

    async fn call(&self, to: Address, data: Bytes) -> Result<(u64, Bytes)> {
        let header = self.node.header("latest").await?;
        let pinned = json!({ "blockHash": header.hash, "requireCanonical": true });
        let output =
            self.node.request("eth_call", (json!({ "to": to, "data": data }), pinned)).await?;
        Ok((header.number.to(), output))
    }

    async fn code(&self, address: Address) -> Result<Bytes> {
        self.node.request("eth_getCode", (address, "latest")).await
    }

    /// Nodes cap a request by its range or its results, each in other words, so any refusal halves it.
    async fn logs(&self, filter: LogFilter) -> Result<Vec<Log>> {
        let (mut from, last) = filter.blocks.into_inner();
        let mut span = last.saturating_sub(from);
        let mut logs = Vec::new();
        while from <= last {
            let to = last.min(from + span);
            let query = json!({
                "address": filter.address,
                "topics": filter.topics,
                "fromBlock": U64::from(from),
                "toBlock": U64::from(to),
            });
            match self.node.try_request::<Vec<ReportedLog>>("eth_getLogs", [query]).await? {
                Ok(reported) => {
                    logs.extend(reported.into_iter().map(|log| Log {
                        block: log.block_number.to(),
                        index: log.log_index.to(),
                        transaction: log.transaction_hash,
                        data: log.data,
                    }));
                    from = to + 1;
                }
                Err(_) if to > from => span = (to - from) / 2,
                Err(refusal) => return Err(self.node.refused("eth_getLogs", &refusal)),
            }
        }
        Ok(logs)
    }

    async fn gas_used(&self, _: u64, transaction: B256) -> Result<Option<u64>> {
        Ok(self.node.receipt(transaction).await?.map(|receipt| receipt.gas_used.to()))
    }

    async fn send(
        &self,
        to: Option<Address>,
        calls: Vec<Bytes>,
    ) -> Result<Vec<Receipt>, SendError> {
        let no_account = "the node has no unlocked account; set SMARTVIEWS_PRIVATE_KEY to write";
        let sender = self.sender.as_ref().ok_or(Error::new(ErrorKind::Forbidden, no_account))?;
        sender.send(&self.node, to, calls).await
    }
}
