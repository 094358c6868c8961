//! Corrections and changes of definition: as deltas, over restarts, in the past, in races and in reorgs.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use smartviews::{ErrorKind, Moment, PlanKind, Request};

use crate::support::{Fixture, KEYED, Service, TOTALS, assert_mentions, call, lines};

const CITIES: &str = "CREATE TABLE t (id int PRIMARY KEY, city text, country text, n int) WITH (hierarchy = 'city, country')";

#[tokio::test]
async fn a_cached_view_takes_a_correction_as_deltas_and_serves_the_past() {
    let warehouse = Fixture::embedded().await;
    warehouse.create("t", &KEYED).await;
    warehouse.rows("INSERT INTO t SELECT value, value FROM generate_series(1, 100)").await;
    let sql = "SELECT count(*), sum(n), max(n) FROM t";
    let first = warehouse.sql(sql).await.unwrap().as_of[0].block;
    warehouse.rows("UPDATE t SET n = 0 WHERE id > 98").await;
    warehouse.rows("DELETE FROM t WHERE id = 1").await;

    // The view is older than the first of these, and later than the last.
    for (block, expected, facts, deltas) in [
        (first + 1, "100|4851|98", 100, 4),
        (first + 2, "99|4850|98", 99, 1),
        (first, "100|5050|100", 100, 5),
    ] {
        let answer = warehouse
            .execute(&Request { as_of: Some(Moment::Block(block)), ..Request::new(sql) })
            .await
            .unwrap();
        assert_eq!(
            (lines(&answer), answer.as_of[0].facts, answer.as_of[0].block),
            (vec![expected.into()], facts, block)
        );
        assert_eq!(
            (answer.plan[0].kind, answer.plan[0].delta_facts),
            (PlanKind::PlusDeltas, deltas)
        );
        warehouse.cached_views().await.unwrap();
    }
    let ids = warehouse
        .facts("t", 97, 3)
        .await
        .unwrap()
        .text_rows()
        .into_iter()
        .map(|row| row[2].clone().unwrap());
    assert_eq!(Vec::from_iter(ids), ["97", "100", "101"]);
    for (block, cause) in [(0, "did not exist yet"), (99, "past the chain's latest")] {
        let refused = warehouse
            .execute(&Request { as_of: Some(Moment::Block(block)), ..Request::new(sql) })
            .await;
        assert_mentions(refused.unwrap_err(), &[cause]);
    }
}

#[tokio::test]
async fn a_time_means_the_last_commit_by_then() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    warehouse.create("t", &KEYED).await;
    for (id, seconds) in [(1, 4_000_000_000_i64), (2, 4_000_000_100)] {
        call(&anvil, "evm_setNextBlockTimestamp", json!([seconds])).await;
        warehouse.csv("t", &format!("id,n\n{id},{id}")).await;
    }
    for (seconds, expected) in [
        (3_999_999_999, "0|NULL"),
        (4_000_000_000, "1|1"),
        (4_000_000_099, "1|1"),
        (5_000_000_000, "2|3"),
    ] {
        let as_of = chrono::DateTime::from_timestamp(seconds, 0).map(Moment::Time);
        assert_eq!(
            lines(&warehouse.execute(&Request { as_of, ..Request::new(TOTALS) }).await.unwrap()),
            [expected]
        );
    }

    let next = warehouse.health().await.unwrap().block + 1;
    let waiting = Request { min_block: Some(next), ..Request::new(TOTALS) };
    let writing = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        warehouse.csv("t", "id,n\n3,3").await
    };
    assert_eq!(lines(&tokio::join!(warehouse.execute(&waiting), writing).0.unwrap()), ["3|6"]);
}

#[tokio::test]
async fn they_outlast_a_restart_and_the_loss_of_the_archive_or_its_keys() {
    let mut warehouse = Fixture::embedded().await;
    for sql in [
        CITIES,
        "INSERT INTO t VALUES (1, 'a', 'x', 1), (2, 'b', 'x', 2), (3, 'c', 'x', 4)",
        "DELETE FROM t WHERE id = 2",
        "ALTER TABLE t ADD COLUMN note text",
        "UPDATE t SET country = 'y', note = 'moved' WHERE id = 3",
        "ALTER TABLE t RENAME TO trips",
        "CREATE MATERIALIZED VIEW totals AS SELECT country, sum(n), max(note) FROM trips GROUP BY 1",
        "ALTER TABLE trips RENAME TO journeys",
    ] {
        warehouse.rows(sql).await;
    }
    let only_entry =
        |folder: std::path::PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    for lost in ["nothing", "keys", "everything"] {
        let lose = |folder: &std::path::Path| match lost {
            "keys" => {
                std::fs::remove_file(only_entry(only_entry(folder.join("archive"))).join("keys"))
                    .unwrap()
            }
            "everything" => std::fs::remove_dir_all(folder.join("archive")).unwrap(),
            _ => {}
        };
        warehouse = warehouse.restart_after(lose).await;
        assert_eq!(
            lines(&warehouse.view("journeys", "totals").await.unwrap()),
            ["x|1|NULL", "y|4|moved"]
        );
        for taken in ["3, 'd', 'x'", "4, 'c', 'x'"] {
            let refused = warehouse
                .sql(&format!("INSERT INTO journeys (id, city, country) VALUES ({taken})"))
                .await;
            assert_eq!(refused.unwrap_err().kind, ErrorKind::Conflict);
        }
        warehouse.rows("INSERT INTO journeys (id, city, country) VALUES (2, 'b', 'z')").await;
        warehouse.rows("DELETE FROM journeys WHERE id = 2").await;
    }
}

