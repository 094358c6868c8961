//! Brings the archive up to the contract's head.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use alloy::primitives::{Address, B256};
use chrono::{DateTime, Utc};

use super::archive::Archive;
use super::fetch::{Fetcher, Observed, Setback, patiently};
use super::index::{Position, SkippedCommit, Verdict};
use super::{Ledger, gone};
use crate::chain::Chain;
use crate::error::{Error, Result};
use crate::runtime::blocking;
use crate::schema::Definition;

/// A table as it was at one block, with all its facts in the archive.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub position: Position,
    pub block: u64,
    /// The table's present state. It is later than `position` in a snapshot of the past.
    pub present: Position,
    /// That of the present.
    pub definition: Arc<Definition>,
    pub(super) generation: u64,
}

/// A point in a chain's past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// Just after the block with this number.
    Block(u64),
    /// Just after the last block that is no later than this.
    Time(DateTime<Utc>),
}

impl Ledger {
    /// The table now. It includes every write that had landed when this was called.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        patiently(|| self.try_snapshot()).await
    }

    /// Whether a failed read of `snapshot` may have been due to a reorg or to damage, which a new
    /// snapshot mends.
    pub fn is_outdated(&self, snapshot: &Snapshot) -> bool {
        self.archive.generation() != snapshot.generation
    }

    /// The table as it was at an earlier moment than `now`.
    pub fn look_back(&self, now: Snapshot, moment: Moment) -> Result<Snapshot> {
        let (position, block) = match moment {
            Moment::Block(block) if block > now.block => {
                let rule = format!("block {block} is past the chain's latest, {}", now.block);
                return Err(Error::invalid(rule));
            }
            Moment::Block(block) => {
                (self.archive.last_where(&now.position, |at| at.block <= block)?, block)
            }
            Moment::Time(time) => {
                let is_earlier = |at: &Position| i128::from(at.time) <= time.timestamp().into();
                let position = self.archive.last_where(&now.position, is_earlier)?;
                (position, position.block)
            }
        };
        if position.commits == 0 {
            let block = self.archive.position(1).block;
            return Err(Error::invalid(format!("it did not exist yet, until block {block}")));
        }
        Ok(Snapshot { position, block, ..now })
    }

    /// The table's state at `head`, if that is the present one or an ancestor of it.
    pub fn position_of(&self, head: B256, snapshot: &Snapshot) -> Option<Position> {
        let found = self.archive.find(head).filter(|at| at.commits <= snapshot.present.commits);
        found.filter(|_| !self.is_outdated(snapshot))
    }

    pub fn skipped(&self, snapshot: &Snapshot) -> Vec<SkippedCommit> {
        self.archive.skipped(&snapshot.position)
    }

    async fn try_snapshot(&self) -> Result<Snapshot, Setback> {
        let mut fetcher = Fetcher::new(self.chain(), self.address, &self.archive);
        let floor = self.acknowledged.load(Ordering::SeqCst).max(self.archive.tip().block);
        let observed = fetcher.observe().await?;
        let mut snapshot = self.archived(observed);
        if snapshot.is_none() {
            let _turn = self.following.lock().await;
            if self.archived(observed).is_none() {
                self.catch_up(&mut fetcher, observed).await?;
            }
            snapshot = self.archived(observed);
        }
        // A node that lags looks just like a shorter branch, until that branch contradicts the archive.
        // Catching up then lowers the floor for the next try.
        if observed.block < floor {
            return Err(fetcher.inconsistent(&format!(
                "is at block {}, behind a commit in block {floor}; if it was rolled back, mine blocks",
                observed.block
            )));
        }
        snapshot.ok_or_else(|| fetcher.inconsistent("changed during the read"))
    }

    /// Another request may have archived later blocks. But if the archive has more commits by the
    /// observed block than the contract has, they were reorganized away.
    fn archived(&self, observed: Observed) -> Option<Snapshot> {
        let generation = self.archive.generation();
        let position = self.archive.find(observed.head)?;
        let next = self.archive.position(position.commits + 1);
        let stands = next.commits == 0 || next.block > observed.block;
        let (block, definition) = (observed.block, self.definition_at(&position));
        let snapshot = Snapshot { position, block, present: position, definition, generation };
        (stands && self.archive.damaged().is_none()).then_some(snapshot)
    }

    async fn catch_up(&self, fetcher: &mut Fetcher<'_>, observed: Observed) -> Result<(), Setback> {
        if let Some(commit) = self.archive.damaged() {
            tracing::warn!("the archive of {:#x} is damaged; fetching it again", self.address);
            self.acknowledged.fetch_max(self.archive.tip().block, Ordering::SeqCst);
            blocking(|| self.rewind(commit))?;
        }
        let (fork, commits) = fetcher.commits(observed).await?;
        if fork.commits == 0 {
            return Err(gone(self.address).into());
        }
        if fork.commits < self.archive.tip().commits {
            blocking(|| self.rewind(fork.commits))?;
            self.acknowledged.fetch_min(observed.block, Ordering::SeqCst);
        }
        for next in 0..commits.len() {
            let mut content = self.archive.incoming();
            fetcher.content(&commits[next..], &mut content).await?;
            blocking(|| self.admit(&commits[next], content))?;
        }
        Ok(())
    }

    fn rewind(&self, commits: usize) -> Result<()> {
        let mut keys = self.keys.lock();
        let indexed = self.archive.find(keys.head());
        if let Some(indexed) = indexed.filter(|indexed| indexed.commits > commits) {
            // The index can only forget what was added. After anything else it is built again.
            let kept = self.archive.position(commits);
            let has_only_grown = indexed.retracted == kept.retracted
                && self.first_definition.template.hierarchies.is_empty();
            keys.rewind(&if has_only_grown { kept } else { Position::default() })?;
        }
        self.archive.truncate(commits)
    }
}

/// Archives a table's first commit, by which all the others are read.
pub async fn archive_definition(
    chain: &dyn Chain,
    address: Address,
    archive: &Archive,
) -> Result<()> {
    patiently(|| async {
        let mut fetcher = Fetcher::new(chain, address, archive);
        let (_, commits) = fetcher.commits(fetcher.observe().await?).await?;
        let first = commits.get(..1).ok_or_else(|| fetcher.inconsistent("reported no head"))?;
        let mut content = archive.incoming();
        fetcher.content(first, &mut content).await?;
        Ok(archive.append(&first[0].event, first[0].block, content, Verdict::Valid(Vec::new()))?)
    })
    .await
}
