//! Crashes and damaged files lose no acknowledged fact and change no answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use smartviews::{Config, ErrorKind, Format, Warehouse};

use crate::support::{
    Fixture, KEYED, Reply, Server, Service, TOTALS, assert_mentions, numbered_csv, numbered_totals,
    template,
};

/// Kills the server after more and more of a load's transactions have landed.
async fn killed_during_loads(settings: Value) {
    const ROWS: u64 = 20_000;
    let mut server = Server::start(&settings, &[]);
    server.post("/api/tables", &template("t", &KEYED)).await.expect(201);
    let block = async |server: &Server| {
        server.get("/api/health").await.expect(200)["chain"]["block"].as_u64().unwrap()
    };
    let mut interrupted = 0;
    for (round, transactions) in (0..).zip([0, 1, 10, 20, 21]) {
        let ids = round * ROWS..(round + 1) * ROWS;
        let load = |server: &Server| {
            server.csv_request("t", &numbered_csv(ids.clone())).header("idempotency-key", round)
        };
        let target = block(&server).await + transactions;
        let request = tokio::spawn(load(&server).send());
        while block(&server).await < target {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        server.kill_and_restart();
        let acknowledged = request.await.unwrap().is_ok();

        let facts = server.get("/api/tables/t").await.expect(200)["facts"].as_u64().unwrap();
        assert!(facts == ids.end || (facts == ids.start && !acknowledged), "{facts} facts");
        interrupted += u8::from(facts == ids.start && transactions > 0);
        assert_eq!(Reply::to(load(&server)).await.expect(200)["facts"], ids.end);
        server.kill_and_restart();
        let row = &server.sql(TOTALS).await["rows"][0];
        assert_eq!([format!("{}|{}", row[0], row[1])], numbered_totals(0..ids.end));
    }
    assert!(interrupted > 0, "no load was cut off halfway");
}

#[tokio::test(flavor = "multi_thread")]
async fn killed_during_loads_on_the_embedded_chain() {
    killed_during_loads(json!({ "recordsSlice": 1000 })).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn killed_during_loads_on_anvil() {
    let anvil = Service::start("anvil", &[]);
    killed_during_loads(crate::support::settings(&[&anvil], json!({ "recordsSlice": 1000 }))).await;
}

async fn with_three_commits() -> Fixture {
    let warehouse = Fixture::on(&[], json!({ "cacheEnabled": false })).await;
    warehouse.create("t", &KEYED).await;
    for start in [0, 1000, 2000] {
        warehouse.csv("t", &numbered_csv(start..start + 1000)).await;
    }
    warehouse
}

fn archive_file(folder: &Path, name: &str) -> PathBuf {
    let only_child = |folder: PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    only_child(only_child(folder.join("archive"))).join(name)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

fn flip_middle(bytes: &mut Vec<u8>) {
    let middle = bytes.len() / 2;
    bytes.splice(middle..=middle, [!bytes[middle]]);
}

#[tokio::test]
async fn a_damaged_archive_is_fetched_again() {
    let mut warehouse = with_three_commits().await;
    let damages: [fn(&mut Vec<u8>); 4] =
        [flip_middle, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes.fill(7), Vec::clear];
    for name in ["content", "commits", "keys"] {
        for damage in damages {
            warehouse =
                warehouse.restart_after(|folder| edit(&archive_file(folder, name), damage)).await;
            assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..3000));
            let repeated = warehouse.load("t", Format::Csv, "id\n1500").await;
            assert_eq!(repeated.unwrap_err().kind, ErrorKind::Conflict);
        }
    }
    edit(&archive_file(warehouse.folder(), "content"), flip_middle);
    assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..3000));
}

#[tokio::test]
async fn a_torn_journal_tail_is_dropped_and_other_damage_is_refused() {
    let torn = |folder: &Path| edit(&folder.join("journal"), |bytes| bytes.extend([9, 9, 9]));
    let warehouse = with_three_commits().await.restart_after(torn).await;
    warehouse.csv("t", &numbered_csv(3000..3001)).await;
    let warehouse = warehouse.restart().await;
    assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..3001));

    let copy = tempfile::tempdir().unwrap();
    std::fs::copy(warehouse.folder().join("journal"), copy.path().join("journal")).unwrap();
    edit(&copy.path().join("journal"), flip_middle);
    let refusal = Warehouse::open(&Config::default(), copy.path()).await.err().unwrap();
    assert_mentions(refusal, &["journal", "damaged"]);
}

#[tokio::test]
async fn a_second_server_on_one_folder_is_refused() {
    let first = Fixture::embedded().await;
    let second = Warehouse::open(&Config::default(), first.folder()).await;
    assert_mentions(second.err().unwrap(), &["another server"]);
}
