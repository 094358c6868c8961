//! What every [`Store`] must do.

use alloy::primitives::B256;
use arrow::array::Int64Array;

use super::*;
use crate::cube::Cuboid;
use crate::schema::batch_of;
use crate::service::Service;

fn view(table: u8, groups: i64) -> (Arc<Entry>, RecordBatch, Vec<u8>) {
    let rows =
        batch_of(vec![Arc::new(Int64Array::from_iter_values(0..groups))], groups as usize).unwrap();
    let entry =
        Entry::new(Address::repeat_byte(table), Cuboid::counting(&[]), (B256::random(), 5), &rows);
    let (entry, stream) = entry.packed(&rows, Slicing::Size { row_bytes: None }).unwrap();
    (Arc::new(entry), rows, stream)
}

async fn conforms(store: &dyn Store) {
    let views = [view(1, 0), view(1, 3), view(2, 500_000)];
    let entries = views.clone().map(|(entry, ..)| entry);
    let list = async |table: Option<u8>| {
        let mut listed = store.list(table.map(Address::repeat_byte)).await.unwrap();
        listed.sort_by_key(|entry| entry.rows);
        listed
    };
    for (entry, rows, stream) in views.iter().chain(&views) {
        store.put(entry.clone(), rows.clone(), stream).await.unwrap();
        assert_eq!(store.get(entry).await.unwrap().as_ref(), Some(rows));
    }
    assert_eq!(list(None).await, entries);
    assert_eq!(list(Some(1)).await, entries[..2]);
    assert_eq!(list(Some(3)).await, []);

    for removed in [&entries[1..], &entries[1..], &[]] {
        store.remove(removed).await.unwrap();
        assert_eq!(list(None).await, entries[..1]);
        assert_eq!(store.get(&entries[2]).await.unwrap(), None);
    }
}

#[tokio::test]
async fn memory_conforms() {
    conforms(&MemoryStore::default()).await;
}

#[tokio::test]
async fn redis_conforms() {
    let redis = Service::start("redis", &[]);
    conforms(&RedisStore::new(&redis.url(), "secret", B256::ZERO, None).unwrap()).await;
}

#[tokio::test]
async fn redis_entries_are_shared_only_under_one_secret() {
    let redis = Service::start("redis", &[]);
    let account = Address::repeat_byte(9);
    let store = |secret| RedisStore::new(&redis.url(), secret, B256::ZERO, Some(account)).unwrap();
    let (entry, rows, stream) = view(1, 3);
    store("ours").put(entry.clone(), rows.clone(), &stream).await.unwrap();
    assert_eq!(store("ours").list(None).await.unwrap(), std::slice::from_ref(&entry));
    assert_eq!(store("theirs").list(None).await.unwrap(), []);

    let foreign = store("theirs").list_foreign(entry.table, account).await.unwrap().remove(0);
    assert_eq!(foreign.digest(), entry.digest());
    assert_eq!(store("theirs").get(&foreign).await.unwrap(), Some(rows));
}
