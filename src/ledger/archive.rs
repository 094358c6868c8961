//! The local copy of a table's verified commits.
//!
//! `content` holds their bytes as they are on chain, and `commits` a record for each. Opening
//! recomputes every hash and keeps what still holds; the rest is fetched again. So nothing here
//! needs syncing to disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use alloy::primitives::{Address, B256};
use alloy::sol_types::SolEvent;
use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::HashMap;
use parking_lot::RwLock;
use serde::Serialize;

use super::content::{Content, read_at};
use crate::contract::FactLedger::Committed;
use crate::contract::{extend, with_piece};
use crate::error::{Error, Result};
use crate::record_log::{Ending, RecordLog, open_or_create};

const MAGIC: &[u8] = b"smartviews archive 1\n";

pub struct Archive {
    content: File,
    log: RecordLog,
    index: RwLock<Index>,
}

/// A table's state after some number of commits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub commits: usize,
    pub head: B256,
    pub history: B256,
    /// The block of the last of those commits.
    pub block: u64,
    pub facts: u64,
    pub skipped: usize,
    chunks: usize,
    pub(super) content_end: u64,
    /// Where the last commit's record starts and ends.
    record: (u64, u64),
}

/// Where some facts are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chunk {
    pub first_fact: u64,
    pub rows: u32,
    pub writer: Address,
    pub time: u64,
    /// How many commits come before its own.
    pub(super) commit: usize,
    offset: u64,
    length: u32,
    checksum: u32,
}

/// A commit that broke the ledger's rules, and so added nothing.
#[derive(Clone, Debug, Serialize)]
pub struct SkippedCommit {
    /// The block that it is in.
    pub block: u64,
    /// The account that sent it.
    pub writer: Address,
    /// The rule that it broke.
    pub reason: String,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Verdict {
    /// The length, rows and checksum of each chunk.
    Valid(Vec<(u32, u32, u32)>),
    Skipped(String),
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Record {
    /// The `Committed` event's data.
    event: Vec<u8>,
    block: u64,
    pieces: Vec<u32>,
    verdict: Verdict,
}

#[derive(Default)]
struct Index {
    /// The position after each commit.
    positions: Vec<Position>,
    by_head: HashMap<B256, usize>,
    chunks: Vec<Chunk>,
    skipped: Vec<SkippedCommit>,
    /// The first commit whose content was found damaged while running.
    damaged: Option<usize>,
    /// Changes whenever earlier reads may have been of bytes that are gone.
    generation: u64,
}

impl Chunk {
    /// `file` is laid out as the archive's content is.
    pub(super) fn bytes_in(&self, file: &File) -> Result<Vec<u8>> {
        read_at(file, self.offset, self.length as usize)
    }
}

impl Archive {
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        let content = open_or_create(&folder.join("content"))?;
        let log = RecordLog::open(&folder.join("commits"), MAGIC)?;
        let mut index = Index::default();
        let mut piece = Vec::new();
        let (_, ending) = log.replay(MAGIC, |span, record| {
            let mut restore = || {
                let record: Record = borsh::from_slice(record).ok()?;
                let event = decode_event(&record.event)?;
                let (mut offset, mut hash) = (index.tip().content_end, B256::ZERO);
                for &length in &record.pieces {
                    piece.resize(length as usize, 0);
                    content.read_exact_at(&mut piece, offset).ok()?;
                    (offset, hash) = (offset + u64::from(length), with_piece(hash, &piece));
                }
                let holds = hash == event.content && event.previous == index.tip().head;
                holds.then(|| index.push(&event, record, (span.start, span.end)))
            };
            restore().is_some()
        })?;
        if ending == Ending::Foreign {
            std::fs::remove_file(folder.join("commits"))?;
            return Self::open(folder);
        }
        let archive = Self { content, log, index: RwLock::new(index) };
        archive.truncate(archive.tip().commits)?;
        Ok(archive)
    }

    pub fn tip(&self) -> Position {
        self.index.read().tip()
    }

    /// The position after `commits` commits.
    pub fn position(&self, commits: usize) -> Position {
        self.index.read().position(commits)
    }

    /// The position with this head, if it is in the archive. The zero head is the empty position.
    pub fn find(&self, head: B256) -> Option<Position> {
        let index = self.index.read();
        let commits = if head.is_zero() { Some(&0) } else { index.by_head.get(&head) };
        commits.map(|&commits| index.position(commits))
    }

    pub fn generation(&self) -> u64 {
        self.index.read().generation
    }

    pub fn damaged(&self) -> Option<usize> {
        self.index.read().damaged
    }

    pub fn skipped(&self, until: &Position) -> Vec<SkippedCommit> {
        self.index.read().skipped.iter().take(until.skipped).cloned().collect()
    }

    /// The chunks that hold some of the facts up to `until`.
    pub fn chunks(&self, facts: Range<u64>, until: &Position) -> Result<Vec<Chunk>> {
        let index = self.index.read();
        if index.position(until.commits).head != until.head {
            return Err(Error::service("the chain reorganized during the read"));
        }
        let chunks = &index.chunks[..until.chunks];
        let before =
            chunks.partition_point(|chunk| chunk.first_fact + u64::from(chunk.rows) <= facts.start);
        Ok(chunks[before..]
            .iter()
            .copied()
            .take_while(|chunk| chunk.first_fact < facts.end)
            .collect())
    }

    /// A chunk that fails its checksum marks the archive as damaged from there on.
    pub fn read(&self, chunk: &Chunk) -> Result<Vec<u8>> {
        let bytes = chunk.bytes_in(&self.content).ok();
        bytes.filter(|bytes| crc32fast::hash(bytes) == chunk.checksum).ok_or_else(|| {
            let mut index = self.index.write();
            index.generation += 1;
            if index.chunks.contains(chunk) {
                index.damaged = Some(index.damaged.unwrap_or(usize::MAX).min(chunk.commit));
            }
            Error::internal("the local archive is damaged")
        })
    }

    /// The event of the last commit before `position`.
    pub fn event(&self, position: &Position) -> Result<Committed> {
        let record = self.log.read(position.record.0).and_then(|bytes| borsh::from_slice(&bytes));
        let event = decode_event(&record.map(|record: Record| record.event)?);
        event.ok_or_else(|| Error::internal("the local archive is damaged"))
    }

    /// The content of the first commit.
    pub fn definition(&self) -> Result<Vec<u8>> {
        read_at(&self.content, 0, self.position(1).content_end as usize)
    }

    /// Room past the end of the archive. What is written there counts only once it is appended.
    pub fn incoming(&self) -> Content<'_> {
        Content::at(&self.content, self.tip().content_end)
    }

