//! How often each cuboid has been asked for, by name or in SQL.

use std::path::PathBuf;

use alloy::primitives::Address;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::saved::Saved;
use crate::cube::Cuboid;
use crate::ledger::Snapshot;
use crate::warehouse::tables::Table;
use crate::warehouse::views::view_frequencies;

/// For each table. Past this the rarest is forgotten.
const MAX_COUNTED: usize = 1000;

type Counts = HashMap<Address, Vec<(Cuboid, u64)>>;

pub struct Frequencies {
    counted: Mutex<Counts>,
    /// What the templates of the tables in use start from.
    starting: Mutex<Counts>,
    file: Saved,
    pub(super) changed: Notify,
}

impl Frequencies {
    pub(super) fn open(path: PathBuf) -> Self {
        let file = Saved { path, version: 2 };
        Self {
            counted: Mutex::new(file.read()),
            starting: Mutex::default(),
            file,
            changed: Notify::new(),
        }
    }

    pub(super) fn count(&self, table: &Table, snapshot: &Snapshot, cuboid: &Cuboid) {
        let address = table.ledger.address;
        let starting = || {
            view_frequencies(&snapshot.definition)
                .filter_map(|(cuboid, start)| Some((cuboid?, start)))
                .collect()
        };
        self.starting.lock().entry(address).or_insert_with(starting);
        let mut counted = self.counted.lock();
        let counts = counted.entry(address).or_default();
        let mut at = counts.iter().position(|(each, _)| each == cuboid).unwrap_or_else(|| {
            counts.truncate(MAX_COUNTED - 1);
            counts.push((cuboid.clone(), 0));
            counts.len() - 1
        });
        counts[at].1 += 1;
        // Commonest first, so that the search is short and the last is the one to forget.
        while at > 0 && counts[at - 1].1 < counts[at].1 {
            counts.swap(at - 1, at);
            at -= 1;
        }
        self.changed.notify_one();
    }

    /// One for each of the table's named views.
    pub fn of_views(&self, table: &Table, snapshot: &Snapshot) -> Vec<u64> {
        let counted = self.counted.lock();
        let counts = counted.get(&table.ledger.address).map_or(&[][..], Vec::as_slice);
        let frequency = |(cuboid, start): (Option<Cuboid>, u64)| {
            let found = counts.iter().find(|(each, _)| Some(each) == cuboid.as_ref());
            start.saturating_add(found.map_or(0, |(_, count)| *count))
        };
        view_frequencies(&snapshot.definition).map(frequency).collect()
    }

    /// A cuboid may be listed twice, and then its frequencies add up.
    pub(super) fn all(&self) -> Counts {
        let mut all = self.counted.lock().clone();
        for (table, starting) in self.starting.lock().iter() {
            all.entry(*table)
                .or_default()
                .extend(starting.iter().filter(|(_, start)| *start > 0).cloned());
        }
        all
    }

    pub fn save(&self) {
        let counted = self.counted.lock().clone();
        self.file.write(&counted);
    }
}
