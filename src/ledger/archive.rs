//! The local copy of a table's verified commits.
//!
//! `content` holds their bytes as they are on chain, and `commits` a record for each. Opening
//! recomputes every hash and keeps what still holds; the rest is fetched again. So nothing here
//! needs syncing to disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use alloy::primitives::B256;
use alloy::sol_types::SolEvent;
use parking_lot::{RwLock, RwLockReadGuard};

use super::content::{Content, read_at};
use super::index::{Chunk, Index, Position, Record, SkippedCommit, Verdict};
use crate::codec::retractions::Ids;
use crate::contract::FactLedger::Committed;
use crate::contract::with_piece;
use crate::error::{Error, Result};
use crate::record_log::{Ending, RecordLog, open_or_create};
use crate::schema::Definition;

pub(super) const MAGIC: &[u8] = b"smartviews archive 1\n";

pub struct Archive {
    content: File,
    log: RecordLog,
    index: RwLock<Index>,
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
                holds.then(|| index.push(&event, record, (span.start, span.end)).ok())?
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

    /// The last position up to `until` for which `holds`, which must not turn true again.
    pub fn last_where(
        &self,
        until: &Position,
        holds: impl Fn(&Position) -> bool,
    ) -> Result<Position> {
        let index = self.index_with(until)?;
        Ok(index.position(index.positions[..until.commits].partition_point(holds)))
    }

    /// The definition in force at `position`, unless that is the first.
    pub fn later_definition(&self, position: &Position) -> Option<Arc<Definition>> {
        self.index.read().definitions.get(position.definitions.checked_sub(1)?).cloned()
    }

    /// The facts that are live at `to` and not at `from`, and those that are live at `from` only.
    pub fn difference(&self, from: &Position, to: &Position) -> Result<(Ids, Ids)> {
        if from.commits > to.commits {
            return self.difference(to, from).map(|(added, removed)| (removed, added));
        }
        drop(self.index_with(from)?);
        let index = self.index_with(to)?;
        let mut removed: Ids =
            index.retractions[from.retractions..to.retractions].iter().cloned().collect();
        let mut added = Ids::new();
        if from.facts < to.facts {
            added = removed.gaps(&(from.facts..to.facts)).collect();
            removed.remove(from.facts..to.facts);
        }
        Ok((added, removed))
    }

    /// Whether any of these facts has been retracted by the tip.
    pub fn is_any_retracted(&self, ids: &Ids) -> bool {
        let index = self.index.read();
        ids.iter().any(|run| index.retracted.overlaps(run))
    }

    /// The chunks that hold some of the facts up to `until`, each with the runs of its own rows
    /// that they are.
    pub fn chunks(&self, ids: &Ids, until: &Position) -> Result<Vec<(Chunk, Vec<Range<usize>>)>> {
        let index = self.index_with(until)?;
        let (mut chunks, mut found) =
            (&index.chunks[..until.chunks], Vec::<(Chunk, Vec<_>)>::new());
        for run in ids.iter() {
            chunks = &chunks[chunks.partition_point(|chunk| chunk.end() <= run.start)..];
            for chunk in chunks.iter().take_while(|chunk| chunk.first_fact < run.end) {
                let row =
                    |id: u64| (id.clamp(chunk.first_fact, chunk.end()) - chunk.first_fact) as usize;
                let rows = row(run.start)..row(run.end);
                match found.last_mut() {
                    Some((last, runs)) if last == chunk => runs.push(rows),
                    _ if rows.is_empty() => {}
                    _ => found.push((*chunk, vec![rows])),
                }
            }
        }
        Ok(found)
    }

    fn index_with(&self, position: &Position) -> Result<RwLockReadGuard<'_, Index>> {
        let index = self.index.read();
        if index.position(position.commits).head != position.head {
            return Err(reorganized());
        }
        Ok(index)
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
    pub fn first_definition(&self) -> Result<Vec<u8>> {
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
        self.index.write().push(event, record, (start, end))
    }

    /// Keeps the first `commits` commits.
    pub fn truncate(&self, commits: usize) -> Result<()> {
        let mut index = self.index.write();
        let kept = index.truncate(commits);
        self.log.truncate(kept.record.1)?;
        Ok(self.content.set_len(kept.content_end)?)
    }
}

pub fn reorganized() -> Error {
    Error::service("the chain reorganized during the read")
}

pub fn decode_event(data: &[u8]) -> Option<Committed> {
    Committed::decode_raw_log([Committed::SIGNATURE_HASH], data).ok()
}
