//! SQL over HTTP: its options, live queries, and clients that go away.

use std::time::Duration;

use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::support::{KEYED, Reply, Server, Service, TOTALS, assert_mentions, settings, template};

struct Listener(Response, String);

impl Listener {
    async fn to(server: &Server, sql: &str) -> Self {
        let response =
            server.request(Method::GET, "/api/live").query(&[("sql", sql)]).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(response, String::new())
    }

    async fn next(&mut self) -> Value {
        while !self.1.contains("\n\n") {
            let chunk = tokio::time::timeout(Duration::from_secs(60), self.0.chunk()).await;
            self.1 += str::from_utf8(&chunk.unwrap().unwrap().unwrap()).unwrap();
        }
        let event: String = self.1.drain(..self.1.find("\n\n").unwrap() + 2).collect();
        match event.split_once("data: ") {
            Some((_, data)) => serde_json::from_str(data).unwrap(),
            None => Box::pin(self.next()).await,
        }
    }
}

async fn server(services: &[&Service], more: Value) -> Server {
    let server = Server::start(&settings(services, more), &[]);
    server.post("/api/tables", &template("t", &KEYED)).await.expect(201);
    server
}

#[tokio::test]
async fn a_read_only_request_writes_nothing() {
    let server = server(&[], json!({})).await;
    server.sql("INSERT INTO t VALUES (1, 1)").await;
    let before = server.get("/api/tables").await.expect(200);
    for (sql, status) in [
        ("INSERT INTO t VALUES (2, 2)", 403),
        ("UPDATE t SET n = 2", 403),
        ("DELETE FROM t", 403),
        ("CREATE TABLE u (n int)", 403),
        ("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t", 403),
        ("DROP TABLE t", 403),
        (TOTALS, 200),
        ("EXPLAIN ANALYZE SELECT * FROM t", 200),
        ("DESCRIBE t", 200),
    ] {
        server.post("/api/sql", &json!({ "sql": sql, "readOnly": true })).await.expect(status);
    }
    assert_eq!(server.get("/api/tables").await.expect(200), before);
}

#[tokio::test]
async fn a_request_and_a_live_query_say_why_when_asked() {
    let server = server(&[], json!({})).await;
    server.sql("INSERT INTO t VALUES (1, 1), (2, 2)").await;
    assert_eq!(server.sql(TOTALS).await.get("why"), None);
    let id = server.get("/api/cache").await.expect(200)[0]["id"].take();
    let measures = json!(["count", "count_n", "sum_n"]);
    let expected = json!([{
        "table": "t", "wanted": { "dimensions": [], "filter": [], "measures": measures },
        "sources": [
            { "source": "view", "id": id, "dimensions": [], "filter": [], "measures": measures,
              "rows": 1, "deltaFacts": 0, "cost": 1.0, "chosen": true, "reason": null },
            { "source": "facts", "id": null, "dimensions": [], "filter": [], "measures": [],
              "rows": null, "deltaFacts": 2, "cost": 900.0, "chosen": false, "reason": null },
        ],
    }]);
    let answer = server.post("/api/sql", &json!({ "sql": TOTALS, "explain": true })).await;
    assert_eq!(answer.expect(200)["why"], expected);
    let live =
        server.request(Method::GET, "/api/live").query(&[("sql", TOTALS), ("explain", "true")]);
    assert_eq!(Listener(live.send().await.unwrap(), String::new()).next().await["why"], expected);
}

#[tokio::test]
async fn a_block_that_does_not_come_is_no_fault_of_the_server() {
    let server = server(&[], json!({})).await;
    for (sql, block, status, cause) in [
        (TOTALS, 9, 409, "did not reach"),
        (TOTALS, u64::MAX, 400, "at most"),
        ("SELECT $1", 9, 400, "parameters"),
    ] {
        let reply = server.post("/api/sql", &json!({ "sql": sql, "minBlock": block })).await;
        assert_mentions(reply.expect(status), &[cause]);
    }
}

