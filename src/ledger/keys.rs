//! The primary and idempotency keys that a table has in use, on disk.
//!
//! Every primary key maps to a 128-bit number: an integer to itself, anything else to its hash.
//! Runs of consecutive numbers are stored as one entry, so rising keys cost next to nothing.
//! The index is derived from the archive, and is rebuilt from it whenever it is missing or damaged.

use std::io::Read;
use std::path::Path;

use alloy::primitives::B256;
use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};
use redb::{
    Database, Durability, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction,
};

use super::index::Position;
use super::links::LINKS;
use crate::error::Result;
use crate::schema::byte_values;

/// First key of a run → its last key, and its commit.
const RUNS: TableDefinition<'_, u128, (u128, u64)> = TableDefinition::new("runs 1");
/// Hashed idempotency key → the fingerprint of its content, and its commit.
const CLAIMS: TableDefinition<'_, u128, (u128, u64)> = TableDefinition::new("claims 1");
/// The head that the index is true of.
const HEAD: TableDefinition<'_, (), [u8; 32]> = TableDefinition::new("head 1");

/// Inserting in order is many times as fast, so this many runs are sorted at a time.
const MAX_WAITING_RUNS: usize = 2 << 20;
const CACHE_BYTES: usize = 128 << 20;
/// How much work a crash may leave to be done again, in entries and commits.
const MAX_UNSYNCED: u64 = 20_000;

pub struct KeyIndex {
    database: Database,
    head: B256,
    unsynced: u64,
}

/// One commit's keys on their way in. Dropping it leaves the index as it was.
pub struct Admission {
    pub(super) transaction: WriteTransaction,
    pub(super) commit: u64,
    /// How many of the commit's rows came before the batch that is being added.
    pub(super) rows: u64,
    pub(super) entries: u64,
    waiting: Vec<Run>,
    pub(super) clashes: Clashes,
}

/// Where a dry run keeps the clashes that would stop a write.
#[derive(Default)]
pub struct Clashes {
    /// How many to list. With none, the first clash stops the admission.
    pub most: Option<usize>,
    pub listed: Vec<Clash>,
    pub unlisted: u64,
}

/// Consecutive keys in consecutive rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    first: u128,
    row: u64,
    last: u128,
}

/// Why a commit cannot follow the others. `landed` is false if it is at odds with itself.
#[derive(Clone, Copy, Debug)]
pub enum Clash {
    Claim {
        index: usize,
        landed: bool,
        same_content: bool,
    },
    Key {
        row: u64,
        landed: bool,
    },
    /// The columns of a hierarchy, where a value of the first has two of the second.
    Link {
        columns: (usize, usize),
        row: u64,
        landed: bool,
    },
    /// Another commit came first, and this one was worked out without it.
    Overtaken,
}

/// The word that stands for an idempotency key on chain: half hashes the key, half its content.
pub fn claim(key: &str, content: impl Read) -> Result<B256> {
    let secret = blake3::derive_key("smartviews 1 idempotent content", key.as_bytes());
    let fingerprint = blake3::Hasher::new_keyed(&secret).update_reader(content)?.finalize();
    let key = blake3::derive_key("smartviews 1 idempotency key", key.as_bytes());
    Ok(B256::from_slice(&[&key[..16], &fingerprint.as_bytes()[..16]].concat()))
}

/// A claim's hashed key, and the fingerprint of its content.
pub fn halves(claim: &B256) -> [u128; 2] {
    [0, 1].map(|half| u128::from_be_bytes(claim.as_chunks().0[half]))
}

impl Clashes {
    /// Returns the clash if it is to stop the admission.
    pub fn report(&mut self, clash: Clash) -> Option<Clash> {
        match self.most {
            None => return Some(clash),
            Some(most) if self.listed.len() < most => self.listed.push(clash),
            Some(_) => self.unlisted += 1,
        }
        None
    }
}

impl Clash {
    pub fn row(self) -> Option<u64> {
        if let Self::Key { row, .. } | Self::Link { row, .. } = self { Some(row) } else { None }
    }

    /// Whether it is with what has landed, rather than within the commit.
    pub fn is_with_landed(self) -> bool {
        match self {
            Self::Claim { landed, .. } | Self::Key { landed, .. } | Self::Link { landed, .. } => {
                landed
            }
            Self::Overtaken => true,
        }
    }
}

impl KeyIndex {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut builder = Database::builder();
            let database = builder
                .set_cache_size(CACHE_BYTES)
                .set_check_integrity_on_open(true)
                .create(path)?;
            let head = match database.begin_read()?.open_table(HEAD) {
                Ok(table) => table.get(())?.map(|head| head.value().into()),
                Err(_) => None,
            };
            Ok(Self { database, head: head.unwrap_or_default(), unsynced: 0 })
        };
        open().or_else(|error: crate::Error| {
            tracing::warn!("rebuilding {}: {error}", path.display());
            std::fs::remove_file(path)?;
            open()
        })
    }

    pub fn head(&self) -> B256 {
        self.head
    }

    /// Starts on the commit that follows `position`.
    pub fn begin(&self, position: &Position) -> Result<Admission> {
        let transaction = self.database.begin_write()?;
        Ok(Admission {
            transaction,
            commit: position.commits as u64,
            rows: 0,
            entries: 0,
            waiting: Vec::new(),
            clashes: Clashes::default(),
        })
    }

    /// Keeps the admitted keys. `head` is the head after their commit.
    pub fn finish(&mut self, admission: Admission, head: B256) -> Result<()> {
        let Admission { mut transaction, entries, .. } = admission;
        self.unsynced += entries + 1;
        if self.unsynced < MAX_UNSYNCED {
            transaction.set_durability(Durability::None)?;
        } else {
            self.unsynced = 0;
        }
        transaction.open_table(HEAD)?.insert((), head.0)?;
        transaction.commit()?;
        self.head = head;
        Ok(())
    }

    /// Forgets the commits after `position`.
    pub fn rewind(&mut self, position: &Position) -> Result<()> {
        let admission = self.begin(position)?;
        for table in [RUNS, CLAIMS] {
            admission
                .transaction
                .open_table(table)?
                .retain(|_, (_, commit)| commit < admission.commit)?;
        }
        admission
            .transaction
            .open_table(LINKS)?
            .retain(|_, (.., commit)| commit < admission.commit)?;
        self.finish(admission, position.head)
    }
}

