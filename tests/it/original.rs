//! The original server's routes, through the real binary.

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Reply, Server, Service, assert_mentions, eventually, settings};

fn sales() -> Value {
    let view = |name, fields: &[&str], operation| json!({ "name": name, "fields": fields, "operation": operation, "aggregationField": "price", "frequency": 7 });
    json!({
        "name": "SALES",
        "struct_Name": "Sale",
        "template": {
            "properties": [{ "key": "pk" }, { "key": "Port" }, { "key": "Tons" }, { "key": "Price" }],
            "create_table": "CREATE TEMPORARY TABLE s(pk int not null primary key, port varchar(25), tons FLOAT(2), price numeric(8,2));",
        },
        "views": [view("port|tons(SUM)", &["port", "tons"], "SUM"), view("port(SUM)", &["port"], "SUM"),
                  view("tons(SUM)", &["tons"], "SUM"), view("port(AVERAGE)", &["port"], "AVERAGE")],
    })
}

fn with_files(settings: &Value) -> Server {
    let server = Server::start(settings, &[]);
    server.write("templates/sales.json", sales().to_string());
    let facts = json!([{ "pk": 0, "Port": "a\\\"operation", "Tons": 10, "Price": "12.30" }, { "pk": 1, "Tons": 0.5, "Price": 1 }]);
    server.write("test_data/benchmarks/two.json", facts.to_string());
    server
}

async fn ok(server: &Server, path: &str) -> Value {
    server.get(path).await.expect(200)
}

async fn deploy(server: &Server) -> Value {
    let filename = ok(server, "/new_contract/sales").await["filename"].take();
    ok(server, &format!("/deployContract/{}", filename.as_str().unwrap())).await
}

#[track_caller]
fn message(reply: &Reply, status: u16) -> String {
    let body: Value = serde_json::from_slice(&reply.body).unwrap();
    assert_eq!((reply.status, &body["status"]), (status, &json!("ERROR")), "{body}");
    body["message"].as_str().unwrap().into()
}

/// The groups, and the types of the steps.
async fn view(server: &Server, name: &str) -> (Value, String) {
    let reply = server.get(&format!("/getViewByName/{name}/sales.json")).await;
    let (groups, rest) = reply.text().split_once("operation").unwrap();
    let rest: Value = serde_json::from_str(&format!("{{\"operation{rest}")).unwrap();
    let steps =
        rest["matSteps"].as_array().unwrap().iter().map(|step| step["type"].as_str().unwrap());
    let groups = format!("{}}}", groups.trim_end_matches('"').trim_end_matches(','));
    (serde_json::from_str(&groups).unwrap(), Vec::from_iter(steps).join(" "))
}

