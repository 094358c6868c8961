//! Templates in both forms, and settings.

use serde_json::{Value, json};
use smartviews::{Config, ErrorKind, Template};

use crate::support::{Fixture, assert_mentions, parsed, template};

#[test]
fn types_and_constraints_can_come_from_a_create_table() {
    let keys = ["Id", "Name", "Price", "Weight", "Sold"].map(|key| json!({ "key": key }));
    let sql = "CREATE TEMPORARY TABLE x(id int not null auto_increment primary key, name varchar(9) NOT NULL, \
               price numeric(8,2), weight FLOAT(2), `sold` date, KEY by_name (name));";
    let declared = json!({ "name": "t", "template": { "properties": keys, "create_table": sql, "table_name": "x" } });
    let mut explicit = template(
        "t",
        &["Id:int!", "Name:text", "Price:decimal(8,2)", "Weight:double", "Sold:date"],
    );
    explicit["template"]["properties"][1] =
        json!({ "key": "Name", "notNull": true, "maxLength": 9 });
    assert_eq!(parsed(&declared), parsed(&explicit));
    assert_eq!(parsed(&parsed(&declared).to_json()), parsed(&explicit));
}

#[tokio::test]
async fn a_bad_template_is_refused_with_its_cause_and_deploys_nothing() {
    let with = |key: &str, value: Value| {
        let mut template = template("t", &["a:int", "b:text"]);
        template[key] = value;
        template
    };
    let endless = format!("CREATE TABLE t (a int DEFAULT {}1)", "interval ".repeat(190));
    let view = |view: Value| with("views", json!([view]));
    let cases = [
        (json!([]), "template"),
        (json!({ "name": "t" }), "template"),
        (with("name", json!(" ")), "empty"),
        (with("colour", json!(1)), "colour"),
        (with("template", json!({ "properties": [{ "key": "a", "mask": "pseudonym" }] })), "mask"),
        (template("t", &[]), "properties"),
        (
            with("template", json!({ "properties": [{ "key": "a" }], "createTable": endless })),
            "createTable",
        ),
        (template("t", &["a:float128"]), "float128"),
        (template("t", &["a:decimal(39,0)"]), "precision"),
        (template("t", &["a:int", "A:int"]), "two columns"),
        (template("t", &["_ID:int"]), "system column"),
        (view(json!({ "name": "v", "fields": ["c"] })), "\"c\""),
        (view(json!({ "name": "v", "operation": "MEDIAN" })), "MEDIAN"),
        (view(json!({ "name": "v", "operation": "SUM" })), "aggregationField"),
        (
            view(json!({ "name": "v", "operation": "SUM", "aggregationField": "b" })),
            "needs numbers",
        ),
        (view(json!({ "name": "v", "sql": "SELECT a FROM other" })), "own table"),
        (view(json!({ "name": "v", "sql": "SELECT missing FROM t" })), "missing"),
    ];
    let warehouse = Fixture::embedded().await;
    for (template, cause) in cases {
        let deployed = async {
            warehouse.deploy(&Template::from_json(template.to_string().as_bytes())?).await
        };
        let error = deployed.await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Invalid);
        assert_mentions(error, &[cause]);
    }
    assert_eq!(warehouse.health().await.unwrap().block, 0);
}

#[test]
fn a_bad_setting_is_named() {
    let cases = [
        (json!({ "redisHost": "x" }), "redisHost"),
        (json!({ "redisPort": 70_000 }), "redisPort"),
        (json!({ "sql": { "user": "u" } }), "database"),
        (json!({ "mergeEngine": "mysql" }), "mergeEngine"),
        (json!({ "deltaCostFactor": -1 }), "deltaCostFactor"),
        (json!({ "recordsSlice": 0 }), "recordsSlice"),
        (json!({ "deltaCostFactor": "fast" }), "deltaCostFactor"),
        (json!({ "cacheEvictionPolicy": "LRU" }), "cacheEvictionPolicy"),
        (json!({ "autoCacheSlice": "manual" }), "cacheSlice"),
        (json!({ "trustedWriters": ["0x12"] }), "trustedWriters"),
    ];
    for (settings, key) in cases {
        assert_mentions(Config::from_json(settings.to_string().as_bytes()).unwrap_err(), &[key]);
    }
}
