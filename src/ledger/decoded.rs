//! The columns of the chunks that were read last, so that a scan need not decode them again.

use alloy::primitives::{Address, B256};
use arrow::array::ArrayRef;
use foldhash::fast::RandomState;
use lru::LruCache;
use parking_lot::Mutex;

pub const CAPACITY_BYTES: usize = 512 << 20;
/// What an entry takes beside its values.
const OVERHEAD_BYTES: usize = 256;

/// One column of one chunk. A new generation of the archive may have other facts in its place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub table: (Address, B256),
    pub generation: u64,
    pub first_fact: u64,
    pub column: usize,
}

/// The columns, and their size.
pub struct Decoded(Mutex<(LruCache<Key, ArrayRef, RandomState>, usize)>);

impl Default for Decoded {
    fn default() -> Self {
        Self(Mutex::new((LruCache::unbounded_with_hasher(RandomState::default()), 0)))
    }
}

impl Decoded {
    pub(super) fn get(&self, key: &Key) -> Option<ArrayRef> {
        self.0.lock().0.get(key).cloned()
    }

    pub(super) fn put(&self, key: Key, values: ArrayRef) {
        let size = |values: &ArrayRef| values.get_array_memory_size() + OVERHEAD_BYTES;
        let (columns, bytes) = &mut *self.0.lock();
        *bytes += size(&values);
        *bytes -= columns.put(key, values).as_ref().map_or(0, size);
        while *bytes > CAPACITY_BYTES
            && let Some((_, oldest)) = columns.pop_lru()
        {
            *bytes -= size(&oldest);
        }
    }
}