async fn every_route_has_the_original_shape(server: &Server) {
    for path in [
        "/getcount",
        "/allfacts",
        "/getFactById/0",
        "/groupbyId/0",
        "/load_dataset/two",
        "/getViewByName/x/sales",
    ] {
        assert_eq!(message(&server.get(path).await, 400), "Contract not deployed");
    }
    let generated =
        json!({ "message": "OK", "filename": "SALES.sol", "template": sales()["template"] });
    assert_eq!(ok(server, "/new_contract/sales.json").await, generated);
    let deployed = deploy(server).await;
    assert!(deployed["status"] == "OK" && deployed["options"]["jsonInterface"].is_array());
    assert_eq!(ok(server, "/load_dataset/two.json").await, json!({ "message": "OK" }));

    let fact = ok(server, "/getFactById/1").await;
    assert_eq!(fact["payload"], r#"{"pk":1,"Tons":0.5,"Price":1}"#);
    assert!(fact["timestamp"].as_str().unwrap().parse::<u64>().unwrap() > 1_700_000_000);
    let range = ok(server, "/getFactsFromTo/1/2").await;
    assert_eq!(
        range[0],
        json!({ "pk": 1, "Tons": 0.5, "Price": 1, "timestamp": fact["timestamp"] })
    );
    assert!(range[1]["time"].is_number() && range[2].is_null());

    let (odd, none) = (r#"{"port":"a\\\"operation"}"#, r#"{"port":null}"#);
    let both =
        json!({ r#"{"port":"a\\\"operation","tons":10}"#: 12.3, r#"{"port":null,"tons":0.5}"#: 1 });
    assert_eq!(
        view(server, "port|tons(SUM)").await,
        (both.clone(), "bcFetch sqlCalculationInitial cacheSave".into())
    );
    assert_eq!(view(server, "port%7Ctons(SUM)").await, (both, "cacheFetch".into()));
    assert_eq!(
        view(server, "port(SUM)").await,
        (json!({ odd: 12.3, none: 1 }), "cacheFetch sqlReduction cacheSave".into())
    );

    let form = server
        .request(Method::POST, "/addFact")
        .header("content-type", "application/x-www-form-urlencoded");
    assert!(
        Reply::to(form.body("pk=2&port=&tons=10&price=2")).await.expect(200)["transactionHash"]
            .is_string()
    );
    server.post("/addFact", &json!({ "pk": 3 })).await.expect(200);
    assert_eq!(server.get("/getCount/").await.text(), "4");
    assert_eq!(ok(server, "/allfacts").await.as_array().unwrap().len(), 5);
    let merged = "cacheFetch bcFetchDeltas sqlCalculationDeltas sqlMergeCachedWithDeltas cacheSave";
    assert_eq!(view(server, "port(SUM)").await, (json!({ odd: 12.3, none: 3 }), merged.into()));
    let reduced = "cacheFetch bcFetchDeltas sqlCalculationDeltas sqlReduction sqlMergeReducedCachedWithDeltas cacheSave";
    let by_tons = json!({ r#"{"tons":10}"#: 14.3, r#"{"tons":0.5}"#: 1, r#"{"tons":null}"#: null });
    assert_eq!(view(server, "tons(SUM)").await, (by_tons, reduced.into()));
    assert_eq!(
        view(server, "port(AVERAGE)").await.0[none],
        json!({ "count": 2, "sum": 3, "average": 1.5 })
    );
    let answer = ok(server, "/getViewByName/port(SUM)/sales").await;
    let about = ["operation", "groupByFields", "field", "viewName"].map(|key| &answer[key]);
    assert_eq!(json!(about), json!(["SUM", ["port"], "price", "port(SUM)"]));
    assert_eq!(message(&server.get("/getViewByName/none/sales").await, 200), "view not found");

    let record = ok(server, "/groupbyId/0").await;
    assert_eq!(
        (&record["latFact"], &record["cols"]),
        (&json!("1"), &json!(r#"{"fields":["Port","Tons"]}"#))
    );
    let struck =
        json!({ "groupByID": "", "timeStamp": "0", "latFact": "0", "cols": "", "sz": "0" });
    assert_eq!(ok(server, "/groupbyId/1").await, struck);

    assert_mentions(server.get("/dashboard").await.text(), &["/form/sales.json", "block"]);
    assert_mentions(server.get("/form/sales").await.text(), &["Price", "port(AVERAGE)"]);
    assert_eq!(
        std::fs::read_to_string(server.folder.path().join("templates/sales.json")).unwrap(),
        sales().to_string()
    );
}

#[tokio::test]
async fn with_no_service() {
    every_route_has_the_original_shape(&with_files(&settings(
        &[],
        json!({ "viewRegistry": null }),
    )))
    .await;
}

#[tokio::test]
async fn with_the_keys_of_the_original_config_on_anvil_redis_and_mysql() {
    let services = ["anvil", "redis", "mariadb"].map(|kind| Service::start(kind, &[]));
    let keys = json!({
        "recordsSlice": 1000, "cacheEvictionPolicy": "FIFO", "maxCacheSize": 20, "maxCacheSizeInKB": 9000,
        "cacheSlice": 400, "autoCacheSlice": "auto", "maxGbSize": 100, "cacheEnabled": true, "logging": true,
        "calculationCostFunction": "costFunction", "viewRegistry": null,
    });
    let settings = settings(&services.each_ref(), keys);
    let (server, other) = (with_files(&settings), with_files(&settings));
    every_route_has_the_original_shape(&server).await;

    // A second server on the same catalog sees a name pass to a new table at once.
    assert_eq!(other.sql("SELECT count(*) FROM sales").await["rows"], json!([[4]]));
    deploy(&server).await;
    assert_eq!(other.sql("SELECT count(*) FROM sales").await["rows"], json!([[0]]));

    let facts: Value = (0..2500).map(|pk| json!({ "pk": pk })).collect();
    server.write("test_data/benchmarks/sliced.json", facts.to_string());
    ok(&server, "/load_dataset/sliced").await;
    assert_eq!(other.get("/getcount").await.text(), "2500");
}

#[tokio::test]
async fn deploying_again_gives_an_empty_table_and_the_earlier_one_can_be_attached() {
    let mut server = with_files(&json!({}));
    let earlier = deploy(&server).await["options"]["address"].take();
    ok(&server, "/load_dataset/two").await;
    view(&server, "port(SUM)").await;
    assert_eq!(deploy(&server).await["replaced"], earlier);
    assert_eq!(view(&server, "port(SUM)").await.0, json!({}));
    assert_eq!(
        server.post("/api/tables", &json!({ "address": earlier, "as": "old" })).await.expect(201)["facts"],
        2
    );

    let saved = server.folder.path().join("smartviews-data/views");
    let address = ok(&server, "/api/tables/sales").await["address"].take();
    eventually(async || {
        let file = saved
            .read_dir()
            .ok()
            .and_then(|mut chains| chains.next())
            .map(|chain| chain.unwrap().path().join("frequencies.json"));
        file.and_then(|file| std::fs::read_to_string(file).ok())
            .is_some_and(|text| text.contains(address.as_str().unwrap()))
    })
    .await;
    server.kill_and_restart();
    assert_eq!(server.get("/getcount").await.text(), "0");
    assert_eq!(ok(&server, "/api/tables/sales").await["views"][1]["frequency"], 8);
}

#[tokio::test]
async fn requests_that_overlap_are_all_answered() {
    let server = with_files(&json!({}));
    deploy(&server).await;
    let add_then_ask = async |pk: u64| {
        server.post("/addFact", &json!({ "pk": pk, "Tons": pk, "Price": 1 })).await.expect(200);
        assert_eq!(view(&server, "tons(SUM)").await.0[format!("{{\"tons\":{pk}}}")], 1);
    };
    join_all((0..40).map(add_then_ask)).await;
    assert_eq!(view(&server, "port(SUM)").await.0, json!({ r#"{"port":null}"#: 40 }));
}

#[tokio::test]
async fn bad_input_gets_its_cause_and_changes_nothing() {
    let server = with_files(&settings(&[], json!({})));
    deploy(&server).await;
    server.write("outside.json", r#"[{"pk": 9}]"#);
    server.write("templates/broken.json", "{");
    server.write("templates/climber.json", sales().to_string().replace("SALES", "../x"));
    server.write("contracts/orphan.sol", "");
    server.write("test_data/benchmarks/bad.json", r#"[{"pk": 5}, {"pk": "six"}]"#);
    let folder = server.folder.path();
    std::os::unix::fs::symlink(
        folder.join("outside.json"),
        folder.join("test_data/benchmarks/link.json"),
    )
    .unwrap();
    let cases = [
        ("/new_contract/none", 404, "none"),
        ("/new_contract/broken", 400, "bad template"),
        ("/new_contract/climber", 400, "../x"),
        ("/new_contract/..%2Fconfig", 400, "outside"),
        ("/form/%2Foutside", 400, "outside"),
        ("/deployContract/none.sol", 404, "none.sol"),
        ("/deployContract/orphan.sol", 404, "no template"),
        ("/load_dataset/..%2F..%2Foutside", 400, "outside"),
        ("/load_dataset/link", 400, "outside"),
        ("/load_dataset/none", 404, "none"),
        ("/load_dataset/bad", 400, "row 2"),
        ("/getViewByName/x/none", 404, "none"),
        ("/getFactById/0", 404, "out of range"),
        ("/getFactById/-1", 400, "-1"),
        ("/getFactsFromTo/0/1", 404, "out of range"),
        ("/getFactsFromTo/2/1", 400, "after its end"),
        ("/groupbyId/0", 404, "viewRegistry"),
    ];
    for (path, status, cause) in cases {
        assert_mentions(message(&server.get(path).await, status), &[cause]);
    }
    assert_mentions(
        message(&server.post("/addFact", &json!({ "pk": 1, "Hue": 2 })).await, 400),
        &["Hue"],
    );
    assert_eq!(ok(&server, "/api/health").await["chain"]["block"], 1);
}

#[tokio::test]
async fn a_web_page_cannot_trigger_a_get_that_writes() {
    let server = with_files(&settings(&[], json!({})));
    deploy(&server).await;
    let from_a_browser = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("referer", "http://example.invalid/"),
        ("sec-purpose", "prefetch"),
        ("user-agent", "Mozilla/5.0 (KHTML, like Gecko)"),
    ];
    for path in ["/new_contract/sales", "/deployContract/SALES", "/load_dataset/two"] {
        for (name, value) in from_a_browser {
            message(&Reply::to(server.request(Method::GET, path).header(name, value)).await, 403);
        }
        assert_eq!(Reply::to(server.request(Method::HEAD, path)).await.status, 403);
    }
    assert_eq!(ok(&server, "/api/health").await["chain"]["block"], 1);
}
