//! What the archive knows of its commits without reading their content.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use alloy::primitives::{Address, B256};
use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::archive::MAGIC;
use super::content::read_at;
use super::count_ids;
use crate::codec::retractions::Ids;
use crate::contract::FactLedger::Committed;
use crate::contract::extend;
use crate::error::Result;
use crate::schema::{Definition, Template};

/// A table's state after some number of commits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub commits: usize,
    pub head: B256,
    pub history: B256,
    /// The block of the last of those commits, and its time in seconds.
    pub block: u64,
    pub(super) time: u64,
    /// How many facts have been added, and how many of those retracted.
    pub facts: u64,
    pub retracted: u64,
    pub skipped: usize,
    /// How often the definition has changed.
    pub definitions: usize,
    pub(super) chunks: usize,
    pub(super) retractions: usize,
    pub(super) content_end: u64,
    /// Where the last commit's record starts and ends.
    pub(super) record: (u64, u64),
}

/// Where some facts are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chunk {
    pub first_fact: u64,
    pub rows: u32,
    pub writer: Address,
    pub time: u64,
    /// How many commits come before its own.
    pub commit: usize,
    offset: u64,
    length: u32,
    pub checksum: u32,
}

/// A commit that broke the ledger's rules, and so added nothing.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SkippedCommit {
    /// The block that it is in.
    pub block: u64,
    /// The account that sent it.
    #[schema(value_type = String)]
    pub writer: Address,
    /// The rule that it broke.
    pub reason: String,
}

/// The length, rows and checksum of each chunk of facts.
pub type ChunkList = Vec<(u32, u32, u32)>;

/// Archives hold a variant's number, so new ones go last.
#[derive(BorshSerialize, BorshDeserialize)]
pub enum Verdict {
    Valid(ChunkList),
    Skipped(String),
    /// The chunks start `offset` bytes into the content, after the retractions.
    Corrects {
        retracted: Vec<Range<u64>>,
        offset: u64,
        chunks: ChunkList,
    },
    Defines {
        template: Vec<u8>,
        version: u16,
    },
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Record {
    /// The `Committed` event's data.
    pub event: Vec<u8>,
    pub block: u64,
    pub pieces: Vec<u32>,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Index {
    /// The position after each commit.
    pub positions: Vec<Position>,
    pub by_head: HashMap<B256, usize>,
    pub chunks: Vec<Chunk>,
    /// Runs of ids in the order in which they were retracted, and all of them as a set.
    pub retractions: Vec<Range<u64>>,
    pub retracted: Ids,
    /// Those after the first.
    pub definitions: Vec<Arc<Definition>>,
    pub skipped: Vec<SkippedCommit>,
    /// The first commit whose content was found damaged while running.
    pub damaged: Option<usize>,
    /// Changes whenever earlier reads may have been of bytes that are gone.
    pub generation: u64,
}

impl Position {
    /// How many facts a query sees.
    pub fn live(&self) -> u64 {
        self.facts - self.retracted
    }

    /// Facts and retractions together, which only grows. Deltas are counted in these.
    pub fn changes(&self) -> u64 {
        self.facts + self.retracted
    }
}

impl Chunk {
    /// The `_id` after its last.
    pub fn end(&self) -> u64 {
        self.first_fact + u64::from(self.rows)
    }

    /// `file` is laid out as the archive's content is.
    pub fn bytes_in(&self, file: &File) -> Result<Vec<u8>> {
        read_at(file, self.offset, self.length as usize)
    }
}

impl Index {
    pub fn tip(&self) -> Position {
        self.position(self.positions.len())
    }

    pub fn position(&self, commits: usize) -> Position {
        let empty = Position { record: (0, MAGIC.len() as u64), ..Position::default() };
        self.positions.get(commits.wrapping_sub(1)).copied().unwrap_or(empty)
    }

    pub fn push(&mut self, event: &Committed, record: Record, span: (u64, u64)) -> Result<()> {
        let before = self.tip();
        let Committed { writer, time, .. } = *event;
        let (mut facts, mut retracted, mut offset) =
            (before.facts, before.retracted, before.content_end);
        let chunks = match record.verdict {
            Verdict::Valid(chunks) => chunks,
            Verdict::Corrects { retracted: runs, offset: start, chunks } => {
                retracted += count_ids(runs.iter());
                offset += start;
                self.retracted.extend(runs.iter().cloned());
                self.retractions.extend(runs);
                chunks
            }
            Verdict::Defines { template, version } => {
                let definition = Definition::new(Template::from_json(&template)?, version);
                self.definitions.push(Arc::new(definition));
                Vec::new()
            }
            Verdict::Skipped(reason) => {
                self.skipped.push(SkippedCommit { block: record.block, writer, reason });
                Vec::new()
            }
        };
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
        let after = Position {
            commits: before.commits + 1,
            head: event.head(),
            history: extend(before.history, event.step()),
            block: record.block,
            time,
            facts,
            retracted,
            skipped: self.skipped.len(),
            definitions: self.definitions.len(),
            chunks: self.chunks.len(),
            retractions: self.retractions.len(),
            content_end: before.content_end + record.pieces.into_iter().map(u64::from).sum::<u64>(),
            record: span,
        };
        self.by_head.insert(after.head, after.commits);
        self.positions.push(after);
        Ok(())
    }

    /// Keeps the first `commits` commits, and returns the position after them.
    pub fn truncate(&mut self, commits: usize) -> Position {
        let kept = self.position(commits);
        self.positions.truncate(commits);
        self.by_head.retain(|_, after| *after <= commits);
        self.chunks.truncate(kept.chunks);
        self.retractions.drain(kept.retractions..).for_each(|run| self.retracted.remove(run));
        self.definitions.truncate(kept.definitions);
        self.skipped.truncate(kept.skipped);
        self.damaged = self.damaged.filter(|&commit| commit < commits);
        self.generation += 1;
        kept
    }
}
