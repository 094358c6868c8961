//! The gas that each block's transaction used, which the journal's effects do not show.
//!
//! Records are all of one size, so a block's number gives its place. They are not synced, and each
//! names its transaction, so one that was lost or is another journal's only leaves the gas unknown.

use std::path::Path;

use alloy::primitives::B256;

use crate::chain::Receipt;
use crate::error::Result;
use crate::record_log::{HEADER, RecordLog};

const MAGIC: &[u8] = b"smartviews receipts 1\n";

/// A transaction's hash, and its gas.
type Record = ([u8; 32], u64);

pub struct Receipts(RecordLog);

impl Receipts {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(RecordLog::open(path, MAGIC)?))
    }

    pub fn write(&self, receipt: &Receipt) -> Result<()> {
        let record: Record = (receipt.hash.0, receipt.gas_used);
        self.0.write(offset(receipt.block), &borsh::to_vec(&record)?)?;
        Ok(())
    }

    pub fn gas_used(&self, block: u64, transaction: B256) -> Option<u64> {
        let (hash, gas): Record = borsh::from_slice(&self.0.read(offset(block)).ok()?).ok()?;
        (transaction == hash).then_some(gas)
    }
}

/// Block 0 has no transaction.
fn offset(block: u64) -> u64 {
    MAGIC.len() as u64 + (block - 1) * (HEADER + size_of::<Record>()) as u64
}
