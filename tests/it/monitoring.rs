//! What the server counts, as `/api/activity` and `/metrics` show it.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Reply, Server, Service, eventually, settings, template};

/// Each sample's value, by its name and labels as they are written.
async fn scrape(server: &Server) -> HashMap<String, f64> {
    let reply = server.get("/metrics").await;
    assert!(reply.status == 200 && reply.media_type.starts_with("text/plain; version=0.0.4"));
    let samples =
        reply.text().lines().filter_map(|line| line.strip_prefix("smartviews_")?.rsplit_once(' '));
    samples.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

#[tokio::test]
async fn both_routes_count_what_the_replies_said() {
    let server =
        Server::start(&settings(&[], json!({ "maxCacheSize": 7, "maxCacheSizeInKB": 9 })), &[]);
    let idle = server.get("/api/activity").await.expect(200);
    assert_eq!(json!([idle["answers"], idle["hitRate"], idle["meanMs"]]), json!([0, null, null]));
    let mut table = template("t", &["a:int", "b:int"]);
    table["views"] = json!([{ "name": "v", "fields": ["a"] }]);
    server.post("/api/tables", &table).await.expect(201);

    let loaded = Reply::to(server.csv_request("t", "a,b\n1,1\n1,2\n2,2")).await.expect(200);
    let mut answers = vec![server.sql("SELECT a, b, count(*) FROM t GROUP BY ALL").await];
    for _ in 0..3 {
        answers.push(server.get("/api/tables/t/views/v").await.expect(200));
    }
    let updated = server.sql("UPDATE t SET b = 3 WHERE a = 1").await;
    answers.push(server.get("/api/tables/t/views/v").await.expect(200));
    server.sql("SELECT 1").await;
    server.post("/api/sql", &json!({ "sql": "SELECT c FROM t" })).await.expect(400);

    let cached = server.get("/api/cache").await.expect(200);
    let bytes: u64 =
        cached.as_array().unwrap().iter().map(|view| view["bytes"].as_u64().unwrap()).sum();
    let total = |pointer| {
        answers.iter().map(|it| it.pointer(pointer).unwrap().as_f64().unwrap()).sum::<f64>()
    };
    let activity = server.get("/api/activity").await.expect(200);
    let expected = json!({
        "answers": 5, "fromViews": 4, "exactHits": 2, "hitRate": 0.8,
        "answersPerSecond": activity["answersPerSecond"], "meanMs": activity["meanMs"],
        "inFlight": 0, "liveQueries": 0, "factsWritten": 5, "uptimeSeconds": activity["uptimeSeconds"],
        "cache": { "views": 2, "bytes": bytes, "maxViews": 7, "maxBytes": 9216 },
    });
    assert_eq!(activity, expected);

    let metrics = scrape(&server).await;
    let number = |value: &Value| value.as_f64().unwrap();
    let view_route = r#"{method="GET",route="/api/tables/{table}/views/{view}",status="200"}"#;
    let expected = [
        (r#"answers_total{plan="from-facts"}"#, 1.0),
        (r#"answers_total{plan="roll-up"}"#, 1.0),
        (r#"answers_total{plan="exact-hit"}"#, 2.0),
        (r#"answers_total{plan="plus-deltas"}"#, 1.0),
        (r#"answers_total{plan="roll-up-plus-deltas"}"#, 0.0),
        ("answer_seconds_total", total("/timings/totalMs") / 1000.0),
        ("delta_facts_total", total("/plan/0/deltaFacts")),
        ("facts_written_total", 5.0),
        ("gas_used_total", number(&loaded["gasUsed"]) + number(&updated["rows"][0][2])),
        ("cache_views", 2.0),
        ("cache_bytes", bytes as f64),
        ("latest_block", 3.0),
        (r#"table_facts{table="t"}"#, 3.0),
        (&format!("http_requests_total{view_route}"), 4.0),
        (&format!("http_request_duration_seconds_count{view_route}"), 4.0),
        (r#"http_requests_total{method="POST",route="/api/sql",status="400"}"#, 1.0),
    ];
    for (name, value) in expected {
        assert!(
            metrics.get(name).is_some_and(|found| (found - value).abs() < 1e-9),
            "{name}: {metrics:?}"
        );
    }
}

#[tokio::test]
async fn callers_cannot_add_series_or_break_a_label() {
    let server = Server::start(&json!({}), &[]);
    server.post("/api/tables", &template(r#"a"b\"#, &["n:int"])).await.expect(201);
    let mut series = Vec::new();
    for word in ["ONE", "TWO", "THREE"] {
        server.get(&format!("/api/{word}")).await.expect(404);
        server.get(&format!("/api/tables/{word}")).await.expect(404);
        Reply::to(server.request(word.parse().unwrap(), "/api/health")).await.expect(405);
        series.push(scrape(&server).await.len());
    }
    assert_eq!(series[1], series[2]);
    assert_eq!(scrape(&server).await[r#"table_facts{table="a\"b\\"}"#], 0.0);
}

#[tokio::test]
async fn open_requests_count_until_their_callers_leave() {
    let server = Server::start(&json!({}), &[]);
    let open = async || {
        let activity = server.get("/api/activity").await.expect(200);
        json!([activity["liveQueries"], activity["inFlight"]])
    };
    let listener = server.request(Method::GET, "/api/live?sql=SELECT+1").send().await.unwrap();
    let waiting = json!({ "sql": "SELECT 1", "minBlock": 9 });
    tokio::select! {
        _ = server.post("/api/sql", &waiting) => panic!("it was never seen in flight"),
        () = eventually(async || open().await == json!([1, 1])) => drop(listener),
    }
    eventually(async || open().await == json!([0, 0])).await;
}

#[tokio::test]
async fn both_routes_answer_while_services_are_down() {
    let mut services = ["redis", "mariadb", "anvil"].map(|kind| Service::start(kind, &[]));
    let server = Server::start(&settings(&services.each_ref(), json!({})), &[]);
    server.post("/api/tables", &template("t", &["n:int"])).await.expect(201);
    for down in 0..=services.len() {
        services[..down].iter_mut().for_each(Service::kill);
        let metrics = scrape(&server).await;
        for (at, name) in ["cache", "mysql", "chain"].into_iter().enumerate() {
            assert_eq!(
                metrics[&format!("service_up{{service=\"{name}\"}}")],
                f64::from(at >= down)
            );
        }
        let shown = ["cache_views", "latest_block"].map(|name| metrics.contains_key(name));
        assert_eq!(shown, [down < 1, down < 3]);
        server.get("/api/activity").await.expect(200);
    }
}
