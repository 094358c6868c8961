//! Decides whether a commit counts. Every reader decides alike, and a writer asks before it sends.

use alloy::primitives::B256;
use arrow::array::RecordBatch;
use parking_lot::MutexGuard;

use super::Ledger;
use super::archive::{Position, Verdict};
use super::content::Content;
use super::draft::Draft;
use super::fetch::Commit;
use super::keys::{Admission, Clash, KeyIndex};
use crate::error::{Error, ErrorKind, Result};
use crate::{codec, contract};

impl Ledger {
    /// Archives a verified commit, with its facts if it keeps the rules and as skipped if not.
    pub(super) fn admit(&self, commit: &Commit, content: Content<'_>) -> Result<()> {
        let (mut keys, tip) = self.current_keys()?;
        let mut admission = keys.begin(&tip)?;
        let verdict = match self.judge(commit, &content, &mut admission) {
            Ok(chunks) => Verdict::Valid(chunks),
            Err(fault) if fault.kind == ErrorKind::Invalid => {
                drop(admission);
                admission = keys.begin(&tip)?;
                Verdict::Skipped(fault.message)
            }
            Err(failure) => return Err(failure),
        };
        self.archive.append(&commit.event, commit.block, content, verdict)?;
        keys.finish(admission, commit.event.head())
    }

    /// Tries a draft's keys on the archive's tip, and returns that tip if they are free there.
    pub(super) fn rehearse(&self, draft: &mut Draft) -> Result<Result<Position, Clash>> {
        let (keys, tip) = self.current_keys()?;
        let claims = draft.claims.clone();
        let clash = self.add_commit(&mut keys.begin(&tip)?, &claims, draft.chunks()?)?;
        Ok(clash.map_or(Ok(tip), Err))
    }

    fn judge(
        &self,
        Commit { event, .. }: &Commit,
        content: &Content<'_>,
        admission: &mut Admission,
    ) -> Result<Vec<(u32, u32, u32)>> {
        match event.kind {
            contract::FACTS => {}
            contract::DEFINITION => {
                return Err(Error::invalid("it changes the table's definition"));
            }
            _ => return Err(Error::invalid("its kind is unknown")),
        }
        if admission.add_claims(&event.claims)?.is_some() {
            return Err(Error::invalid("it repeats an idempotency key"));
        }
        let (columns, key) = (&self.template.columns, self.template.primary_key());
        let every_column: Vec<_> = (0..columns.len()).collect();
        let repeated_key = || Error::invalid("it repeats a primary key");
        let (mut offset, mut chunks) = (0, Vec::new());
        while offset < content.length {
            let header = content.read(offset, codec::HEADER_BYTES)?;
            let length = codec::chunk_length(&header.as_chunks().0[0])?;
            let chunk = content.read(offset, length)?;
            let rows = codec::decode(columns, &chunk, &every_column)?;
            if !key.is_empty() && admission.add_keys(&rows.project(&key)?)?.is_some() {
                return Err(repeated_key());
            }
            chunks.push((length as u32, rows.num_rows() as u32, crc32fast::hash(&chunk)));
            offset += length as u64;
        }
        if admission.flush()?.is_some() { Err(repeated_key()) } else { Ok(chunks) }
    }

    /// Locks the key index, once it has caught up with the archive.
    fn current_keys(&self) -> Result<(MutexGuard<'_, KeyIndex>, Position)> {
        let mut keys = self.keys.lock();
        let tip = self.archive.tip();
        let mut indexed = self.archive.find(keys.head()).unwrap_or_default();
        if indexed.head != keys.head() {
            keys.rewind(&indexed)?;
        }
        while indexed.commits < tip.commits {
            let next = self.archive.position(indexed.commits + 1);
            let mut admission = keys.begin(&indexed)?;
            if next.skipped == indexed.skipped {
                let chunks = self.archive.chunks(indexed.facts..next.facts, &next)?;
                let chunks = chunks.iter().map(|chunk| self.archive.read(chunk));
                self.add_commit(&mut admission, &self.archive.event(&next)?.claims, chunks)?;
            }
            keys.finish(admission, next.head)?;
            indexed = next;
        }
        Ok((keys, tip))
    }

    /// Adds the keys of chunks that are known to decode, up to the first clash.
    fn add_commit(
        &self,
        admission: &mut Admission,
        claims: &[B256],
        chunks: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<Option<Clash>> {
        let mut clash = admission.add_claims(claims)?;
        if !self.template.primary_key().is_empty() {
            for chunk in chunks {
                if clash.is_some() {
                    break;
                }
                clash = admission.add_keys(&self.key_columns(&chunk?)?)?;
            }
        }
        if clash.is_some() { Ok(clash) } else { admission.flush() }
    }

    pub(super) fn key_columns(&self, chunk: &[u8]) -> Result<RecordBatch> {
        codec::decode(&self.template.columns, chunk, &self.template.primary_key())
    }
}
