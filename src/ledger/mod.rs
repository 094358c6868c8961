//! A table on a chain.
//!
//! ```text
//! append:   input -> draft (spooled chunks) -> rules, on trial -> stage*, commit
//! snapshot: contract's head -> missing commits, by their hashes -> content -> rules -> archive
//! read:     archive -> chunks -> batches
//! ```
//!
//! Nothing enters the archive unless it hashes to the contract's head, and a server learns of its
//! own writes in the same way as of anyone else's.

mod archive;
mod draft;
mod fetch;
mod follow;
mod keys;
mod publish;
mod rules;
mod scan;
mod write;

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alloy::primitives::Address;
pub use archive::{Chunk, SkippedCommit};
pub use follow::Snapshot;
use parking_lot::Mutex;
pub use write::Written;

use self::archive::Archive;
use self::keys::KeyIndex;
use self::publish::refusal;
use crate::chain::Chain;
use crate::contract;
use crate::error::{Error, Result};
use crate::runtime::blocking;
use crate::schema::{Column, Template};

/// What all of a server's ledgers share.
pub struct Ledgers {
    pub chain: Arc<dyn Chain>,
    pub archives: PathBuf,
    /// Where input waits between being checked and being sent.
    pub spool: PathBuf,
    /// The most facts in one transaction, if not as many as fit.
    pub facts_per_transaction: Option<NonZeroUsize>,
}

pub struct Ledger {
    pub address: Address,
    pub template: Template,
    /// The template's columns, then the system columns.
    pub columns: Vec<Column>,
    shared: Arc<Ledgers>,
    archive: Archive,
    /// Held while the archive grows or shrinks, so that the two agree.
    keys: Mutex<KeyIndex>,
    /// The highest block acknowledged or seen. Nothing is read below it.
    floor: AtomicU64,
    following: tokio::sync::Mutex<()>,
    /// Held from checking a write's keys until it has landed.
    committing: tokio::sync::Mutex<()>,
    waiting: Mutex<VecDeque<write::SmallWrite>>,
}

impl Ledger {
    pub async fn deploy(shared: &Ledgers, template: &Template) -> Result<Address> {
        let receipts = shared.chain.send(None, vec![contract::deployment(template)?]).await;
        let address = receipts.map_err(refusal)?.first().and_then(|receipt| receipt.contract);
        address.ok_or_else(|| Error::service("the chain node reported no address for the contract"))
    }

    /// Needs only the address: whatever the archive lacks comes from the chain.
    pub async fn open(shared: Arc<Ledgers>, address: Address) -> Result<Self> {
        let code = shared.chain.code(address).await?;
        if code[..] != *contract::deployed_code() {
            let found = if code.is_empty() { "no contract" } else { "another contract" };
            return Err(Error::invalid(format!(
                "{address:#x} is not a smartviews table of a known version: the chain has {found} there"
            )));
        }
        let folder = shared.archives.join(format!("{address:#x}"));
        let archive = blocking(|| Archive::open(&folder))?;
        if archive.tip().commits == 0 {
            follow::archive_definition(&*shared.chain, address, &archive).await?;
        }
        let template = Template::from_json(&archive.definition()?)?;
        Ok(Self {
            address,
            columns: template.with_system_columns(),
            template,
            shared,
            keys: Mutex::new(blocking(|| KeyIndex::open(&folder.join("keys")))?),
            floor: AtomicU64::new(archive.tip().block),
            archive,
            following: tokio::sync::Mutex::default(),
            committing: tokio::sync::Mutex::default(),
            waiting: Mutex::default(),
        })
    }

    fn chain(&self) -> &dyn Chain {
        &*self.shared.chain
    }
}