#[tokio::test]
async fn a_request_takes_parameters_and_a_moment() {
    let server = server(&[], json!({})).await;
    let insert = r#"{"sql": "INSERT INTO t VALUES ($1, $2)", "params": ["1", 9007199254740993]}"#;
    let written =
        Reply::to(server.request(Method::POST, "/api/sql").body(insert)).await.expect(200);
    assert_eq!(written["effect"], json!({ "command": "INSERT", "rows": 1 }));
    server.sql("DELETE FROM t").await;
    let then =
        json!({ "sql": "SELECT n FROM t", "asOf": written["asOf"][0]["block"], "minBlock": 1 });
    assert_eq!(
        server.post("/api/sql", &then).await.expect(200)["rows"],
        json!([["9007199254740993"]])
    );
    let later = json!({ "sql": TOTALS, "asOf": "2999-01-01T00:00:00+02:00" });
    assert_eq!(server.post("/api/sql", &later).await.expect(200)["rows"], json!([[0, null]]));
    for (request, cause) in [
        (json!({ "sql": TOTALS, "asOf": "yesterday" }), "asOf"),
        (json!({ "sql": "DELETE FROM t", "asOf": 1 }), "asOf"),
        (json!({ "sql": "SELECT $1", "params": [[1]] }), "params"),
    ] {
        assert_mentions(&server.post("/api/sql", &request).await.expect(400)["detail"], &[cause]);
    }
}

#[tokio::test]
async fn an_answer_is_pushed_only_when_it_changes_whoever_writes() {
    let anvil = Service::start("anvil", &[]);
    let (server, other) =
        (server(&[&anvil], json!({})).await, Server::start(&settings(&[&anvil], json!({})), &[]));
    let address = server.get("/api/tables/t").await.expect(200)["address"].take();
    other.post("/api/tables", &json!({ "address": address })).await.expect(201);
    let mut listener = Listener::to(&server, "SELECT sum(12 / n) FROM t WHERE id < 10").await;
    assert_eq!(listener.next().await["rows"], json!([[null]]));
    server.sql("INSERT INTO t VALUES (1, 2)").await;
    assert_eq!(listener.next().await["rows"], json!([[6]]));

    server.sql("INSERT INTO t VALUES (10, 1)").await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    other.sql("UPDATE t SET n = 0 WHERE id = 1").await;
    assert_mentions(&listener.next().await["detail"], &["division by zero"]);
    other.sql("UPDATE t SET n = 3 WHERE id = 1").await;
    assert_eq!(listener.next().await["rows"], json!([[4]]));

    for (sql, status) in [("DELETE FROM t", 400), ("SELECT * FROM nowhere", 404)] {
        Reply::to(server.request(Method::GET, "/api/live").query(&[("sql", sql)]))
            .await
            .expect(status);
    }
    assert_eq!(server.sql(TOTALS).await["rows"], json!([[2, 4]]));
}

#[tokio::test]
async fn a_tumbling_window_moves_on_with_no_write() {
    let server = server(&[], json!({})).await;
    server.sql("INSERT INTO t VALUES (1, 1)").await;
    let sql = "SELECT date_bin(INTERVAL '1 second', now()) AS start, count(*) FROM t WHERE _time >= date_bin(INTERVAL '1 second', now())";
    let mut listener = Listener::to(&server, sql).await;
    let (first, second) =
        (listener.next().await["rows"][0].take(), listener.next().await["rows"][0].take());
    assert!(first[0].as_str() < second[0].as_str());
    assert_eq!(second[1], 0);
}

#[tokio::test]
async fn a_listener_that_does_not_read_holds_nobody_up() {
    let server = server(&[], json!({})).await;
    server.sql("INSERT INTO t VALUES (0, 0)").await;
    let mut slow = Listener::to(&server, "SELECT count(*), repeat('x', 4000000) FROM t").await;
    let mut quick = Listener::to(&server, "SELECT count(*) FROM t").await;
    for count in 1..=30 {
        assert_eq!(quick.next().await["rows"], json!([[count]]));
        server.sql(&format!("INSERT INTO t VALUES ({count}, 0)")).await;
    }
    let mut answers = 1;
    while slow.next().await["rows"][0][0] != 31 {
        answers += 1;
    }
    assert!(answers < 31, "it was sent every state");
}

#[tokio::test]
async fn a_query_whose_client_has_gone_is_cancelled() {
    let server = server(&[], json!({ "queryTimeoutSeconds": 100_000 })).await;
    server.sql("INSERT INTO t SELECT value, value FROM generate_series(1, 200000)").await;
    // It keeps the table's other writes waiting for as long as it runs.
    let endless = json!({ "sql": "DELETE FROM t WHERE n > (SELECT max(a.n + b.n) FROM t a, t b)" });
    let request =
        server.request(Method::POST, "/api/sql").json(&endless).timeout(Duration::from_secs(1));
    assert!(request.send().await.unwrap_err().is_timeout());
    let next =
        tokio::time::timeout(Duration::from_secs(60), server.sql("DELETE FROM t WHERE id = 1"));
    assert_eq!(next.await.unwrap()["effect"]["rows"], 1);
}
