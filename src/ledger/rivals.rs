//! Tells, at the cost of reading only them, that other writers' new commits took none of a draft's
//! keys. Checking all of a large draft again would take so long that it always lost the next race too.

use fastbloom::BloomFilter;

use super::Ledger;
use super::archive::Position;
use super::draft::Draft;
use super::keys::{halves, numbers};
use crate::error::Result;

const BITS_PER_KEY: u64 = 32;
const MAX_BITS: u64 = 1 << 30;

impl Ledger {
    pub(super) fn key_filter(&self, draft: &mut Draft) -> Result<BloomFilter> {
        let (rows, bits) = (draft.rows as usize, (draft.rows * BITS_PER_KEY).clamp(1024, MAX_BITS));
        let mut filter = BloomFilter::with_num_bits(bits as usize).expected_items(rows.max(32));
        filter.extend(draft.claims.iter().map(|claim| halves(claim)[0]));
        if !self.template.primary_key().is_empty() {
            for chunk in draft.chunks()? {
                filter.extend(numbers(&self.key_columns(&chunk?)?));
            }
        }
        Ok(filter)
    }

    /// True only if `now` descends from `checked`, and no key between them is in the filter.
    pub(super) fn is_undisputed(
        &self,
        filter: &BloomFilter,
        checked: &Position,
        now: &Position,
    ) -> Result<bool> {
        if self.archive.find(checked.head).is_none() || now.commits < checked.commits {
            return Ok(false);
        }
        for commits in checked.commits + 1..=now.commits {
            let claims = self.archive.event(&self.archive.position(commits))?.claims;
            if claims.iter().any(|claim| filter.contains(&halves(claim)[0])) {
                return Ok(false);
            }
        }
        if !self.template.primary_key().is_empty() {
            for chunk in self.archive.chunks(checked.facts..now.facts, now)? {
                let keys = numbers(&self.key_columns(&self.archive.read(&chunk)?)?);
                if keys.iter().any(|key| filter.contains(key)) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
