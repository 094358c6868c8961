//! Requests to a JSON-RPC node, with a time limit and errors that name the node.

use std::time::Duration;

use alloy::primitives::{Address, B256, U64, U128};
use alloy::rpc::client::{ClientBuilder, RpcClient};
use alloy::rpc::json_rpc::{ErrorPayload, RpcError, RpcRecv, RpcSend};
use reqwest::Url;
use serde::Deserialize;

use crate::error::{Error, Result, root_cause};
use crate::runtime::http_client;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Node {
    client: RpcClient,
    /// The URL without its path or login, where hosted nodes put their keys.
    origin: String,
}

/// Only the fields that every chain has.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub hash: B256,
    pub number: U64,
    pub gas_limit: U64,
    pub base_fee_per_gas: Option<U128>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedReceipt {
    pub status: U64,
    pub block_number: U64,
    pub gas_used: U64,
    pub contract_address: Option<Address>,
}

impl Node {
    pub async fn connect(url: &str) -> Result<Self> {
        let bad_url = || Error::invalid("blockchainIP: it must be an http(s):// or ws(s):// URL");
        let url = Url::parse(url).map_err(|_| bad_url())?;
        let origin = url.origin().ascii_serialization();
        let client = match url.scheme() {
            "http" | "https" => ClientBuilder::default().http_with_client(http_client(&url)?, url),
            "ws" | "wss" => {
                let connecting = ClientBuilder::default().connect(url.as_str());
                let connected = tokio::time::timeout(REQUEST_TIMEOUT, connecting).await;
                let connected = connected.map_err(|error| unreachable(&origin, &error))?;
                connected.map_err(|error| unreachable(&origin, &error))?
            }
            _ => return Err(bad_url()),
        };
        Ok(Self { client, origin })
    }

    /// The inner error is the node's refusal; the outer one means that it did not answer.
    pub async fn try_request<T: RpcRecv>(
        &self,
        method: &'static str,
        params: impl RpcSend,
    ) -> Result<Result<T, ErrorPayload>> {
        match tokio::time::timeout(REQUEST_TIMEOUT, self.client.request(method, params)).await {
            Ok(Ok(reply)) => Ok(Ok(reply)),
            Ok(Err(RpcError::ErrorResp(refusal))) => Ok(Err(refusal)),
            Ok(Err(error)) => Err(unreachable(&self.origin, &error)),
            Err(elapsed) => Err(unreachable(&self.origin, &elapsed)),
        }
    }

    pub async fn request<T: RpcRecv>(
        &self,
        method: &'static str,
        params: impl RpcSend,
    ) -> Result<T> {
        self.try_request(method, params).await?.map_err(|refusal| self.refused(method, &refusal))
    }

    pub async fn header(&self, block: &'static str) -> Result<Header> {
        let header: Option<Header> = self.request("eth_getBlockByNumber", (block, false)).await?;
        header.ok_or_else(|| self.fault(&format!("has no block {block}")))
    }

    pub async fn receipt(&self, transaction: B256) -> Result<Option<ReportedReceipt>> {
        self.request("eth_getTransactionReceipt", [transaction]).await
    }

    pub fn refused(&self, method: &str, refusal: &ErrorPayload) -> Error {
        self.fault(&format!("refused {method}: {}", refusal.message))
    }

    pub fn fault(&self, what: &str) -> Error {
        Error::service(format!("the chain node at {} {what}", self.origin))
    }
}

fn unreachable(origin: &str, error: &dyn std::error::Error) -> Error {
    Error::service(format!("the chain node at {origin} did not answer: {}", root_cause(error)))
}
