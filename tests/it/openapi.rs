//! The OpenAPI document: its page, and the server held to it by schemathesis.

use std::process::Command;

use serde_json::json;

use crate::support::{Reply, Server, assert_mentions, template};

#[tokio::test]
async fn the_manual_lists_every_route_and_the_page_calls_no_validator() {
    let server = Server::start(&json!({}), &[]);
    let document = server.get("/api/openapi.json").await.expect(200);
    for (path, operations) in document["paths"].as_object().unwrap() {
        let path = path.replace("{table}", "{t}").replace("{view}", "{name}");
        for method in operations.as_object().unwrap().keys() {
            let route = format!("`{} {path}", method.to_uppercase());
            let manual = include_str!("../../docs/api.md");
            assert!(
                ["`", "?"].iter().any(|end| manual.contains(&format!("{route}{end}"))),
                "{route}"
            );
        }
    }
    assert_mentions(server.get("/api/docs").await.text(), &["swagger-ui-bundle.js"]);
    let settings = server.get("/api/docs/swagger-initializer.js").await;
    assert_mentions(
        settings.text().replace(' ', ""),
        &["/api/openapi.json", r#""validatorUrl":"none""#],
    );
}

#[tokio::test]
async fn generated_requests_get_documented_replies_and_no_server_error() {
    let server = Server::start(&json!({}), &[]);
    // The document's examples name this table, so they reach facts.
    let columns = ["region:text", "country:text", "category:text", "revenue:decimal(10,2)"];
    let mut table = template("demo_sales", &columns);
    table["views"] = json!([{ "name": "revenue by country", "fields": ["country"], "operation": "SUM", "aggregationField": "revenue" }]);
    server.post("/api/tables", &table).await.expect(201);
    let facts = "region,country,category,revenue\nEurope,Norway,Snow,599.95\nAsia,,Packs,23.95";
    Reply::to(server.csv_request("demo_sales", facts)).await.expect(200);

    let settings = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/openapi/schemathesis.toml");
    let mut command = Command::new("schemathesis");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.args(["--config-file", settings, "run", &format!("{}/api/openapi.json", server.url)]);
    let output = command.current_dir(server.folder.path()).output();
    let output = output.expect("schemathesis is installed; ./run.sh test does that");
    let report = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&report));
    // A handler that panics gives no status at all.
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
