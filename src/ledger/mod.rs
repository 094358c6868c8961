//! A table on a chain.
//!
//! ```text
//! append:   input -> draft (spooled chunks) -> rules, on trial -> stage*, commit
//! amend:    snapshot -> retractions and new facts, or a definition -> commit, if none came between
//! snapshot: contract's head -> missing commits, by their hashes -> content -> rules -> archive
//! read:     archive -> chunks -> batches
//! ```
//!
//! Nothing enters the archive unless it hashes to the contract's head, and a server learns of its
//! own writes in the same way as of anyone else's.

mod amend;
mod archive;
mod clashes;
mod commits;
mod content;
mod decoded;
mod draft;
mod dry_run;
mod fetch;
mod follow;
mod index;
mod keys;
mod links;
mod publish;
mod registry;
mod rivals;
mod rules;
mod scan;
mod write;

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alloy::primitives::{Address, B256};
pub use amend::Amendment;
pub use commits::{CommitInfo, CommitKind};
pub use decoded::Decoded;
pub use dry_run::{LoadReport, MAX_LISTED_ROWS};
pub use follow::{Moment, Snapshot};
pub use index::{Position, SkippedCommit};
use parking_lot::Mutex;
pub use scan::Scan;
use tempfile::NamedTempFile;
pub use write::Written;

use self::archive::Archive;
use self::keys::KeyIndex;
use self::publish::refusal;
use crate::chain::Chain;
pub use crate::codec::retractions::{Ids, count_ids};
use crate::contract;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::blocking;
use crate::schema::{Definition, Template};

/// What all of a server's ledgers share.
pub struct Ledgers {
    pub chain: Arc<dyn Chain>,
    pub archives: PathBuf,
    /// Whether facts are read from the node each time, though they are in the archive.
    pub rereads_node: bool,
    /// Where input waits between being checked and being sent.
    pub spool: PathBuf,
    /// The most facts in one transaction, if not as many as fit.
    pub facts_per_transaction: Option<NonZeroUsize>,
    pub decoded: Decoded,
}

pub struct Ledger {
    pub address: Address,
    /// Its first head, which tells it from any other table that has had this address.
    pub origin: B256,
    /// As it was deployed. Its keys and hierarchies never change.
    pub first_definition: Arc<Definition>,
    shared: Arc<Ledgers>,
    archive: Archive,
    /// Held while the archive grows or shrinks, so that the two agree.
    keys: Mutex<KeyIndex>,
    /// The block of a commit that the archive may lack: an acknowledged write, or one lost to damage.
    acknowledged: AtomicU64,
    following: tokio::sync::Mutex<()>,
    /// Held from checking a write's keys until it has landed.
    committing: tokio::sync::Mutex<()>,
    waiting: Mutex<VecDeque<write::SmallWrite>>,
    /// By their commits' transactions, since finding the others means fetching the content again.
    staged_gas: Mutex<foldhash::HashMap<B256, u64>>,
}

/// Marks the files in the spool folder that are the server's own to delete.
pub const SPOOLED_EXTENSION: &str = "spooled";

impl Ledgers {
    /// A file that is deleted when it is dropped, or at the next start.
    pub fn spool_file(&self) -> Result<NamedTempFile> {
        Ok(NamedTempFile::with_suffix_in(format!(".{SPOOLED_EXTENSION}"), &self.spool)?)
    }

    fn chunk_rows(&self, table: &Definition) -> usize {
        let configured = self.facts_per_transaction.map_or(usize::MAX, usize::from);
        crate::codec::max_rows(&table.template.columns).min(configured)
    }

    fn folder(&self, address: Address, origin: B256) -> PathBuf {
        self.archives.join(format!("{address:#x}-{}", alloy::hex::encode(&origin[..8])))
    }

    /// What the chain has at `address`, unless that is a ledger.
    async fn other_than_ledger(&self, address: Address) -> Result<Option<&'static str>> {
        let code = self.chain.code(address).await?;
        let found = if code.is_empty() { "no contract" } else { "another contract" };
        Ok((code[..] != *contract::deployed_code()).then_some(found))
    }
}

fn gone(address: Address) -> Error {
    let cause = "the chain node was reset, or a reorg undid the deployment";
    Error::new(ErrorKind::Gone, format!("the table at {address:#x} is gone: {cause}"))
}

impl Ledger {
    pub async fn deploy(shared: &Ledgers, template: &Template) -> Result<Address> {
        let receipts = shared.chain.send(None, vec![contract::deployment(template)?]).await;
        let address = receipts.map_err(refusal)?.first().and_then(|receipt| receipt.contract);
        address.ok_or_else(|| Error::service("the chain node reported no address for the contract"))
    }

    /// The origin of the table that is at `address` now.
    pub async fn identify(shared: &Ledgers, address: Address) -> Result<B256> {
        if let Some(found) = shared.other_than_ledger(address).await? {
            return Err(Error::invalid(format!(
                "{address:#x} is not a smartviews table of a known version: the chain has {found} there"
            )));
        }
        let folder = tempfile::tempdir_in(&shared.spool)?;
        let archive = blocking(|| Archive::open(folder.path()))?;
        follow::archive_definition(&*shared.chain, address, &archive).await?;
        let origin = archive.tip().head;
        // This spares `open` the fetch, and fails harmlessly if the table has an archive already.
        std::fs::create_dir_all(&shared.archives)?;
        _ = std::fs::rename(&folder, shared.folder(address, origin));
        Ok(origin)
    }

    /// Whatever the archive lacks comes from the chain.
    pub async fn open(shared: Arc<Ledgers>, address: Address, origin: B256) -> Result<Self> {
        let folder = shared.folder(address, origin);
        let archive = blocking(|| Archive::open(&folder))?;
        if archive.tip().commits == 0 && shared.other_than_ledger(address).await?.is_none() {
            follow::archive_definition(&*shared.chain, address, &archive).await?;
        }
        if archive.position(1).head != origin {
            archive.truncate(0)?;
            return Err(gone(address));
        }
        let template = Template::from_json(&archive.first_definition()?)?;
        Ok(Self {
            address,
            origin,
            first_definition: Arc::new(Definition::new(template, 0)),
            shared,
            keys: Mutex::new(blocking(|| KeyIndex::open(&folder.join("keys")))?),
            acknowledged: AtomicU64::new(0),
            archive,
            following: tokio::sync::Mutex::default(),
            committing: tokio::sync::Mutex::default(),
            waiting: Mutex::default(),
            staged_gas: Mutex::default(),
        })
    }

    /// The definition as of the last commit that was read.
    pub fn definition(&self) -> Arc<Definition> {
        self.definition_at(&self.archive.tip())
    }

    fn definition_at(&self, position: &Position) -> Arc<Definition> {
        self.archive.later_definition(position).unwrap_or_else(|| self.first_definition.clone())
    }

    fn chain(&self) -> &dyn Chain {
        &*self.shared.chain
    }
}
