//! Decides whether a commit counts. Every reader decides alike, and a writer asks before it sends.

use alloy::primitives::Address;
use arrow::array::RecordBatch;
use parking_lot::MutexGuard;

use super::Ledger;
use super::content::Content;
use super::draft::Draft;
use super::fetch::Commit;
use super::index::{Position, Verdict};
use super::keys::{Admission, Clash, KeyIndex};
use super::scan::rows_of;
use crate::codec::retractions::{self, Ids};
use crate::contract::FactLedger::Committed;
use crate::error::{Error, ErrorKind, Result};
use crate::schema::Template;
use crate::{codec, contract};

impl Ledger {
    /// Archives a verified commit, with its effect if it keeps the rules and as skipped if not.
    pub(super) fn admit(&self, commit: &Commit, content: Content<'_>) -> Result<()> {
        let (mut keys, tip) = self.current_keys()?;
        let mut admission = keys.begin(&tip)?;
        let verdict = match commit.event.kind {
            contract::FACTS => self.judge_facts(&commit.event, &content, &tip, &mut admission),
            contract::DEFINITION => self.judge_definition(&commit.event, &content),
            _ => Err(Error::invalid("its kind is unknown")),
        };
        let verdict = match verdict {
            Err(fault) if fault.kind == ErrorKind::Invalid => {
                drop(admission);
                admission = keys.begin(&tip)?;
                Verdict::Skipped(fault.message)
            }
            verdict => verdict?,
        };
        self.archive.append(&commit.event, commit.block, content, verdict)?;
        keys.finish(admission, commit.event.head())
    }

    /// Tries a draft on the archive's tip, and returns that tip if the draft would count there.
    pub(super) fn rehearse(&self, draft: &mut Draft) -> Result<Result<Position, Clash>> {
        let (keys, tip) = self.current_keys()?;
        if draft.follows.is_some_and(|history| history != tip.history)
            || draft.table.version > self.definition_at(&tip).version
        {
            return Ok(Err(Clash::Overtaken));
        }
        let mut admission = keys.begin(&tip)?;
        let mut clash = admission.add_claims(&draft.claims)?;
        self.index_archived(&mut admission, &draft.retracted, &tip, true)?;
        for facts in draft.facts(self.first_definition.template.ruled_columns())? {
            if clash.is_some() {
                break;
            }
            clash = admission.index(&self.first_definition.template, &facts?, false)?;
        }
        let clash = if clash.is_some() { clash } else { admission.flush()? };
        Ok(clash.map_or(Ok(tip), Err))
    }

    /// A fact of `ids` that `account` did not write, and the account that did.
    pub(super) fn foreign_fact(
        &self,
        ids: &Ids,
        account: Address,
        at: &Position,
    ) -> Result<Option<(u64, Address)>> {
        let mut chunks = self.archive.chunks(ids, at)?.into_iter();
        let foreign = chunks.find(|(chunk, _)| chunk.writer != account);
        Ok(foreign.map(|(chunk, runs)| (chunk.first_fact + runs[0].start as u64, chunk.writer)))
    }

    fn judge_definition(&self, event: &Committed, content: &Content<'_>) -> Result<Verdict> {
        if !event.byOwner {
            return Err(Error::invalid(
                "it changes the table's definition, which only the owner may",
            ));
        }
        if !event.claims.is_empty() || content.length > contract::MAX_TEMPLATE_BYTES as u64 {
            return Err(Error::invalid("its definition is too long, or has idempotency keys"));
        }
        let template = content.read(0, content.length as usize)?;
        let next = Template::from_json(&template).map_err(|error| Error::invalid(error.message))?;
        Ok(Verdict::Defines { version: self.definition().change(next)?.version, template })
    }

