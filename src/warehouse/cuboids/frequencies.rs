//! How often each cuboid has been asked for, by name or in SQL.

use std::path::PathBuf;
use std::sync::Arc;

use alloy::primitives::Address;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::saved::Saved;
use crate::cube::Cuboid;
use crate::ledger::Snapshot;
use crate::schema::Definition;
use crate::warehouse::tables::Table;
use crate::warehouse::views::view_frequencies;

/// For each table. Past this the rarest is forgotten.
const MAX_COUNTED: usize = 1000;

type Counts = HashMap<Address, Vec<(Cuboid, u64)>>;
/// Each named view's cuboid if it has one, and the frequency that its template starts from.
type NamedViews = Arc<[(Option<Cuboid>, u64)]>;

pub struct Frequencies {
    counted: Mutex<Counts>,
    /// Finding a view's cuboid means planning it, so that is done once for each definition.
    named: Mutex<HashMap<Address, (Arc<Definition>, NamedViews)>>,
    file: Saved,
    pub(super) changed: Notify,
}

impl Frequencies {
    pub(super) fn open(path: PathBuf) -> Self {
        let file = Saved { path, version: 2 };
        Self {
            counted: Mutex::new(file.read()),
            named: Mutex::default(),
            file,
            changed: Notify::new(),
        }
    }

    pub(super) fn count(&self, table: &Table, snapshot: &Snapshot, cuboid: &Cuboid) {
        self.named_views(table, snapshot);
        let mut counted = self.counted.lock();
        let counts = counted.entry(table.ledger.address).or_default();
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

    /// Its requests, on top of what the template's views of that grouping start from.
    pub fn of(&self, table: &Table, snapshot: &Snapshot, cuboid: &Cuboid) -> u64 {
        let named = self.named_views(table, snapshot);
        let same = named.iter().filter(|(each, _)| each.as_ref() == Some(cuboid));
        same.map(|(_, start)| *start).fold(self.requests(table, cuboid), u64::saturating_add)
    }

    /// One for each of the table's named views.
    pub fn of_views(&self, table: &Table, snapshot: &Snapshot) -> Vec<u64> {
        let frequency = |(cuboid, start): &(Option<Cuboid>, u64)| {
            start.saturating_add(cuboid.as_ref().map_or(0, |cuboid| self.requests(table, cuboid)))
        };
        self.named_views(table, snapshot).iter().map(frequency).collect()
    }

    /// A cuboid may be listed twice, and then its frequencies add up.
    pub(super) fn all(&self) -> Counts {
        let mut all = self.counted.lock().clone();
        for (table, (_, named)) in self.named.lock().iter() {
            let started = named.iter().filter(|(_, start)| *start > 0);
            let started = started.filter_map(|(cuboid, start)| Some((cuboid.clone()?, *start)));
            all.entry(*table).or_default().extend(started);
        }
        all
    }

    fn requests(&self, table: &Table, cuboid: &Cuboid) -> u64 {
        let counted = self.counted.lock();
        let mut counts = counted.get(&table.ledger.address).into_iter().flatten();
        counts.find(|(each, _)| each == cuboid).map_or(0, |(_, count)| *count)
    }

    /// Eviction weighs the frequencies of a table's template only once this has been called.
    pub fn named_views(&self, table: &Table, Snapshot { definition, .. }: &Snapshot) -> NamedViews {
        if let Some((planned_for, views)) = self.named.lock().get(&table.ledger.address)
            && Arc::ptr_eq(planned_for, definition)
        {
            return views.clone();
        }
        let views: NamedViews = view_frequencies(definition).collect();
        self.named.lock().insert(table.ledger.address, (definition.clone(), views.clone()));
        views
    }

    pub fn save(&self) {
        let counted = self.counted.lock().clone();
        self.file.write(&counted);
    }
}
