//! MySQL does the merge, and no failure of one merge leaks rows into the next.

use std::time::Duration;

use serde_json::json;
use smartviews::ErrorKind;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};

use crate::support::{Fixture, Service, assert_mentions, numbered_csv, numbered_totals};

const FACTS: u64 = 150_000;
const LONG_MERGE: &str = "SELECT id, count(*), sum(n) FROM t GROUP BY id";

async fn loaded() -> (Service, Fixture, MySqlConnection) {
    let mysql = Service::start("mariadb", &[]);
    let warehouse = Fixture::on(&[&mysql], json!({ "cacheEnabled": false })).await;
    warehouse.create("t", &["id:bigint", "n:bigint"]).await;
    warehouse.csv("t", &numbered_csv(0..FACTS)).await;
    let admin = MySqlConnection::connect(&mysql.url()).await.unwrap();
    (mysql, warehouse, admin)
}

/// Enough merges to go round every pooled connection.
async fn later_merges_are_right(warehouse: &Fixture) {
    for _ in 0..8 {
        assert_eq!(
            warehouse.rows("SELECT count(*), sum(n) FROM t").await,
            numbered_totals(0..FACTS)
        );
    }
}

/// Waits until a merge is filling its table, and returns its connection's id.
async fn merging(admin: &mut MySqlConnection) -> i64 {
    let sql = "SELECT CAST(id AS SIGNED) FROM information_schema.processlist WHERE info LIKE 'INSERT INTO smartviews_merge%'";
    loop {
        if let Some(row) = sqlx::query(sql).fetch_optional(&mut *admin).await.unwrap() {
            return row.get(0);
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_that_is_cancelled_or_loses_its_connection() {
    let (_mysql, warehouse, mut admin) = loaded().await;
    let long_merge = || {
        let warehouse = warehouse.clone();
        tokio::spawn(async move { warehouse.sql(LONG_MERGE).await })
    };

    let request = long_merge();
    let id = merging(&mut admin).await;
    sqlx::raw_sql(AssertSqlSafe(format!("KILL {id}"))).execute(&mut admin).await.unwrap();
    let answer = request.await.unwrap().unwrap();
    assert_eq!(answer.row_count() as u64, FACTS);
    assert!(answer.text_rows().iter().all(|row| row[1].as_deref() == Some("1")));
    later_merges_are_right(&warehouse).await;

    let request = long_merge();
    merging(&mut admin).await;
    request.abort();
    assert!(request.await.unwrap_err().is_cancelled());
    later_merges_are_right(&warehouse).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn down_is_an_error_that_names_it_and_a_restart_mends_it() {
    let (mut mysql, warehouse, _) = loaded().await;
    mysql.restart();
    later_merges_are_right(&warehouse).await;

    mysql.kill();
    let (query, health) = tokio::join!(warehouse.sql("SELECT count(*) FROM t"), warehouse.health());
    for error in [query.unwrap_err(), health.unwrap_err()] {
        assert_eq!(error.kind, ErrorKind::Service);
        assert_mentions(error, &["MySQL", &mysql.port.to_string()]);
    }
    mysql.restart();
    later_merges_are_right(&warehouse).await;
}

#[tokio::test]
async fn the_roll_up_and_merge_run_as_sql_unless_configured_not_to() {
    let mysql = Service::start("mariadb", &["--general-log", "--log-output=TABLE"]);
    let mut admin = MySqlConnection::connect(&mysql.url()).await.unwrap();
    for (engine, statements) in [("embedded", 0), ("mysql", 2)] {
        let warehouse = Fixture::on(&[&mysql], json!({ "mergeEngine": engine })).await;
        warehouse.create("t", &["a:int", "b:int"]).await;
        warehouse.csv("t", "a,b\n1,1\n1,2").await;
        warehouse.rows("SELECT a, b, count(*) FROM t GROUP BY a, b").await;
        warehouse.csv("t", "a,b\n1,3").await;
        assert_eq!(warehouse.rows("SELECT a, count(*) FROM t GROUP BY a").await, ["1|3"]);
        let logged = "SELECT count(*) FROM mysql.general_log WHERE argument RLIKE 'SUM[(]c.*smartviews_merge GROUP BY c0'
                      AND thread_id <> connection_id()";
        let count: i64 = sqlx::query_scalar(logged).fetch_one(&mut admin).await.unwrap();
        assert_eq!(count, statements);
    }
}

#[tokio::test]
async fn the_widest_view_merges_and_a_wider_one_is_refused() {
    let mysql = Service::start("mariadb", &[]);
    let warehouse = Fixture::on(&[&mysql], json!({})).await;
    let columns: Vec<_> = (0..334).map(|at| format!("c{at}:uint256")).collect();
    warehouse.create("t", &Vec::from_iter(columns.iter().map(String::as_str))).await;
    warehouse.csv("t", "c332\n7").await;
    let sums = Vec::from_iter((0..333).map(|at| format!("sum(c{at})"))).join(",");
    assert!(warehouse.rows(&format!("SELECT min(c0), {sums} FROM t")).await[0].ends_with("NULL|7"));
    let error = warehouse.sql(&format!("SELECT {sums}, sum(c333) FROM t")).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::TooLarge);
}
