//! Prices, signs and sends transactions, and waits for them to land.

use std::time::{Duration, Instant};

use alloy::consensus::{SignableTransaction, TxEnvelope};
use alloy::eips::Encodable2718;
use alloy::primitives::{Address, B256, Bytes, U64, U128, keccak256};
use alloy::rpc::json_rpc::ErrorPayload;
use alloy::rpc::types::eth::{TransactionInput, TransactionRequest};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::node::Node;
use crate::chain::{MAX_GAS, Receipt, SendError};
use crate::error::{Error, Result};

const RECEIPT_TIMEOUT: Duration = Duration::from_secs(300);

const MAX_NONCE_CLASHES: usize = 50;

pub struct Sender {
    account: Address,
    /// Absent when the node signs.
    key: Option<PrivateKeySigner>,
    chain_id: u64,
    /// Held from reading the next nonce until the node has the transactions that use it.
    nonces: Mutex<()>,
}

impl Sender {
    pub async fn find(
        node: &Node,
        chain_id: u64,
        private_key: Option<&str>,
    ) -> Result<Option<Self>> {
        let key: Option<PrivateKeySigner> = (private_key.map(|key| key.trim().parse()).transpose())
            .map_err(|_| Error::invalid("SMARTVIEWS_PRIVATE_KEY is not a key of 64 hex digits"))?;
        let account = match &key {
            Some(key) => Some(key.address()),
            // Hosted nodes refuse this method. Reading needs no account.
            None => (node.try_request::<Vec<Address>>("eth_accounts", [(); 0]).await?.ok())
                .and_then(|accounts| accounts.first().copied()),
        };
        Ok(account.map(|account| Self { account, key, chain_id, nonces: Mutex::new(()) }))
    }

    pub fn account(&self) -> Address {
        self.account
    }

    pub async fn send(
        &self,
        node: &Node,
        to: Option<Address>,
        calls: Vec<Bytes>,
    ) -> Result<Vec<Receipt>, SendError> {
        let Some(dearest) = calls.iter().max_by_key(|data| calldata_weight(data)) else {
            return Ok(Vec::new());
        };
        let common = self.priced(node, to, dearest).await?;
        let hashes = self.submit(node, &common, &calls).await?;
        try_join_all(hashes.into_iter().map(|hash| receipt(node, hash))).await
    }

    /// Hands the node a transaction for each call, under rising nonces. Another program that uses
    /// the account may take one first, and then the rest are numbered anew.
    async fn submit(
        &self,
        node: &Node,
        common: &TransactionRequest,
        calls: &[Bytes],
    ) -> Result<Vec<B256>, SendError> {
        let _turn = self.nonces.lock().await;
        let (mut hashes, mut clashes) = (Vec::new(), 0..MAX_NONCE_CLASHES);
        while hashes.len() < calls.len() {
            let next: U64 =
                node.request("eth_getTransactionCount", (self.account, "pending")).await?;
            let prepare = |(nonce, data)| {
                let request = common.clone().nonce(nonce).input(TransactionInput::new(data));
                let key = self.key.clone();
                spawn_blocking(move || Submission::of(key.as_ref(), request))
            };
            // The next is signed while the node takes this one.
            let numbered = (next.to()..).zip(calls[hashes.len()..].to_vec());
            let mut prepared = stream::iter(numbered).map(prepare).buffered(3);
            while let Some(submission) = prepared.next().await {
                match submission.map_err(Error::from)??.send(node).await.map_err(outcome_unknown)? {
                    Ok(hash) => hashes.push(hash),
                    Err(refusal) if is_nonce_taken(&refusal) && clashes.next().is_some() => break,
                    Err(refusal) => return Err(refused(node, "a transaction", &refusal)),
                }
            }
        }
        Ok(hashes)
    }

