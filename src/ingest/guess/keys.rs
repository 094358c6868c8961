//! Which columns could be the primary key.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::ingest::block::{Cell, Kind};
use crate::ingest::numbers;
use crate::schema::fold_case;

const KEY_WORDS: [&str; 5] = ["id", "pk", "key", "uuid", "guid"];

/// A column's values as numbers, for as long as none is missing. Consecutive ones are one run.
pub struct Keys(Option<Vec<(i64, i64)>>);

/// Whether a column is the first, or its name is or ends in a word such as `id`.
pub fn may_be_key(position: usize, name: &str) -> bool {
    let last_word = name.rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    position == 0
        || KEY_WORDS.contains(&fold_case(last_word).as_str())
        || name.ends_with("Id")
        || name.ends_with("ID")
}

/// Whether a name says that it is the key of this table, and not of some other.
pub fn is_own_key(name: &str, table: &str) -> bool {
    let letters = |name: &str| fold_case(name).replace(|each: char| !each.is_alphabetic(), "");
    let (name, table) = (letters(name), letters(table));
    let mut owners = KEY_WORDS.iter().filter_map(|word| name.strip_suffix(word));
    owners
        .any(|owner| owner.is_empty() || matches!(table.strip_prefix(owner), Some("" | "s" | "es")))
}

impl Keys {
    pub fn new(is_candidate: bool) -> Self {
        Self(is_candidate.then(Vec::new))
    }

    #[inline(always)]
    pub fn see(&mut self, cell: Cell<'_>) {
        let Some(runs) = &mut self.0 else { return };
        let key = match cell.short_number().and_then(|short| numbers::rescaled(short, 0)) {
            Some(number) if cell.kind != Kind::Null => number as i64,
            _ if cell.is_missing() => return self.0 = None,
            _ => FixedState::default().hash_one(cell.text.trim()).cast_signed(),
        };
        match runs.last_mut() {
            Some((_, last)) if last.checked_add(1) == Some(key) => *last = key,
            _ => runs.push((key, key)),
        }
    }

    pub fn is_unique(&mut self) -> bool {
        let Some(runs) = &mut self.0 else { return false };
        runs.sort_unstable();
        if runs.windows(2).any(|pair| pair[0].1 >= pair[1].0) {
            self.0 = None;
        }
        self.0.is_some()
    }

    pub fn extend(&mut self, later: Self) {
        match (&mut self.0, later.0) {
            (Some(runs), Some(more)) => runs.extend(more),
            _ => self.0 = None,
        }
    }
}
