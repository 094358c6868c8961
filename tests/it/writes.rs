//! A write lands whole or not at all, once, and at a known cost.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::json;
use smartviews::{ErrorKind, Format, Input};

use crate::support::{
    Fixture, KEYED, Service, TOTALS, assert_mentions, numbered_csv, numbered_totals, parsed,
};

#[tokio::test]
async fn a_bad_last_row_of_a_large_input_publishes_nothing() {
    let warehouse = Fixture::embedded().await;
    warehouse.create("t", &KEYED).await;
    let block = warehouse.health().await.unwrap().block;
    let objects: Vec<_> = (0..70_000).map(|id| format!(r#"{{"id":{id},"n":1}}"#)).collect();
    let bad = r#"{"id":-1,"n":1.5}"#;
    let inputs = [
        (Format::Csv, numbered_csv(0..70_000) + "-1,many\n", ErrorKind::Invalid, "n"),
        (Format::Csv, numbered_csv(0..70_000) + ",1\n", ErrorKind::Invalid, "id"),
        (Format::Csv, numbered_csv(0..70_000) + "5,1\n", ErrorKind::Conflict, "id"),
        (Format::Ndjson, format!("{}\n{bad}", objects.join("\n")), ErrorKind::Invalid, "n"),
        (Format::Json, format!("[{},{bad}]", objects.join(",")), ErrorKind::Invalid, "n"),
    ];
    for (format, text, kind, column) in inputs {
        let error = warehouse.load("t", format, &text).await.unwrap_err();
        assert_eq!(
            (error.kind, error.row, error.column.as_deref()),
            (kind, Some(70_001), Some(column))
        );
    }
    assert_eq!(warehouse.health().await.unwrap().block, block);
}

#[tokio::test]
async fn primary_keys_of_any_type_stay_unique_over_restarts() {
    let mut warehouse = Fixture::embedded().await;
    warehouse.create("t", &KEYED).await;
    warehouse.create("pairs", &["p:text!", "q:text!"]).await;
    warehouse.csv("t", "id\n1\n2\n3\n-7").await;
    warehouse.csv("pairs", "p,q\nab,c\na,bc\nA,bc").await;
    for _ in 0..2 {
        for (table, text, row) in
            [("t", "id\n4\n2", 2), ("t", "id\n-7", 1), ("pairs", "p,q\nx,y\na,bc", 2)]
        {
            let error = warehouse.load(table, Format::Csv, text).await.unwrap_err();
            assert_eq!((error.kind, error.row), (ErrorKind::Conflict, Some(row)), "{error}");
        }
        warehouse = warehouse.restart().await;
    }
    assert_eq!(warehouse.csv("t", "id\n4\n0").await.facts, 6);
}

#[tokio::test]
async fn an_idempotency_key_lands_once_even_without_local_files() {
    let mut warehouse = Fixture::embedded().await;
    warehouse.create("t", &["id:bigint", "n:bigint"]).await;
    let inputs = [("small", numbered_csv(0..3)), ("staged", numbered_csv(3..30_000))];
    for added in [[3, 29_997], [0, 0], [0, 0]] {
        for ((key, text), added) in inputs.iter().zip(added) {
            let input = Input::bytes(Format::Csv, text.clone());
            assert_eq!(warehouse.append("t", &input, Some(key)).await.unwrap().added, added);
        }
        if added[0] == 0 {
            let wipe =
                |folder: &std::path::Path| std::fs::remove_dir_all(folder.join("archive")).unwrap();
            warehouse = warehouse.restart_after(wipe).await;
        }
    }
    let other = warehouse.append("t", &Input::bytes(Format::Csv, "n\n1"), Some("small")).await;
    assert_eq!(other.unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..30_000));
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_writes_share_transactions_and_keep_their_own_fates() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    warehouse.create("t", &KEYED).await;
    // Each row is sent three times: twice under one idempotency key, and once under none.
    let write = async |number: u64| {
        let (id, key) = (number / 3, (number / 3).to_string());
        let input = Input::bytes(Format::Csv, numbered_csv(id..id + 1));
        warehouse.append("t", &input, (number % 3 < 2).then_some(&key)).await
    };
    let outcomes = join_all((0..120).map(write)).await;
    let mut transactions = HashSet::<alloy::primitives::B256>::new();
    for [first, repeat, clash] in outcomes.as_chunks().0 {
        let (first, repeat) = (first.as_ref().unwrap(), repeat.as_ref().unwrap());
        assert_eq!((first.added, repeat.added), (1, 0));
        assert_eq!(clash.as_ref().unwrap_err().kind, ErrorKind::Conflict);
        transactions.extend(&first.transactions);
    }
    assert!(transactions.len() <= 10, "{} transactions", transactions.len());
    assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..40));
}

#[tokio::test]
async fn records_slice_bounds_the_facts_in_a_transaction() {
    let warehouse = Fixture::on(&[], json!({ "recordsSlice": 1000 })).await;
    warehouse.create("t", &KEYED).await;
    let written = warehouse.csv("t", &numbered_csv(0..2500)).await;
    assert_eq!((written.added, written.transactions.len()), (2500, 3 + 1));
    assert_eq!(warehouse.rows(TOTALS).await, numbered_totals(0..2500));
}

#[tokio::test]
async fn a_fact_costs_at_most_800_gas_in_a_hundred_and_300_in_ten_thousand() {
    let anvil = Service::start("anvil", &[]);
    for services in [&[][..], &[&anvil]] {
        let warehouse = Fixture::on(services, json!({})).await;
        let template = serde_json::from_str(include_str!("../../templates/ABCDE.json")).unwrap();
        warehouse.deploy(&parsed(&template)).await.unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for (keys, most) in [(0..100, 800), (100..10_100, 300)] {
            let mut row = |pk| {
                format!(
                    "{pk},{}\n",
                    [(); 5].map(|()| random.u16(1001..=2000).to_string()).join(",")
                )
            };
            let rows: String = keys.map(&mut row).collect();
            let written = warehouse.csv("ABCDE", &format!("pk,A,B,C,D,E\n{rows}")).await;
            assert!(written.gas_used <= most * written.added, "{written:?}");
        }
    }
}

#[tokio::test]
async fn a_row_past_the_limit_is_refused_and_one_below_it_spans_transactions() {
    let warehouse = Fixture::embedded().await;
    warehouse.create("t", &["note:text"]).await;
    let note: String = std::iter::repeat_with(fastrand::alphanumeric).take(300_000).collect();
    assert!(warehouse.json("t", &json!({ "note": note })).await.transactions.len() > 2);
    assert!(warehouse.rows("SELECT note FROM t").await == [note]);
    let error = warehouse
        .load("t", Format::Ndjson, &" ".repeat(17 << 20).replacen(' ', "{", 1))
        .await
        .unwrap_err();
    assert_eq!(error.kind, ErrorKind::TooLarge);
    assert_mentions(error, &["row 1", "16 MiB"]);
}
