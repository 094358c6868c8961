//! The HTTP routes, through the real binary.

use arrow::array::AsArray;
use arrow::datatypes::Decimal128Type;
use arrow::ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Reply, Server, Service, assert_mentions, numbered_csv, numbered_totals, settings, template,
};

const VIEW: &str = "/api/tables/shipments/views/by%20port%2F%7C";

fn shipments() -> Value {
    let mut table = template("shipments", &["id:bigint!", "port:text", "value:decimal(12,2)"]);
    table["views"] = json!([{ "name": "by port/|", "fields": ["port"], "operation": "SUM", "aggregationField": "value" }]);
    table
}

async fn send(server: &Server, media_type: &str, body: &str) -> Reply {
    let request = server.request(Method::POST, "/api/tables/shipments/facts");
    Reply::to(request.header("content-type", media_type).body(body.to_owned())).await
}

async fn from_template_to_answer(server: &Server, [chain, cache, merge]: [&str; 3]) {
    let health = server.get("/api/health").await.expect(200);
    let kinds = ["chain", "cache", "merge"].map(|part| &health[part]["kind"]);
    assert_eq!((&health["status"], json!(kinds)), (&json!("ok"), json!([chain, cache, merge])));

    let table = server.post("/api/tables", &shipments()).await.expect(201);
    assert_eq!(
        (&table["facts"], &table["columns"][2]["type"]),
        (&json!(0), &json!("decimal(12,2)"))
    );
    assert_eq!(server.post("/api/tables", &shipments()).await.expect(200), table);
    server.post("/api/tables", &template("SHIPMENTS", &["a:int"])).await.expect(409);
    assert_eq!(server.get("/api/tables").await.expect(200), json!([table]));

    let written = send(server, "application/json", r#"{"id":1,"port":"Piraeus","value":1200.25}"#)
        .await
        .expect(200);
    assert_eq!(
        (&written["added"], written["transactions"].as_array().unwrap().len()),
        (&json!(1), 1)
    );
    assert_eq!(server.get(VIEW).await.expect(200)["plan"][0]["source"], "facts");
    send(server, "application/x-ndjson", "{\"id\":2,\"port\":\"Piraeus\",\"value\":\"0.25\"}\n")
        .await
        .expect(200);
    send(server, "text/csv; charset=utf-8", "id,value\n9007199254740993,7").await.expect(200);

    let mut answer = server.get(VIEW).await.expect(200);
    answer["rows"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    let table = server.get("/api/tables/Shipments").await.expect(200);
    let expected = json!({
        "columns": [{ "name": "port", "type": "text" }, { "name": "sum_value", "type": "decimal(38,2)" }],
        "rows": [["Piraeus", "1200.50"], [null, "7.00"]],
        "asOf": [{ "table": "shipments", "facts": 3, "block": 4, "head": table["head"] }],
        "plan": [{ "table": "shipments", "source": "view", "kind": "plus-deltas", "deltaFacts": 2,
                   "deltaCostFactor": 450, "cost": 901,
                   "view": { "dimensions": ["port"], "rows": 1, "facts": 1 }, "engine": merge }],
        "timings": answer["timings"],
    });
    assert_eq!(answer, expected);
    assert_eq!(
        server.sql("SELECT min(id), max(id) FROM shipments").await["rows"],
        json!([[1, "9007199254740993"]])
    );
    let page = server.get("/api/tables/shipments/facts?from=1&limit=1").await.expect(200);
    assert_eq!(
        page["rows"][0].as_array().unwrap()[..4],
        [json!(2), json!("Piraeus"), json!("0.25"), json!(1)]
    );

    let cached = server.get("/api/cache").await.expect(200);
    assert_eq!(cached[0]["dimensions"], json!(["port"]));
    for status in [200, 404] {
        let path = format!("/api/cache/{}", cached[1]["id"].as_str().unwrap());
        Reply::to(server.request(Method::DELETE, &path)).await.expect(status);
    }
    assert_eq!(
        Reply::to(server.request(Method::DELETE, "/api/cache")).await.expect(200)["dropped"],
        1
    );
    assert_eq!(server.get(VIEW).await.expect(200)["plan"][0]["source"], "facts");
}

#[tokio::test]
async fn with_no_service() {
    from_template_to_answer(
        &Server::start(&settings(&[], json!({})), &[]),
        ["embedded", "memory", "embedded"],
    )
    .await;
}

#[tokio::test]
async fn on_anvil_redis_and_mysql_until_they_go_down() {
    let mut services = ["anvil", "redis", "mariadb"].map(|kind| Service::start(kind, &[]));
    let server = Server::start(&settings(&services.each_ref(), json!({})), &[]);
    from_template_to_answer(&server, ["rpc", "redis", "mysql"]).await;
    services[1].kill();
    assert_eq!(server.get("/api/health").await.expect(200)["status"], "degraded");
    server.get(VIEW).await.expect(200);
    services[0].kill();
    assert_mentions(server.get("/api/health").await.expect(503), &["chain node"]);
    assert_mentions(server.get(VIEW).await.expect(502), &["chain node"]);
}

#[tokio::test]
async fn csv_arrow_and_the_page_keep_text_as_text() {
    let server = Server::start(&json!({}), &[]);
    server.post("/api/tables", &template("<script>", &["=name:text", "n:int"])).await.expect(201);
    let facts = json!([{ "=name": "=cmd()", "n": -1 }, { "=name": "", "n": 2 }, { "n": 3 }, { "=name": "a,\"b\"\n" }]);
    server.post("/api/tables/%3Cscript%3E/facts", &facts).await.expect(200);
    let sql = json!({ "sql": r#"SELECT "=name", sum(n) FROM "<script>" GROUP BY 1 ORDER BY 2"# });
    let accepting = |media_type| {
        Reply::to(server.request(Method::POST, "/api/sql").json(&sql).header("accept", media_type))
    };
    assert_eq!(
        accepting("text/csv").await.text(),
        "'=name,sum_n\n'=cmd(),-1\n\"\",2\n,3\n\"a,\"\"b\"\"\n\",\n"
    );

    let stream = accepting("application/vnd.apache.arrow.stream").await.body;
    let rows = StreamReader::try_new(&stream[..], None).unwrap().next().unwrap().unwrap();
    assert_eq!(
        Vec::from_iter(rows["=name"].as_string::<i32>()),
        [Some("=cmd()"), Some(""), None, Some("a,\"b\"\n")]
    );
    assert_eq!(
        Vec::from_iter(rows["sum_n"].as_primitive::<Decimal128Type>()),
        [Some(-1), Some(2), Some(3), None]
    );
    assert_mentions(&rows.schema().metadata["smartviews.plan"], &["exact-hit"]);

    let page = server.get("/").await;
    assert!(page.text().contains("script") && !page.text().contains("<script>"));
}

#[tokio::test]
async fn parquet_has_the_rows_types_and_provenance_of_the_arrow_form() {
    let server = Server::start(&json!({}), &[]);
    let columns = [
        "a:boolean",
        "b:int",
        "c:decimal(38,2)",
        "d:double",
        "e:text",
        "f:date",
        "g:timestamp",
        "h:address",
        "i:bytes",
        "j:uint256",
    ];
    server.post("/api/tables", &template("t", &columns)).await.expect(201);
    let fact = json!({
        "a": true, "b": -1, "c": format!("{}.99", "9".repeat(36)), "d": 0.1, "e": "=1", "f": "0001-01-01",
        "g": "9999-12-31T23:59:59.999999Z", "h": format!("0x{:040}", 7), "i": "0x00ff", "j": "9".repeat(77),
    });
    server.post("/api/tables/t/facts", &json!([fact, {}])).await.expect(200);
    let sql =
        json!({ "sql": "SELECT *, sum(b), sum(c), sum(j), 1 AS b FROM t GROUP BY ALL ORDER BY a" });
    let accepting = async |media_type| {
        let request = server.request(Method::POST, "/api/sql").header("accept", media_type);
        let reply = Reply::to(request.json(&sql)).await;
        assert_eq!(reply.media_type, media_type);
        bytes::Bytes::from(reply.body)
    };
    let stream = accepting("application/vnd.apache.arrow.stream").await;
    let expected = StreamReader::try_new(&stream[..], None).unwrap().next().unwrap().unwrap();
    let file = accepting("application/vnd.apache.parquet").await;
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let (repeated, fields) = reader.schema().fields().split_last().unwrap();
    assert_eq!((&**repeated.name(), fields), ("b_1", &expected.schema().fields()[..13]));
    assert_eq!(
        reader.schema().metadata["smartviews.asOf"],
        expected.schema().metadata["smartviews.asOf"]
    );
    assert_eq!(reader.build().unwrap().next().unwrap().unwrap().columns(), expected.columns());
}

#[tokio::test]
async fn bad_requests_get_a_problem_document_and_change_nothing() {
    let server = Server::start(&json!({}), &[]);
    server.post("/api/tables", &shipments()).await.expect(201);
    let problem = send(&server, "text/csv", "id,value\n1,1\n2,1.0055").await.expect(400);
    assert_eq!((&problem["row"], &problem["column"]), (&json!(2), &json!("value")));
    let deep = format!("{{\"id\":{}", "[".repeat(100_000));
    let cases = [
        (send(&server, "application/json", r#"[{"id":1},{"id":1}]"#).await, 409, "row 2"),
        (send(&server, "application/json", r#"{"id":1,"prot":2}"#).await, 400, "prot"),
        (send(&server, "application/json", r#"[{"id":1},"#).await, 400, "JSON"),
        (send(&server, "application/json", &deep).await, 400, "JSON"),
        (send(&server, "text/plain", "id\n1").await, 415, "text/csv"),
        (server.post("/api/tables/none/facts", &json!({})).await, 404, "none"),
        (server.get("/api/tables/shipments/views/none").await, 404, "by port"),
        (server.get("/api/tables/shipments/facts?limit=x").await, 400, "limit"),
        (server.get("/api/none").await, 404, "route"),
        (server.post("/api/tables", &json!({ "address": "0x12" })).await, 400, "address"),
        (server.post("/api/sql", &json!({ "query": "" })).await, 400, "query"),
    ];
    for (reply, status, cause) in cases {
        assert_mentions(&reply.expect(status)["detail"], &[cause]);
    }
    assert_eq!(server.get("/api/tables/shipments").await.expect(200)["block"], 1);
}

#[tokio::test]
async fn a_body_too_large_for_memory_is_spooled_and_cleared_away() {
    let server = Server::start(&json!({}), &[]);
    server.post("/api/tables", &template("t", &["id:int", "n:bigint"])).await.expect(201);
    Reply::to(server.csv_request("t", &numbered_csv(0..300_000))).await.expect(200);
    let row = &server.sql("SELECT count(*), sum(n) FROM t").await["rows"][0];
    assert_eq!([format!("{}|{}", row[0], row[1])], numbered_totals(0..300_000));
    assert_eq!(server.folder.path().join("smartviews-data/spool").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_web_page_cannot_drive_the_server() {
    let server = Server::start(&json!({}), &[]);
    let cases = [
        ("host", "example.invalid", 403),
        ("host", "localhost.example.invalid:3000", 403),
        ("origin", "http://example.invalid", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("referer", "http://example.invalid/page", 403),
        ("host", "localhost:3000", 200),
        ("origin", &server.url, 200),
        ("sec-fetch-site", "same-origin", 200),
    ];
    for (name, value, status) in cases {
        Reply::to(server.request(Method::DELETE, "/api/cache").header(name, value))
            .await
            .expect(status);
    }
}