#[tokio::test]
async fn a_dropped_or_renamed_table_stays_so_in_a_shared_catalog() {
    let (anvil, mysql) = (Service::start("anvil", &[]), Service::start("mariadb", &[]));
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    let address = warehouse.create("t", &KEYED).await;
    warehouse.create("u", &KEYED).await;
    warehouse.csv("t", "id,n\n1,5").await;
    let warehouse = warehouse.reconfigure(&[&anvil, &mysql], json!({})).await;
    assert_eq!(
        warehouse.sql("ALTER TABLE u RENAME TO T").await.unwrap_err().kind,
        ErrorKind::Conflict
    );
    assert_eq!(warehouse.rows("DROP TABLE t").await, [format!("t|{address:#x}")]);
    warehouse.rows("ALTER TABLE u RENAME TO v").await;
    let warehouse = warehouse.restart().await;
    assert_eq!(warehouse.rows("SELECT table_name FROM information_schema.tables").await, ["v"]);
    warehouse.attach(address, None).await.unwrap();
    assert_eq!(warehouse.rows(TOTALS).await, ["1|5"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn updates_that_race_are_all_counted() {
    let anvil = Service::start("anvil", &[]);
    let (first, second) =
        (Fixture::on(&[&anvil], json!({})).await, Fixture::on(&[&anvil], json!({})).await);
    second.attach(first.create("t", &KEYED).await, None).await.unwrap();
    first.csv("t", "id,n\n1,0").await;
    join_all((0..12).map(|turn| [&first, &second][turn % 2].rows("UPDATE t SET n = n + 1"))).await;
    assert_eq!(second.rows(TOTALS).await, ["1|12"]);

    let once = "INSERT INTO t SELECT 7, 0 WHERE NOT EXISTS (SELECT 1 FROM t WHERE id = 7)";
    join_all((0..6).map(|turn| [&first, &second][turn % 2].rows(once))).await;
    assert_eq!(second.rows(TOTALS).await, ["2|12"]);

    first.rows("ALTER TABLE t ADD COLUMN note text").await;
    second.csv("t", "id,note\n2,seen").await;
    assert_eq!(first.rows("SELECT max(note) FROM t").await, ["seen"]);
}

#[tokio::test]
async fn a_reorg_undoes_them() {
    let anvil = Service::start("anvil", &[]);
    let warehouse = Fixture::on(&[&anvil], json!({})).await;
    warehouse.rows(CITIES).await;
    warehouse.rows("INSERT INTO t VALUES (1, 'a', 'x', 1), (2, 'b', 'x', 2)").await;
    let fork = call(&anvil, "evm_snapshot", json!([])).await;
    for sql in [
        "DELETE FROM t WHERE id = 1",
        "UPDATE t SET country = 'y'",
        "ALTER TABLE t ADD COLUMN note text",
    ] {
        warehouse.rows(sql).await;
    }
    assert_eq!(warehouse.rows(TOTALS).await, ["1|2"]);
    assert_eq!(warehouse.rows("SELECT * FROM t").await, ["2|b|y|2|NULL"]);

    call(&anvil, "evm_revert", json!([fork])).await;
    call(&anvil, "anvil_mine", json!([9])).await;
    assert_eq!(warehouse.rows(TOTALS).await, ["2|3"]);
    assert_eq!(warehouse.rows("SELECT * FROM t").await, ["1|a|x|1", "2|b|x|2"]);
    for taken in ["1, 'c', 'x', 0", "3, 'b', 'y', 0"] {
        assert_eq!(
            warehouse.sql(&format!("INSERT INTO t VALUES ({taken})")).await.unwrap_err().kind,
            ErrorKind::Conflict
        );
    }
}
