//! A table's commits and its contract.

use serde_json::{Value, json};
use smartviews::{CommitKind, ErrorKind};

use crate::support::{
    Fixture, KEYED, Server, Service, assert_mentions, call, numbered_csv, template,
};

#[tokio::test]
async fn commits_show_what_each_write_was_told_also_after_a_restart() {
    let anvil = Service::start("anvil", &[]);
    for services in [&[][..], &[&anvil]] {
        let warehouse = Fixture::on(services, json!({ "maxTransactionBytes": 16_000 })).await;
        let started = chrono::Utc::now().timestamp();
        warehouse.create("t", &KEYED).await;
        let small = warehouse.csv("t", &numbered_csv(0..3)).await;
        let staged = warehouse.csv("t", &numbered_csv(3..20_003)).await;
        assert!(staged.transactions.len() > 4);
        let update = warehouse.sql("UPDATE t SET n = 0 WHERE id < 2").await.unwrap();
        warehouse.rows("ALTER TABLE t ADD COLUMN m int").await;

        let warehouse = warehouse.restart().await;
        let page = warehouse.commits("t", None, 50).await.unwrap();
        let summary = page.commits.iter().map(|it| (it.index, it.kind, it.facts, it.retracted));
        let expected = [
            (4, CommitKind::Definition, 0, 0),
            (3, CommitKind::Correction, 2, 2),
            (2, CommitKind::Facts, 20_000, 0),
            (1, CommitKind::Facts, 3, 0),
            (0, CommitKind::Definition, 0, 0),
        ];
        assert_eq!((page.total, Vec::from_iter(summary)), (5, expected.into()));
        for (commit, written) in [(&page.commits[2], staged), (&page.commits[3], small)] {
            assert_eq!(commit.transaction.as_ref(), written.transactions.last());
            assert_eq!(commit.gas_used, Some(written.gas_used));
        }
        assert_eq!(page.commits[1].gas_used.map(|gas| gas.to_string()), update.text_rows()[0][2]);
        assert_eq!(page.commits[1].block, update.as_of[0].block);
        for commit in &page.commits {
            assert_eq!(Some(commit.writer), warehouse.health().await.unwrap().account);
            let time = chrono::DateTime::parse_from_rfc3339(&commit.time).unwrap();
            assert!((time.timestamp() - started).abs() < 3600 && commit.gas_used.is_some());
        }

        for (before, limit, indexes) in [(3, 2, &[2, 1][..]), (99, 1, &[4]), (0, 9, &[])] {
            let page = warehouse.commits("t", Some(before), limit).await.unwrap();
            assert_eq!(Vec::from_iter(page.commits.iter().map(|commit| commit.index)), indexes);
        }
        assert_eq!(warehouse.commits("t", None, 1001).await.unwrap_err().kind, ErrorKind::TooLarge);
    }
}

#[tokio::test]
async fn the_embedded_chain_gives_no_gas_from_lost_or_foreign_receipts() {
    let (warehouse, other) = (Fixture::embedded().await, Fixture::embedded().await);
    warehouse.create("t", &KEYED).await;
    other.create("u", &KEYED).await;
    let has_gas = async |warehouse: &Fixture| {
        let commits = warehouse.commits("t", None, 9).await.unwrap().commits;
        Vec::from_iter(commits.iter().map(|commit| commit.gas_used.is_some()))
    };
    let replace = |folder: &std::path::Path| {
        std::fs::copy(other.folder().join("receipts"), folder.join("receipts")).unwrap();
    };
    let warehouse = warehouse.restart_after(replace).await;
    assert_eq!(has_gas(&warehouse).await, [false]);
    let warehouse = warehouse
        .restart_after(|folder| std::fs::remove_file(folder.join("receipts")).unwrap())
        .await;
    warehouse.csv("t", "id\n1").await;
    assert_eq!(has_gas(&warehouse).await, [true, false]);
}

#[tokio::test]
async fn a_node_that_dropped_some_transactions_gives_no_part_of_a_sum() {
    let anvil = Service::start("anvil", &["--transaction-block-keeper", "3"]);
    let warehouse = Fixture::on(&[&anvil], json!({ "maxTransactionBytes": 16_000 })).await;
    warehouse.create("t", &KEYED).await;
    let written = warehouse.csv("t", &numbered_csv(0..5000)).await;
    assert_eq!(written.transactions.len(), 3);
    call(&anvil, "evm_mine", json!([])).await;
    let commits = warehouse.commits("t", None, 9).await.unwrap().commits;
    let known = commits.iter().map(|commit| (commit.facts, commit.transaction, commit.gas_used));
    let last = written.transactions.last().copied();
    assert_eq!(Vec::from_iter(known), [(5000, last, None), (0, None, None)]);
}

#[tokio::test]
async fn the_routes_give_hierarchies_commits_and_the_contract_as_deployed() {
    let server = Server::start(&json!({}), &[]);
    let mut places = template("places", &["city:text", "country:text"]);
    places["hierarchies"] = json!([["CITY", "country"]]);
    let table = server.post("/api/tables", &places).await.expect(201);
    assert_eq!(table["hierarchies"], json!([["city", "country"]]));
    let written =
        server.post("/api/tables/places/facts", &json!({ "city": "Oslo" })).await.expect(200);
    server.sql("ALTER TABLE places ADD COLUMN later int").await;

    let page = server.get("/api/tables/places/commits?before=2&limit=1").await.expect(200);
    let fact = server.sql("SELECT _writer, _time FROM places").await["rows"][0].take();
    let commit = json!({
        "index": 1, "kind": "facts", "writer": fact[0], "time": fact[1], "block": 2,
        "transaction": written["transactions"][0], "gasUsed": written["gasUsed"],
        "facts": 1, "retracted": 0, "skipped": null,
    });
    assert_eq!(page, json!({ "total": 3, "commits": [commit] }));

    let contract = server.get("/api/tables/places/contract").await.expect(200);
    let artifact: Value =
        serde_json::from_str(include_str!("../../contracts/FactLedger.json")).unwrap();
    assert_eq!((&contract["address"], &contract["abi"]), (&table["address"], &artifact["abi"]));
    assert_mentions(&contract["solidity"], &["contract placesTable", "string country;"]);
    assert!(!contract["solidity"].to_string().contains("int32 later"));
}