impl Admission {
    pub fn add_claims(&mut self, claims: &[B256]) -> Result<Option<Clash>> {
        let mut table = self.transaction.open_table(CLAIMS)?;
        for (index, claim) in claims.iter().enumerate() {
            let [key, fingerprint] = halves(claim);
            if let Some(earlier) = table.insert(key, (fingerprint, self.commit))? {
                let (content, commit) = earlier.value();
                let (landed, same_content) = (commit != self.commit, content == fingerprint);
                return Ok(Some(Clash::Claim { index, landed, same_content }));
            }
            self.entries += 1;
        }
        Ok(None)
    }

    /// `keys` has the primary key's columns. A clash may show only later, so end with `flush`.
    pub fn add_keys(&mut self, keys: &RecordBatch) -> Result<Option<Clash>> {
        for (key, row) in numbers(keys).into_iter().zip(self.rows..) {
            match self.waiting.last_mut() {
                Some(run) if run.last.checked_add(1) == Some(key) => run.last = key,
                _ => self.waiting.push(Run { first: key, row, last: key }),
            }
        }
        if self.waiting.len() < MAX_WAITING_RUNS { Ok(None) } else { self.flush() }
    }

    /// Frees the keys of facts that are retracted.
    pub fn remove_keys(&mut self, keys: &RecordBatch) -> Result<()> {
        let (mut keys, mut table) = (numbers(keys), self.transaction.open_table(RUNS)?);
        keys.sort_unstable();
        for freed in keys.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
            let (first, last) = (freed[0], freed[freed.len() - 1]);
            // From the top down, since they may span the runs of several commits.
            loop {
                let run = table.range(..=last)?.next_back().transpose()?;
                let run = run.map(|(start, entry)| (start.value(), entry.value()));
                let Some((start, (end, commit))) = run.filter(|(_, (end, _))| *end >= first) else {
                    break;
                };
                table.remove(start)?;
                if start < first {
                    table.insert(start, (first - 1, commit))?;
                }
                if last < end {
                    table.insert(last + 1, (end, commit))?;
                }
                self.entries += 1;
            }
        }
        Ok(())
    }

    /// A clash's row counts from the commit's first.
    pub fn flush(&mut self) -> Result<Option<Clash>> {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable();
        let mut table = self.transaction.open_table(RUNS)?;
        for runs in waiting.chunk_by(|a, b| a.last.checked_add(1) == Some(b.first)) {
            let (first, mut last) = (runs[0].first, Some(runs[runs.len() - 1].last));
            // From the top down, around any keys that are taken.
            while let Some(top) = last.filter(|&top| top >= first) {
                let below = table.range(..=top)?.next_back().transpose()?;
                let below = below.map(|(start, entry)| (start.value(), entry.value()));
                let Some((start, (end, commit))) = below.filter(|(_, (end, _))| *end >= first)
                else {
                    table.insert(first, (top, self.commit))?;
                    break;
                };
                for key in start.max(first)..=end.min(top) {
                    let run = runs[runs.partition_point(|run| run.last < key)];
                    let row = run.row + (key - run.first) as u64;
                    let clash = Clash::Key { row, landed: commit != self.commit };
                    if let Some(clash) = self.clashes.report(clash) {
                        return Ok(Some(clash));
                    }
                }
                if end < top {
                    table.insert(end + 1, (top, self.commit))?;
                }
                last = start.checked_sub(1);
            }
            self.entries += 1;
        }
        Ok(None)
    }
}

pub fn numbers(keys: &RecordBatch) -> Vec<u128> {
    let ordered = |key: i64| u128::from(key.abs_diff(i64::MIN));
    if let [only] = keys.columns() {
        if let Some(keys) = only.as_primitive_opt::<Int32Type>() {
            return keys.values().iter().map(|&key| ordered(key.into())).collect();
        }
        if let Some(keys) = only.as_primitive_opt::<Int64Type>() {
            return keys.values().iter().map(|&key| ordered(key)).collect();
        }
    }
    let columns: Vec<_> = keys.columns().iter().map(|array| byte_values(array)).collect();
    let mut bytes = Vec::new();
    let hashed = |row| {
        bytes.clear();
        for value in columns.iter().map(|column| column(row)) {
            bytes.extend((value.len() as u32).to_le_bytes());
            bytes.extend(value);
        }
        u128::from_le_bytes(blake3::hash(&bytes).as_bytes().as_chunks().0[0])
    };
    (0..keys.num_rows()).map(hashed).collect()
}