    /// A request with fees and gas enough for `data`. The estimate also shows a revert for free.
    async fn priced(
        &self,
        node: &Node,
        to: Option<Address>,
        data: &Bytes,
    ) -> Result<TransactionRequest, SendError> {
        let mut request = TransactionRequest {
            from: Some(self.account),
            to: Some(to.into()),
            chain_id: Some(self.chain_id),
            ..TransactionRequest::default()
        };
        let trial = request.clone().input(TransactionInput::new(data.clone()));
        let (estimate, header, price) = tokio::try_join!(
            node.try_request::<U64>("eth_estimateGas", [trial]),
            node.header("latest"),
            node.request::<U128>("eth_gasPrice", [(); 0]),
        )?;
        let estimate: u64 =
            estimate.map_err(|refusal| refused(node, "eth_estimateGas", &refusal))?.to();
        let most = MAX_GAS.min(header.gas_limit.to()).max(estimate);
        // The random part makes it unlikely that two servers with one key sign the same transaction.
        let margin = estimate / 4 + fastrand::u64(..20_000);
        request.gas = Some(estimate.saturating_add(margin).min(most));
        let price: u128 = price.to();
        match header.base_fee_per_gas.map(|fee| fee.to::<u128>()) {
            Some(base_fee) => {
                let tip = price.saturating_sub(base_fee);
                request.max_priority_fee_per_gas = Some(tip);
                // Twice the base fee outlasts six full blocks.
                request.max_fee_per_gas = Some(base_fee.saturating_mul(2).saturating_add(tip));
            }
            None => request.gas_price = Some(price),
        }
        Ok(request)
    }
}

/// A transaction that is ready for the node.
enum Submission {
    /// With the request's parameters, which take a while to spell out.
    Signed(Bytes, Box<RawValue>),
    Unsigned(Box<RawValue>),
}

impl Submission {
    fn of(key: Option<&PrivateKeySigner>, request: TransactionRequest) -> Result<Self> {
        let submission = match key {
            Some(key) => {
                let signed = sign(key, request)?;
                to_raw_value(&[&signed]).map(|params| Self::Signed(signed, params))
            }
            None => to_raw_value(&[request]).map(Self::Unsigned),
        };
        submission.map_err(Error::internal)
    }

    async fn send(self, node: &Node) -> Result<Result<B256, ErrorPayload>> {
        let (signed, reply) = match self {
            Self::Signed(signed, params) => {
                (signed, node.try_request("eth_sendRawTransaction", params).await?)
            }
            Self::Unsigned(params) => return node.try_request("eth_sendTransaction", params).await,
        };
        let Err(refusal) = reply else { return Ok(reply) };
        // A transport that reconnects sends again, and is then refused because the first one worked.
        let hash = keccak256(signed);
        let known: Option<Box<RawValue>> = node.request("eth_getTransactionByHash", [hash]).await?;
        Ok(known.map(|_| hash).ok_or(refusal))
    }
}

fn is_nonce_taken(refusal: &ErrorPayload) -> bool {
    let message = refusal.message.to_lowercase();
    ["nonce too low", "replacement transaction underpriced"]
        .iter()
        .any(|words| message.contains(words))
}

fn sign(key: &PrivateKeySigner, request: TransactionRequest) -> Result<Bytes> {
    let unsigned =
        request.build_typed_tx().map_err(|_| Error::internal("a transaction lacks a field"))?;
    let signature = key.sign_hash_sync(&unsigned.signature_hash()).map_err(Error::internal)?;
    Ok(TxEnvelope::from(unsigned.into_signed(signature)).encoded_2718().into())
}

/// Grows with the gas that calldata costs: a byte that is not zero costs four times as much.
fn calldata_weight(data: &[u8]) -> usize {
    data.len() + 3 * data.iter().filter(|&&byte| byte != 0).count()
}

fn refused(node: &Node, what: &str, refusal: &ErrorPayload) -> SendError {
    refusal.as_revert_data().map_or_else(|| node.refused(what, refusal).into(), SendError::Reverted)
}

fn outcome_unknown(error: Error) -> Error {
    let advice = "it may still land, so retry a write only with an idempotency key";
    Error { message: format!("{error}; a transaction was sent and {advice}"), ..error }
}

async fn receipt(node: &Node, hash: B256) -> Result<Receipt, SendError> {
    let started = Instant::now();
    while started.elapsed() < RECEIPT_TIMEOUT {
        match node.receipt(hash).await.map_err(outcome_unknown)? {
            Some(receipt) if receipt.status.is_zero() => {
                return Err(SendError::Reverted(Bytes::new()));
            }
            Some(receipt) => {
                return Ok(Receipt {
                    hash,
                    block: receipt.block_number.to(),
                    gas_used: receipt.gas_used.to(),
                    contract: receipt.contract_address,
                });
            }
            // Quick on a node that mines at once, and gentle on one that takes its time.
            None => tokio::time::sleep((started.elapsed() / 4).min(Duration::from_secs(1))).await,
        }
    }
    Err(outcome_unknown(node.fault(&format!("has not mined {hash} in 5 minutes"))).into())
}
