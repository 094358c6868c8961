//! Gets commits from a node that is not trusted to send them all, once, or unaltered.

use std::time::Duration;

use alloy::primitives::{Address, B256, Bytes};
use alloy::sol_types::{SolCall, SolEvent};
use foldhash::HashMap;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::archive::{Archive, decode_event};
use super::content::Content;
use super::gone;
use super::index::Position;
use crate::chain::{Chain, Log, LogFilter};
use crate::contract::FactLedger::{Committed, Piece, stateCall};
use crate::contract::with_piece;
use crate::error::{Error, Result};
use crate::runtime::blocking;

/// About how much content to ask for at once.
const WINDOW_BYTES: u64 = 1 << 20;
/// The node prepares the next while one is hashed.
const WINDOWS_IN_FLIGHT: usize = 3;

/// What the contract held at one block.
#[derive(Clone, Copy)]
pub struct Observed {
    pub block: u64,
    pub head: B256,
    deployed_at: u64,
}

pub struct Commit {
    pub event: Committed,
    pub block: u64,
}

pub enum Setback {
    /// The node's replies do not add up, as when it lags or the chain moves. Asking again may help.
    Inconsistent(Error),
    Failed(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Tries again for about a second while the node is inconsistent.
pub async fn patiently<T, F>(mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T, Setback>>,
{
    let mut pauses = [20, 100, 300, 600].into_iter().map(Duration::from_millis);
    loop {
        match (attempt().await, pauses.next()) {
            (Ok(value), _) => return Ok(value),
            (Err(Setback::Inconsistent(_)), Some(pause)) => tokio::time::sleep(pause).await,
            (Err(Setback::Inconsistent(error) | Setback::Failed(error)), _) => return Err(error),
        }
    }
}

pub struct Fetcher<'a> {
    chain: &'a dyn Chain,
    address: Address,
    archive: &'a Archive,
    /// The content of one-piece commits that are still to come, by hash.
    whole: HashMap<B256, Bytes>,
}

impl<'a> Fetcher<'a> {
    pub fn new(chain: &'a dyn Chain, address: Address, archive: &'a Archive) -> Self {
        Self { chain, address, archive, whole: HashMap::default() }
    }

    pub async fn observe(&self) -> Result<Observed, Setback> {
        let (block, output) =
            self.chain.call(self.address, stateCall {}.abi_encode().into()).await?;
        let state = stateCall::abi_decode_returns(&output)
            .map_err(|_| Setback::Inconsistent(gone(self.address)))?;
        Ok(Observed { block, head: state.currentHead, deployed_at: state.deployedAt })
    }

    /// The last archived position that the observed head descends from, and the commits after it.
    ///
    /// Each commit is found by the hash that the next one names, starting from the head, so logs
    /// that are repeated, reordered or made up do no harm, and a missing one is noticed.
    pub async fn commits(&self, observed: Observed) -> Result<(Position, Vec<Commit>), Setback> {
        let archived = self.archive.tip().commits;
        let mut known = HashMap::default();
        let (mut head, mut commits) = (observed.head, Vec::new());
        // After a reorg the fork is further back, so the search widens.
        let (mut depth, mut unsearched) = (0, observed.block + 1);
        loop {
            if let Some(fork) = self.archive.find(head) {
                commits.reverse();
                return Ok((fork, commits));
            }
            if let Some(commit @ Commit { .. }) = known.remove(&head) {
                head = commit.event.previous;
                commits.push(commit);
                continue;
            }
            if unsearched <= observed.deployed_at {
                return Err(self.inconsistent("withheld or altered a commit"));
            }
            let from = self.archive.position(archived.saturating_sub(depth)).block;
            let from = from.max(observed.deployed_at);
            if from < unsearched {
                for log in self.logs(vec![Committed::SIGNATURE_HASH], from, unsearched - 1).await? {
                    let commit =
                        decode_event(&log.data).map(|event| Commit { event, block: log.block });
                    known.extend(commit.map(|commit| (commit.event.head(), commit)));
                }
                unsearched = from;
            }
            depth = depth * 4 + 1;
        }
    }

    /// Writes the content of the first of `commits`, and checks it.
    pub async fn content(
        &mut self,
        commits: &[Commit],
        content: &mut Content<'_>,
    ) -> Result<(), Setback> {
        let Commit { event, block } = &commits[0];
        if event.upload.is_zero() {
            if !self.whole.contains_key(&event.content) {
                self.prefetch(commits).await?;
            }
            if let Some(piece) = self.whole.get(&event.content) {
                content.push(piece)?;
            }
        } else {
            let mut windows = self.staged(&commits[0]);
            while let Some(logs) = windows.try_next().await? {
                let mut pieces = logs.iter().filter_map(decode_piece);
                blocking(|| pieces.try_for_each(|piece| content.push(&piece)))?;
            }
        }
        if content.hash == event.content {
            Ok(())
        } else {
            Err(self.inconsistent(&format!("withheld or altered facts committed in block {block}")))
        }
    }

    /// The logs of the pieces that were staged for a commit, in order and a few at a time.
    pub fn staged(&self, commit: &Commit) -> impl Stream<Item = Result<Vec<Log>>> + Unpin {
        let (&Committed { upload, firstBlock: first, size, .. }, last) =
            (&commit.event, commit.block);
        let span = (last.saturating_sub(first) + 1).div_ceil(size.div_ceil(WINDOW_BYTES).max(1));
        let fetch = move |from| self.pieces(upload, from, (from + span - 1).min(last));
        stream::iter((first..=last).step_by(span as usize)).map(fetch).buffered(WINDOWS_IN_FLIGHT)
    }

    /// The log of an archived commit, if the node still has it.
    pub async fn log_of(&self, Commit { event, block }: &Commit) -> Result<Option<Log>> {
        let logs = self.logs(vec![Committed::SIGNATURE_HASH], *block, *block).await?;
        let data = event.encode_data();
        Ok(logs.into_iter().find(|log| log.data == data))
    }

    async fn prefetch(&mut self, commits: &[Commit]) -> Result<()> {
        let (mut bytes, mut last) = (0_u64, commits[0].block);
        for commit in commits.iter().filter(|commit| commit.event.upload.is_zero()) {
            (bytes, last) = (bytes.saturating_add(commit.event.size), commit.block);
            if bytes >= WINDOW_BYTES {
                break;
            }
        }
        let pieces = self.pieces(B256::ZERO, commits[0].block, last).await?;
        self.whole = pieces
            .iter()
            .filter_map(decode_piece)
            .map(|piece| (with_piece(B256::ZERO, &piece), piece))
            .collect();
        Ok(())
    }

    async fn pieces(&self, upload: B256, from: u64, to: u64) -> Result<Vec<Log>> {
        let mut logs = self.logs(vec![Piece::SIGNATURE_HASH, upload], from, to).await?;
        logs.sort_by_key(|log| (log.block, log.index));
        logs.dedup();
        Ok(logs)
    }

    async fn logs(&self, topics: Vec<B256>, from: u64, to: u64) -> Result<Vec<Log>> {
        self.chain.logs(LogFilter { address: self.address, topics, blocks: from..=to }).await
    }

    pub fn inconsistent(&self, fault: &str) -> Setback {
        let message = format!("reading the table at {:#x}: the chain node {fault}", self.address);
        Setback::Inconsistent(Error::service(message))
    }
}

pub fn decode_piece(log: &Log) -> Option<Bytes> {
    Piece::abi_decode_data(&log.data).ok().map(|(data,)| data)
}
