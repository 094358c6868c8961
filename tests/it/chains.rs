//! The chain is the truth: any server can read it, and no node can shorten an answer unnoticed.

use std::sync::Arc;

use axum::Json;
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use smartviews::{Config, ErrorKind, Format, Warehouse};

use crate::support::{
    Fixture, KEYED, Reply, Server, Service, TOTALS, assert_mentions, call, forward, lines,
    numbered_csv, numbered_totals, parsed, settings, template,
};

/// Sees each request, and may change its reply.
type Meddler = Box<dyn Fn(&Value, &mut Value) + Send>;

/// Puts a meddler between a server and anvil. Returns its settings, and where to swap the meddler.
async fn proxy(anvil: &Service) -> (Value, Arc<Mutex<Meddler>>) {
    let meddler: Arc<Mutex<Meddler>> = Arc::new(Mutex::new(Box::new(|_, _| ())));
    let (url, current) = (anvil.url(), meddler.clone());
    let handler = async move |Json(request): Json<Value>| {
        let mut reply = forward(&url, &request).await;
        current.lock()(&request, &mut reply);
        Json(reply)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = json!({ "blockchainIP": format!("http://{}", listener.local_addr().unwrap()) });
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
    (settings, meddler)
}

#[tokio::test]
async fn an_address_is_enough_to_recover_schema_views_and_facts() {
    let anvil = Service::start("anvil", &[]);
    let (first, second) =
        (Fixture::on(&[&anvil], json!({})).await, Fixture::on(&[&anvil], json!({})).await);
    let mut table = template("t", &KEYED);
    table["views"] = json!([{ "name": "totals", "sql": TOTALS }]);
    let (deployed, _) = first.deploy(&parsed(&table)).await.unwrap();
    first.csv("t", &numbered_csv(0..60_000)).await;
    first.csv("t", &numbered_csv(60_000..60_001)).await;

    let (attached, created) = second.attach(deployed.address, None).await.unwrap();
    assert_eq!(
        (created, attached.columns, attached.views),
        (true, deployed.columns, deployed.views)
    );
    assert!(!second.attach(deployed.address, None).await.unwrap().1);
    second.attach(deployed.address, Some("alias")).await.unwrap();
    assert_eq!(lines(&second.view("alias", "totals").await.unwrap()), numbered_totals(0..60_001));

    // Each sees the other's writes at once, cached view or not.
    first.csv("t", &numbered_csv(60_001..60_002)).await;
    assert_eq!(second.rows(TOTALS).await, numbered_totals(0..60_002));
    let nothing_there = second.attach(alloy::primitives::Address::repeat_byte(9), None).await;
    assert_mentions(nothing_there.unwrap_err(), &["no contract"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_race_for_a_key_land_it_once() {
    let anvil = Service::start("anvil", &[]);
    let first = Server::start(&settings(&[&anvil], json!({})), &[]);
    // The second account of anvil's well-known test mnemonic.
    let key = "0x59c6995e998f97a5a0044966f0945389dc9e86dae88c7a8412f4603b6b78690d";
    let second = Server::start(&settings(&[&anvil], json!({})), &[("SMARTVIEWS_PRIVATE_KEY", key)]);
    let address =
        first.post("/api/tables", &template("t", &KEYED)).await.expect(201)["address"].take();
    second.post("/api/tables", &json!({ "address": address })).await.expect(201);
    Reply::to(second.csv_request("t", "id\n1")).await.expect(403);

    let accounts = call(&anvil, "eth_accounts", json!([])).await;
    let selector =
        alloy::hex::encode(&alloy::primitives::keccak256("setWriter(address,bool)")[..4]);
    let data = format!("0x{selector}{:0>64}{:064}", &accounts[1].as_str().unwrap()[2..], 1);
    call(
        &anvil,
        "eth_sendTransactionSync",
        json!([{ "from": accounts[0], "to": address, "data": data }]),
    )
    .await;
    for id in 0..8 {
        let writes = [&first, &second]
            .map(|server| Reply::to(server.csv_request("t", &numbered_csv(id..id + 1))));
        let mut statuses: Vec<_> =
            join_all(writes).await.iter().map(|reply| reply.status).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409]);
    }
    let table = second.get("/api/tables/t").await.expect(200);
    assert_eq!((&table["facts"], &table["skippedCommits"]), (&json!(8), &json!([])));
}

#[tokio::test]
async fn every_transaction_fits_the_size_limit() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    warehouse.create("t", &KEYED).await;
    let mut sizes = Vec::new();
    for hash in warehouse.csv("t", &numbered_csv(0..100_000)).await.transactions {
        sizes.push(
            call(&anvil, "eth_getRawTransactionByHash", json!([hash]))
                .await
                .as_str()
                .unwrap()
                .len()
                / 2
                - 1,
        );
    }
    assert!((94_000..=95_000).contains(sizes.iter().max().unwrap()), "{sizes:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_meddles_with_logs_gives_the_right_answer_or_an_error() {
    let anvil = Service::start("anvil", &[]);
    let (through_proxy, meddler) = proxy(&anvil).await;
    let (writer, reader) =
        (Fixture::on(&[&anvil], json!({})).await, Fixture::on(&[], through_proxy).await);
    reader.attach(writer.create("t", &KEYED).await, None).await.unwrap();
    let alter = |logs: &mut Vec<Value>| {
        for data in logs.iter_mut().map(|log| &mut log["data"]) {
            let mut bytes = alloy::hex::decode(data.as_str().unwrap()).unwrap();
            bytes[70] ^= 1;
            *data = alloy::hex::encode_prefixed(bytes).into();
        }
    };
    type Meddling = fn(&mut Vec<Value>);
    let meddlings: [(Meddling, bool); 5] = [
        (|logs| logs.reverse(), true),
        (|logs| logs.extend(logs.clone()), true),
        (|logs| _ = logs.pop(), false),
        (|logs| logs.clear(), false),
        (alter, false),
    ];
    for (start, (meddle, is_harmless)) in (0..).step_by(30_000).zip(meddlings) {
        writer.csv("t", &numbered_csv(start..start + 1)).await;
        writer.csv("t", &numbered_csv(start + 1..start + 30_000)).await;
        *meddler.lock() = Box::new(move |_, reply| _ = reply["result"].as_array_mut().map(meddle));
        if !is_harmless {
            assert_mentions(
                reader.sql(TOTALS).await.unwrap_err(),
                &["chain node withheld or altered"],
            );
            *meddler.lock() = Box::new(|_, _| ());
        }
        assert_eq!(reader.rows(TOTALS).await, numbered_totals(0..start + 30_000));
    }

    writer.csv("t", &numbered_csv(150_000..210_000)).await;
    *meddler.lock() = Box::new(|request, reply| {
        if reply["result"].as_array().is_some_and(|logs| logs.len() > 1) {
            *reply = json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": -32005, "message": "too many" } });
        }
    });
    assert_eq!(reader.rows(TOTALS).await, numbered_totals(0..210_000));
}

#[tokio::test]
async fn answers_follow_a_reorg_to_a_branch_of_the_same_height() {
    let anvil = Service::start("anvil", &[]);
    let (reader, writer) =
        (Fixture::on(&[&anvil], json!({})).await, Fixture::on(&[&anvil], json!({})).await);
    let address = reader.create("t", &KEYED).await;
    let fork = call(&anvil, "evm_snapshot", json!([])).await;
    reader.csv("t", "id,n\n1,10").await;
    assert_eq!(reader.rows(TOTALS).await, ["1|10"]);

    call(&anvil, "evm_revert", json!([fork])).await;
    writer.attach(address, None).await.unwrap();
    writer.csv("t", "id,n\n2,20").await;
    assert_eq!(reader.rows(TOTALS).await, ["1|20"]);
    assert_eq!(reader.csv("t", "id,n\n1,10").await.facts, 2);
}

#[tokio::test]
async fn a_node_that_is_down_or_reset_is_an_error_and_never_a_cached_answer() {
    let mut anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    warehouse.create("t", &KEYED).await;
    warehouse.csv("t", "id,n\n1,10").await;
    warehouse.rows(TOTALS).await;

    anvil.kill();
    let config = Config::from_json(anvil.settings().to_string().as_bytes()).unwrap();
    let errors = [
        warehouse.sql(TOTALS).await.unwrap_err(),
        warehouse.load("t", Format::Csv, "id\n2").await.unwrap_err(),
        warehouse.health().await.unwrap_err(),
        Warehouse::open(&config, tempfile::tempdir().unwrap().path()).await.err().unwrap(),
    ];
    for error in errors {
        assert_eq!(error.kind, ErrorKind::Service);
        assert_mentions(error, &["chain node", &anvil.url()]);
    }
    // Two anvils that start in one second have the same first block.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    anvil.restart();
    assert_mentions(warehouse.health().await.unwrap_err(), &["reset"]);
    assert_mentions(warehouse.sql(TOTALS).await.unwrap_err(), &["reset"]);
    assert_mentions(warehouse.restart().await.sql(TOTALS).await.unwrap_err(), &["reset"]);
}

#[tokio::test]
async fn a_shorter_branch_is_followed_once_it_contradicts_what_was_seen() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    warehouse.create("t", &KEYED).await;
    let fork = call(&anvil, "evm_snapshot", json!([])).await;
    for id in 0..4 {
        warehouse.csv("t", &numbered_csv(id..id + 1)).await;
    }
    call(&anvil, "evm_revert", json!([fork])).await;
    assert_mentions(warehouse.sql(TOTALS).await.unwrap_err(), &["behind"]);
    call(&anvil, "evm_mine", json!([])).await;
    assert_eq!(warehouse.csv("t", &numbered_csv(0..1)).await.facts, 1);
}

#[tokio::test]
async fn a_name_does_not_pass_to_the_table_that_gets_its_address_after_a_reorg() {
    let anvil = Service::start("anvil", &[]);
    let mut warehouse = Fixture::on(&[&anvil], json!({})).await;
    let fork = call(&anvil, "evm_snapshot", json!([])).await;
    let address = warehouse.create("undone", &["n:int"]).await;
    call(&anvil, "evm_revert", json!([fork])).await;
    assert_eq!(warehouse.create("other", &["n:int", "m:int"]).await, address);
    for _ in 0..2 {
        assert_eq!(
            warehouse.load("undone", Format::Csv, "n\n1").await.unwrap_err().kind,
            ErrorKind::Gone
        );
        let tables = warehouse.tables().await.unwrap();
        assert_eq!(
            Vec::from_iter(tables.iter().map(|table| (&*table.name, table.facts))),
            [("other", 0)]
        );
        warehouse = warehouse.restart().await;
    }
    assert_ne!(warehouse.create("undone", &["n:int"]).await, address);
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_share_an_account_take_turns_at_its_nonces() {
    let anvil = Service::start("anvil", &[]);
    let servers =
        [Fixture::on(&[&anvil], json!({})).await, Fixture::on(&[&anvil], json!({})).await];
    servers[1]
        .attach(servers[0].create("t", &["id:bigint", "n:bigint"]).await, None)
        .await
        .unwrap();
    for id in (0..100).step_by(2) {
        let [one, other] = [id, id + 1].map(|id| numbered_csv(id..id + 1));
        tokio::join!(servers[0].csv("t", &one), servers[1].csv("t", &other));
    }
    assert_eq!(servers[0].rows(TOTALS).await, numbered_totals(0..100));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_load_lands_while_another_server_keeps_writing() {
    let anvil = Service::start("anvil", &[]);
    let (loader, rival) =
        (Fixture::on(&[&anvil], json!({})).await, Fixture::on(&[&anvil], json!({})).await);
    rival.attach(loader.create("t", &["id:text!", "n:bigint"]).await, None).await.unwrap();
    let load = {
        let (loader, input) =
            (loader.clone(), smartviews::Input::bytes(Format::Csv, numbered_csv(0..20_000)));
        tokio::spawn(async move { loader.append("t", &input, None).await })
    };
    let mut next = 20_000;
    while !load.is_finished() {
        rival.csv("t", &numbered_csv(next..next + 1)).await;
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        next += 1;
    }
    load.await.unwrap().unwrap();
    assert_eq!(rival.rows(TOTALS).await, numbered_totals(0..next));
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_archive_every_delta_comes_from_the_node() {
    let anvil = Service::start("anvil", &[]);
    let (mut through_proxy, meddler) = proxy(&anvil).await;
    through_proxy["cacheEnabled"] = false.into();
    for archive in [true, false] {
        through_proxy["archive"] = archive.into();
        *meddler.lock() = Box::new(|_, _| ());
        let warehouse = Fixture::on(&[], through_proxy.clone()).await;
        warehouse.create("t", &KEYED).await;
        warehouse.csv("t", &numbered_csv(0..30_000)).await;
        warehouse.csv("t", &numbered_csv(30_000..30_001)).await;
        assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..30_001));
        *meddler.lock() = Box::new(|_, reply| _ = reply["result"].as_array_mut().map(Vec::clear));
        assert_eq!(warehouse.sql(TOTALS).await.is_ok(), archive);
    }
}
