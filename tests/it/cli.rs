//! The commands, as a user types them.

use serde_json::{Value, json};

use crate::support::{Server, assert_mentions, smartviews};

/// What it printed, or its error.
pub fn run(server: &Server, arguments: &[&str]) -> Result<String, String> {
    let output = smartviews(server.folder.path())
        .env("SMARTVIEWS_URL", &server.url)
        .args(arguments)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

pub fn with_cars() -> Server {
    let server = Server::start(&json!({}), &[]);
    let files = [
        ("cars.json", include_str!("../../templates/cars.json")),
        ("one.csv", "ID;Brand;Price\n1;Alder;1.000\n"),
        ("two.ndjson", r#"{"id": 2, "brand": "Alder", "price": 0.5}"#),
        ("bad.json", r#"[{"id": 3, "brand": "Dune"}, {"id": 4}]"#),
    ];
    for (name, text) in files {
        server.write(name, text);
    }
    assert_mentions(run(&server, &["deploy", "cars.json"]).unwrap(), &["cars", "0x"]);
    server
}

#[test]
fn from_template_to_answer() {
    let server = with_cars();
    let run = |arguments: &[&str]| run(&server, arguments).unwrap();
    assert_mentions(
        run(&["generate", "cars.json"]),
        &["contract carsTable is FactLedger", "int128 price;"],
    );
    let load = [
        "load",
        "cars",
        "one.csv",
        "two.ndjson",
        "--decimal=comma",
        "--idempotency-key=k",
        "--format=csv",
    ];
    assert_mentions(run(&load), &["one.csv,1,1,", "two.ndjson,1,2,"]);
    assert_mentions(run(&load), &["one.csv,0,2,0", "two.ndjson,0,2,0"]);
    assert_eq!(
        run(&["view", "cars", "revenue by brand", "--format", "csv"]),
        "brand,sum_price\nAlder,1000.50\n"
    );
    assert_mentions(run(&["sql", "SELECT max(price) FROM cars"]), &["| max_price |", "| 1000.00 "]);

    let status: Value = serde_json::from_str(&run(&["status", "--format", "json"])).unwrap();
    run(&["attach", status["tables"][0]["address"].as_str().unwrap(), "--as", "autos"]);
    assert_eq!(run(&["--format", "csv", "sql", "SELECT count(*) FROM autos"]), "count\n2\n");
    assert_mentions(run(&["status"]), &["chain: embedded", "cars", "autos"]);
}

#[test]
fn a_failure_exits_with_its_cause() {
    let server = with_cars();
    server.write("typo.json", r#"{"redisPotr": 1}"#);
    let cases: [(&[&str], &[&str]); 8] = [
        (&["load", "cars", "bad.json"], &["bad.json", "row 2", "brand"]),
        (&["load", "cars", "one.csv"], &["one.csv", "ambiguous", "decimal"]),
        (&["load", "cars", "two.ndjson", "missing.csv"], &["missing.csv"]),
        (&["view", "trucks", "v"], &["trucks"]),
        (&["deploy", "one.csv"], &["bad template"]),
        (&["serve", "--config", "typo.json"], &["redisPotr"]),
        (&["serve", "--listen", "0.0.0.0:0"], &["loopback"]),
        (&["serve", "--listen", "127.0.0.1:0"], &["another server"]),
    ];
    for (arguments, cause) in cases {
        assert_mentions(run(&server, arguments).unwrap_err(), cause);
    }
    assert_eq!(
        run(&server, &["sql", "SELECT count(*) FROM cars", "--format=csv"]).unwrap(),
        "count\n0\n"
    );
}