    fn judge_facts(
        &self,
        event: &Committed,
        content: &Content<'_>,
        tip: &Position,
        admission: &mut Admission,
    ) -> Result<Verdict> {
        let refuse = |clash| match clash {
            None => Ok(()),
            Some(Clash::Key { .. }) => Err(Error::invalid("it repeats a primary key")),
            Some(Clash::Link { .. }) => Err(Error::invalid("it breaks a hierarchy")),
            Some(_) => Err(Error::invalid("it repeats an idempotency key")),
        };
        refuse(admission.add_claims(&event.claims)?)?;
        let mut end = 0;
        let mut chunks =
            std::iter::from_fn(|| (end < content.length).then(|| content.chunk(&mut end)))
                .peekable();

        let (mut retracted, mut offset) = (Ids::new(), 0);
        let is_retractions =
            |chunk: &Result<Vec<u8>>| chunk.as_deref().is_ok_and(retractions::is_retractions);
        while let Some(chunk) = chunks.next_if(is_retractions).transpose()? {
            retractions::decode(&chunk, tip.facts, &mut retracted)?;
            offset += chunk.len() as u64;
        }
        if self.archive.is_any_retracted(&retracted) {
            return Err(Error::invalid("it retracts a fact a second time"));
        }
        if !event.byOwner && self.foreign_fact(&retracted, event.writer, tip)?.is_some() {
            return Err(Error::invalid(
                "it retracts another writer's fact, which only the owner may",
            ));
        }
        self.index_archived(admission, &retracted, tip, true)?;

        let (table, mut listed) = (self.definition_at(tip), Vec::new());
        let (every_column, ruled) =
            (Vec::from_iter(0..table.template.columns.len()), table.template.ruled_columns());
        for chunk in chunks {
            let chunk = chunk?;
            let facts = codec::decode(&table, &chunk, &every_column)?;
            refuse(admission.index(&table.template, &facts.project(&ruled)?, false)?)?;
            listed.push((chunk.len() as u32, facts.num_rows() as u32, crc32fast::hash(&chunk)));
        }
        refuse(admission.flush()?)?;
        Ok(match offset {
            0 => Verdict::Valid(listed),
            _ => Verdict::Corrects {
                retracted: retracted.into_iter().collect(),
                offset,
                chunks: listed,
            },
        })
    }

    /// Locks the key index, once it has caught up with the archive.
    pub(super) fn current_keys(&self) -> Result<(MutexGuard<'_, KeyIndex>, Position)> {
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
                let (added, removed) = self.archive.difference(&indexed, &next)?;
                admission.add_claims(&self.archive.event(&next)?.claims)?;
                self.index_archived(&mut admission, &removed, &next, true)?;
                self.index_archived(&mut admission, &added, &next, false)?;
                admission.flush()?;
            }
            keys.finish(admission, next.head)?;
            indexed = next;
        }
        Ok((keys, tip))
    }

    /// Adds facts that are known to keep the rules to the index, or takes them out.
    fn index_archived(
        &self,
        admission: &mut Admission,
        ids: &Ids,
        at: &Position,
        is_retracted: bool,
    ) -> Result<()> {
        let table = self.definition_at(at);
        let ruled = table.template.ruled_columns();
        if !ruled.is_empty() {
            for (chunk, runs) in self.archive.chunks(ids, at)? {
                let facts = codec::decode(&table, &self.archive.read(&chunk)?, &ruled)?;
                admission.index(&table.template, &rows_of(&facts, &runs)?, is_retracted)?;
            }
        }
        Ok(())
    }
}

impl Admission {
    /// `facts` has the template's ruled columns.
    pub(super) fn index(
        &mut self,
        template: &Template,
        facts: &RecordBatch,
        is_retracted: bool,
    ) -> Result<Option<Clash>> {
        let (ruled, key) = (template.ruled_columns(), template.primary_key());
        let only = |columns: &[usize]| {
            let place = |column: &usize| ruled.partition_point(|each| each < column);
            facts.project(&columns.iter().map(place).collect::<Vec<_>>())
        };
        let mut clash = None;
        match (key.is_empty(), is_retracted) {
            (true, _) => {}
            (_, true) => self.remove_keys(&only(&key)?)?,
            (_, false) => clash = self.add_keys(&only(&key)?)?,
        }
        for (finer, coarser) in template.links() {
            clash =
                clash.or(self.link((finer, coarser), &only(&[finer, coarser])?, is_retracted)?);
        }
        if !is_retracted {
            self.rows += facts.num_rows() as u64;
        }
        Ok(clash)
    }
}
