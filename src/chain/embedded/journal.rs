//! The embedded chain on disk: its identity, then each block's effects.
//!
//! Effects are stored rather than transactions, so reopening does not depend on any EVM's version.

use std::fs::File;
use std::path::Path;

use alloy::primitives::B256;
use borsh::{BorshDeserialize, BorshSerialize};

use crate::chain::LogFilter;
use crate::error::{Error, Result};
use crate::record_log::{Ending, RecordLog};

const MAGIC: &[u8] = b"smartviews journal 1\n";

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Block {
    /// The hash of the block's one transaction.
    pub hash: [u8; 32],
    pub time: u64,
    pub deployed: Vec<([u8; 20], Vec<u8>)>,
    /// Contract, slot and new value.
    pub stored: Vec<([u8; 20], [u8; 32], [u8; 32])>,
    pub events: Vec<Event>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Event {
    pub address: [u8; 20],
    pub topics: Vec<[u8; 32]>,
    pub data: Vec<u8>,
}

impl Event {
    pub fn matches(&self, filter: &LogFilter) -> bool {
        let leading = self.topics.iter().take(filter.topics.len());
        filter.address == self.address && leading.eq(filter.topics.iter().map(|topic| &topic.0))
    }
}

pub struct Journal(RecordLog);

impl Journal {
    /// Gives each block and its offset to `apply`. Returns the chain's identity and the file's end.
    pub fn open(path: &Path, mut apply: impl FnMut(u64, Block)) -> Result<(Self, B256, u64)> {
        let log = RecordLog::open(path, MAGIC)?;
        let mut identity = None;
        let (mut end, ending) = log.replay(MAGIC, |place, record| {
            if identity.is_none() {
                identity = B256::try_from(record).ok();
                return identity.is_some();
            }
            borsh::from_slice(record).map(|block| apply(place.start, block)).is_ok()
        })?;
        let refusal = |fault: &str| Err(Error::internal(format!("{} {fault}", path.display())));
        match ending {
            Ending::Clean => {}
            Ending::Torn => {
                tracing::warn!("dropping an unfinished write at the end of {}", path.display());
                log.truncate(end)?;
            }
            Ending::Damaged => {
                return refusal(&format!("is damaged at byte {end}; restore a backup"));
            }
            Ending::Foreign => return refusal("is not a journal that this version can read"),
        }
        let identity = match identity {
            Some(identity) => identity,
            None => {
                let identity = B256::random();
                end = log.write(end, identity.as_slice())?;
                log.sync()?;
                path.parent().map(|folder| File::open(folder)?.sync_all()).transpose()?;
                identity
            }
        };
        Ok((Self(log), identity, end))
    }

    /// Writes a block durably, or leaves the journal as it was. Returns the new end.
    pub fn append(&self, end: u64, block: &Block) -> Result<u64> {
        let written = self.0.write(end, &borsh::to_vec(block)?);
        written.and_then(|new_end| self.0.sync().map(|()| new_end)).or_else(|error| {
            self.0.truncate(end)?;
            Err(Error::from(error).within("the embedded chain's journal cannot be written"))
        })
    }

    pub fn read(&self, offset: u64) -> Result<Block> {
        let block = self.0.read(offset).and_then(|record| borsh::from_slice(&record));
        block.map_err(|error| Error::from(error).within("the embedded chain's journal"))
    }
}
