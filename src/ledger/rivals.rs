//! Tells, at the cost of reading only them, that other writers' new commits took none of a draft's
//! keys. Checking all of a large draft again would take so long that it always lost the next race too.

use fastbloom::BloomFilter;

use super::Ledger;
use super::draft::Draft;
use super::index::Position;
use super::keys::{halves, numbers};
use crate::codec;
use crate::error::Result;

const BITS_PER_KEY: u64 = 32;
const MAX_BITS: u64 = 1 << 30;

impl Ledger {
    pub(super) fn key_filter(&self, draft: &mut Draft) -> Result<BloomFilter> {
        let (rows, bits) = (draft.rows as usize, (draft.rows * BITS_PER_KEY).clamp(1024, MAX_BITS));
        let mut filter = BloomFilter::with_num_bits(bits as usize).expected_items(rows.max(32));
        filter.extend(draft.claims.iter().map(|claim| halves(claim)[0]));
        for keys in draft.facts(self.first_definition.template.primary_key())? {
            filter.extend(numbers(&keys?));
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
        let table = self.definition_at(now);
        let descends = self.archive.find(checked.head).is_some() && checked.commits <= now.commits;
        if !descends || !table.template.hierarchies.is_empty() {
            return Ok(false);
        }
        for commits in checked.commits + 1..=now.commits {
            let claims = self.archive.event(&self.archive.position(commits))?.claims;
            if claims.iter().any(|claim| filter.contains(&halves(claim)[0])) {
                return Ok(false);
            }
        }
        let key = table.template.primary_key();
        if !key.is_empty() {
            for (chunk, _) in self.archive.chunks(&self.archive.difference(checked, now)?.0, now)? {
                let keys = numbers(&codec::decode(&table, &self.archive.read(&chunk)?, &key)?);
                if keys.iter().any(|key| filter.contains(key)) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