    pub fn append(
        &self,
        event: &Committed,
        block: u64,
        content: Content<'_>,
        verdict: Verdict,
    ) -> Result<()> {
        let record = Record { event: event.encode_data(), block, pieces: content.pieces, verdict };
        let start = self.tip().record.1;
        let end = self.log.write(start, &borsh::to_vec(&record)?)?;
        self.index.write().push(event, record, (start, end));
        Ok(())
    }

    /// Keeps the first `commits` commits.
    pub fn truncate(&self, commits: usize) -> Result<()> {
        let mut index = self.index.write();
        let kept = index.position(commits);
        index.positions.truncate(commits);
        index.by_head.retain(|_, after| *after <= commits);
        index.chunks.truncate(kept.chunks);
        index.skipped.truncate(kept.skipped);
        index.damaged = index.damaged.filter(|&commit| commit < commits);
        index.generation += 1;
        self.log.truncate(kept.record.1)?;
        Ok(self.content.set_len(kept.content_end)?)
    }
}

impl Index {
    fn tip(&self) -> Position {
        self.position(self.positions.len())
    }

    fn position(&self, commits: usize) -> Position {
        let empty = Position { record: (0, MAGIC.len() as u64), ..Position::default() };
        self.positions.get(commits.wrapping_sub(1)).copied().unwrap_or(empty)
    }

    fn push(&mut self, event: &Committed, record: Record, span: (u64, u64)) {
        let before = self.tip();
        let (mut facts, mut offset) = (before.facts, before.content_end);
        let Committed { writer, time, .. } = *event;
        match record.verdict {
            Verdict::Valid(chunks) => {
                for (length, rows, checksum) in chunks {
                    let (first_fact, commit) = (facts, before.commits);
                    self.chunks.push(Chunk {
                        first_fact,
                        rows,
                        writer,
                        time,
                        commit,
                        offset,
                        length,
                        checksum,
                    });
                    (facts, offset) = (facts + u64::from(rows), offset + u64::from(length));
                }
            }
            Verdict::Skipped(reason) => {
                self.skipped.push(SkippedCommit { block: record.block, writer, reason });
            }
        }
        let after = Position {
            commits: before.commits + 1,
            head: event.head(),
            history: extend(before.history, event.step()),
            block: record.block,
            facts,
            skipped: self.skipped.len(),
            chunks: self.chunks.len(),
            content_end: before.content_end + record.pieces.into_iter().map(u64::from).sum::<u64>(),
            record: span,
        };
        self.by_head.insert(after.head, after.commits);
        self.positions.push(after);
    }
}

pub fn decode_event(data: &[u8]) -> Option<Committed> {
    Committed::decode_raw_log([Committed::SIGNATURE_HASH], data).ok()
}
