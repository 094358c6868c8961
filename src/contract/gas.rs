//! Estimates gas with no chain to ask, so that a table can be priced before it exists.
//!
//! Calldata is priced as the EVM does. What the contract adds to it is in round figures, which a test
//! holds to within 5% of receipts.

use super::{deployed_code, deployment};
use crate::error::Result;
use crate::schema::Template;

const TRANSACTION: u64 = 21_000;
const CREATION: u64 = 32_000;
const CODE_BYTE: u64 = 200;
/// Logging, copying and hashing a byte.
const CONTENT_BYTE: u64 = 9;
/// A call's selector and fixed arguments, in tokens.
const ARGUMENTS: u64 = 350;
const CONSTRUCTOR: u64 = 103_000;
const COMMIT: u64 = 23_000;
const STAGE: u64 = 16_000;
/// Opening and closing an upload.
const UPLOAD: u64 = 45_000;

/// A zero byte is one token, and any other four (EIP-7623).
fn tokens(data: &[u8]) -> u64 {
    data.iter().map(|&byte| if byte == 0 { 1 } else { 4 }).sum()
}

fn transaction(tokens: u64, work: u64) -> u64 {
    TRANSACTION + (4 * tokens + work).max(10 * tokens)
}

pub fn of_deployment(template: &Template) -> Result<u64> {
    let content = super::definition(template)?.len() as u64 * CONTENT_BYTE;
    let code = deployed_code().len() as u64 * CODE_BYTE;
    Ok(transaction(tokens(&deployment(template)?), CREATION + CONSTRUCTOR + code + content))
}

/// The gas of a commit with these pieces, and how many transactions it takes.
pub fn of_commit(
    pieces: impl ExactSizeIterator<Item = Result<impl AsRef<[u8]>>>,
) -> Result<(u64, u64)> {
    let (work, mut gas, count) = match pieces.len() as u64 {
        count @ (0 | 1) => (COMMIT, 0, count),
        count => (STAGE, transaction(ARGUMENTS, COMMIT + UPLOAD), count + 1),
    };
    for piece in pieces {
        let piece = piece?;
        let content = piece.as_ref().len() as u64 * CONTENT_BYTE;
        gas += transaction(ARGUMENTS + tokens(piece.as_ref()), work + content);
    }
    Ok((gas, count))
}
