//! Cached views are recorded on chain, which lets parties that trust each other share them.

use redis::Commands;
use serde_json::json;
use smartviews::{ErrorKind, PlanKind};

use crate::support::{Fixture, Service, call, eventually, lines};

const BY_A: &str = "SELECT a, count(*) FROM t GROUP BY a";

async fn live_records(warehouse: &Fixture) -> Vec<Option<String>> {
    let mut records = Vec::new();
    loop {
        match warehouse.registered_view("t", records.len() as u64).await {
            Ok(record) => {
                records.push(record.map(|view| format!("{} of {}", view.columns, view.facts)))
            }
            Err(error) if error.kind == ErrorKind::NotFound => return records,
            Err(error) => panic!("{error}"),
        }
    }
}

#[tokio::test]
async fn views_are_recorded_and_struck_off_however_they_leave() {
    let anvil = Service::start("anvil", &[]);
    for services in [&[][..], &[&anvil]] {
        let settings =
            json!({ "viewRegistry": null, "maxCacheSize": 1, "cacheEvictionPolicy": "FIFO" });
        let warehouse = Fixture::on(services, settings).await;
        warehouse.create("t", &["a:int", "b:int"]).await;
        warehouse.csv("t", "a,b\n1,2").await;
        let block = warehouse.health().await.unwrap().block;
        warehouse.rows(BY_A).await;
        eventually(async || warehouse.health().await.unwrap().block > block).await;
        let record = |field, facts| Some(format!(r#"{{"fields":["{field}"]}} of {facts}"#));
        assert_eq!(live_records(&warehouse).await, [record("a", 1)]);

        warehouse.csv("t", "a,b\n1,2").await;
        warehouse.rows(BY_A).await;
        warehouse.rows("SELECT b, count(*) FROM t GROUP BY b").await;
        assert_eq!(live_records(&warehouse).await, [None, None, record("b", 2)]);
        assert_eq!(live_records(&warehouse.restart().await).await, [None, None, None]);
    }
}

#[tokio::test]
async fn a_view_that_is_dropped_by_its_id_is_struck_off_and_the_others_stay() {
    let (anvil, redis) = (Service::start("anvil", &[]), Service::start("redis", &[]));
    for services in [&[][..], &[&anvil, &redis]] {
        let warehouse = Fixture::on(services, json!({ "viewRegistry": true })).await;
        warehouse.create("t", &["a:int", "b:int"]).await;
        warehouse.csv("t", "a,b\n1,2").await;
        let by_b = "SELECT b, count(*) FROM t GROUP BY b";
        for sql in [BY_A, by_b] {
            warehouse.rows(sql).await;
        }
        assert_eq!(live_records(&warehouse).await.iter().flatten().count(), 2);

        let id = warehouse.cached_views().await.unwrap()[0].id;
        warehouse.drop_cached_view(id).await.unwrap();
        assert_eq!(warehouse.drop_cached_view(id).await.unwrap_err().kind, ErrorKind::NotFound);
        assert_eq!(live_records(&warehouse).await, [None, Some(r#"{"fields":["b"]} of 1"#.into())]);
        for (sql, kind) in [(BY_A, PlanKind::FromFacts), (by_b, PlanKind::ExactHit)] {
            assert_eq!(warehouse.sql(sql).await.unwrap().plan[0].kind, kind);
        }
    }
}

#[tokio::test]
async fn more_records_than_fit_a_transaction_are_all_sent() {
    let warehouse =
        Fixture::on(&[], json!({ "viewRegistry": true, "maxTransactionBytes": 16_000 })).await;
    warehouse.create("t", &["a:int"]).await;
    for _ in 0..30 {
        warehouse.csv("t", "a\n1").await;
        warehouse.rows(BY_A).await;
    }
    let records = live_records(&warehouse).await;
    assert_eq!((records.len(), records.iter().flatten().count()), (30, 1));
}

#[tokio::test]
async fn another_partys_view_counts_only_if_it_is_trusted_recorded_and_unaltered() {
    let (anvil, redis) = (Service::start("anvil", &[]), Service::start("redis", &[]));
    let party = async |settings| Fixture::on(&[&anvil, &redis], settings).await;
    let (recording, silent) =
        (party(json!({ "viewRegistry": true })).await, party(json!({})).await);
    let address = recording.create("t", &["a:int"]).await;
    recording.csv("t", "a\n1\n1").await;
    let account = recording.health().await.unwrap().account.unwrap();
    // Each is a new party, with a cache key of its own.
    let newcomer_plans = async |trusted: &[_]| {
        let reader = party(json!({ "trustedWriters": trusted, "maxCacheSizeInKB": 0 })).await;
        reader.attach(address, None).await.unwrap();
        let answer = reader.sql(BY_A).await.unwrap();
        assert_eq!(lines(&answer), ["1|2"]);
        (answer.plan[0].kind, answer.plan[0].view.as_ref().and_then(|view| view.registrar))
    };
    let from_facts = (PlanKind::FromFacts, None);

    silent.attach(address, None).await.unwrap();
    silent.rows(BY_A).await;
    assert_eq!(silent.cached_views().await.unwrap().len(), 1);
    assert_eq!(newcomer_plans(&[account]).await, from_facts);
    silent.clear_cache().await.unwrap();

    recording.rows(BY_A).await;
    recording.registered_view("t", 0).await.unwrap().unwrap();
    assert_eq!(newcomer_plans(&[account]).await, (PlanKind::ExactHit, Some(account)));
    assert_eq!(newcomer_plans(&[]).await, from_facts);
    assert_eq!(newcomer_plans(&[address]).await, from_facts);

    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let part = connection.keys::<_, Vec<String>>("*:view:*").unwrap().remove(0);
    connection.setrange::<_, _, ()>(part, 300, "x").unwrap();
    assert_eq!(newcomer_plans(&[account]).await, from_facts);
}

#[tokio::test]
async fn the_registry_catches_up_unasked_after_a_restart_a_flush_and_a_failure() {
    let (anvil, redis) = (Service::start("anvil", &[]), Service::start("redis", &[]));
    let reaches = async |counts: [usize; 2]| {
        let events = ["ViewRegistered(uint256,bytes32,address,bytes32)", "ViewStruck(uint256)"];
        for (event, count) in events.into_iter().zip(counts) {
            let filter =
                json!([{ "fromBlock": "0x0", "topics": [alloy::primitives::keccak256(event)] }]);
            eventually(async || {
                call(&anvil, "eth_getLogs", filter.clone()).await.as_array().unwrap().len() == count
            })
            .await;
        }
    };
    let warehouse = Fixture::on(&[&anvil, &redis], json!({})).await;
    warehouse.create("t", &["a:int"]).await;
    warehouse.rows(BY_A).await;
    let warehouse = warehouse.reconfigure(&[&anvil, &redis], json!({ "viewRegistry": true })).await;
    reaches([1, 0]).await;
    let forget = |folder: &std::path::Path| std::fs::remove_dir_all(folder.join("views")).unwrap();
    let warehouse = warehouse.restart_after(forget).await;
    assert_eq!(live_records(&warehouse).await.len(), 1);

    redis::Client::open(redis.url()).unwrap().flushall::<()>().unwrap();
    reaches([1, 1]).await;

    let account = warehouse.health().await.unwrap().account;
    call(&anvil, "anvil_setBalance", json!([account, "0x0"])).await;
    warehouse.rows(BY_A).await;
    assert_eq!(live_records(&warehouse).await, [None]);
    call(&anvil, "anvil_setBalance", json!([account, "0xffffffffffffffff"])).await;
    reaches([2, 1]).await;
}
