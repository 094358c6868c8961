//! The ledger contract: its interface, its bytecode, its hashes, and Solidity for a template.

pub mod gas;
mod solidity;

use std::sync::LazyLock;

use alloy::primitives::{B256, Bytes, keccak256};
use alloy::sol_types::{SolConstructor, SolValue};
pub use generated::FactLedger;
use serde::Deserialize;
pub use solidity::solidity;

use crate::error::{Error, Result};
use crate::schema::Template;

#[allow(clippy::too_many_arguments, reason = "the macro makes functions of events' fields")]
mod generated {
    alloy::sol!("contracts/FactLedger.sol");
}

/// The kinds of commit.
pub const FACTS: u8 = 0;
pub const DEFINITION: u8 = 1;

/// With the bytecode, this stays under the 49,152 bytes of a deployment (EIP-3860).
pub const MAX_TEMPLATE_BYTES: usize = 40_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Artifact {
    abi: serde_json::Value,
    bytecode: Bytes,
    deployed_bytecode: Bytes,
}

static ARTIFACT: LazyLock<Artifact> = LazyLock::new(|| {
    let json = include_str!("../../contracts/FactLedger.json");
    serde_json::from_str(json).expect("scripts/compile-ledger.sh writes valid JSON")
});

/// The content of a commit that defines a table.
pub fn definition(template: &Template) -> Result<Vec<u8>> {
    let definition = template.to_json().to_string();
    if definition.len() > MAX_TEMPLATE_BYTES {
        return Err(Error::too_large(format!(
            "the template takes {} bytes on chain, and a deployment holds {MAX_TEMPLATE_BYTES}",
            definition.len()
        )));
    }
    Ok(definition.into_bytes())
}

/// The data of a transaction that deploys a table.
pub fn deployment(template: &Template) -> Result<Bytes> {
    let constructor = FactLedger::constructorCall { definition: definition(template)?.into() };
    Ok([&ARTIFACT.bytecode[..], &constructor.abi_encode()].concat().into())
}

/// The code of a deployed ledger, which also identifies its version.
pub fn deployed_code() -> &'static [u8] {
    &ARTIFACT.deployed_bytecode
}

pub fn abi() -> &'static serde_json::Value {
    &ARTIFACT.abi
}

/// The next value of a running hash.
pub fn extend(hash: B256, next: B256) -> B256 {
    keccak256([hash.0, next.0].as_flattened())
}

/// The hash of a commit's content once `piece` is added to it. It starts at zero.
pub fn with_piece(content: B256, piece: &[u8]) -> B256 {
    extend(content, keccak256(piece))
}

impl FactLedger::Committed {
    /// What this commit adds to the history.
    pub fn step(&self) -> B256 {
        let kind = u16::from(self.kind);
        keccak256(
            (kind, self.content, self.claims.clone(), self.writer, self.byOwner)
                .abi_encode_params(),
        )
    }

    /// The head after this commit.
    pub fn head(&self) -> B256 {
        keccak256((self.previous, self.step(), self.time).abi_encode_params())
    }
}
