//! From a file to a table: guesses, dry runs and progress, and files that other programs wrote.

use std::collections::HashSet;

use reqwest::Method;
use serde_json::{Value, json};
use smartviews::{Format, Input};

use crate::cli::run;
use crate::support::{
    Fixture, KEYED, Reply, Server, Service, assert_mentions, eventually, numbered_csv, parsed,
    pytest, settings, template,
};

#[test]
fn workbooks_and_parquet_files_load_as_their_writers_meant() {
    let server = Server::start(&json!({}), &[]);
    pytest("files", &server, &[("SMARTVIEWS", env!("CARGO_BIN_EXE_smartviews"))]);
}

#[test]
fn a_file_becomes_a_table_from_the_command_line() {
    let server = Server::start(&json!({}), &[]);
    server.write("Ports.CSV", "Ports\n\nid;zip;value\n1;00420;1,5\n2;00007;2\n");
    server.write("more", "id,zip,value\n3,x,many\n4,y,1\n2,z,1\n5\n");
    let run = |line: &str| run(&server, &line.split(' ').collect::<Vec<_>>());
    server.write("ports.json", run("init Ports.CSV").unwrap());
    run("deploy ports.json").unwrap();
    assert_eq!(run("load ports Ports.CSV --dry-run").unwrap(), "");
    assert_mentions(run("load ports Ports.CSV --format=csv").unwrap(), &["Ports.CSV,2,2,"]);

    let output = crate::support::smartviews(server.folder.path())
        .args(["load", "ports", "more", "--dry-run", "--url", &server.url])
        .output()
        .unwrap();
    assert!(!output.status.success());
    assert_mentions(String::from_utf8_lossy(&output.stderr), &["3 of its 4 rows are bad"]);
    assert_mentions(
        String::from_utf8_lossy(&output.stdout),
        &[
            "row 1 (line 2): column `value`",
            "row 3: column `id`",
            "row 4 (line 5): it has 1 field,",
        ],
    );
    let all = crate::cli::run(&server, &["sql", "SELECT * FROM ports ORDER BY id", "--format=csv"]);
    assert_eq!(all.unwrap(), "id,zip,value\n1,00420,1.50\n2,00007,2.00\n");
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(run(&format!("completions {shell}")).unwrap(), &["init", "dry-run"]);
    }
}

#[tokio::test]
async fn a_dry_run_finds_the_rows_that_a_naive_check_does_and_writes_nothing() {
    let warehouse = Fixture::embedded().await;
    warehouse.create("t", &KEYED).await;
    warehouse.csv("t", &numbered_csv(500..600)).await;
    let block = warehouse.health().await.unwrap().block;
    let (mut random, mut taken) =
        (fastrand::Rng::with_seed(3), HashSet::<u64>::from_iter(500..600));
    let (mut text, mut bad, mut repeated) = (String::from("id,n\n"), Vec::new(), Vec::new());
    for row in 1..=150_000 {
        let (id, is_number) = match random.u32(..1000) {
            0 => (random.u64(..row), true),
            1 | 2 => (row, false),
            _ => (row, true),
        };
        text += &format!("{id},{}\n", if is_number { "1" } else { "x" });
        if !is_number {
            bad.push(row);
        } else if !taken.insert(id) {
            repeated.push(format!("the primary key \"{id}\""));
        }
    }
    let input = Input::bytes(Format::Csv, text);
    let report = warehouse.dry_run("t", &input, usize::MAX).await.unwrap();
    assert_eq!((report.ok, report.rows), (false, 150_000));
    assert_eq!(report.bad_rows as usize, bad.len() + repeated.len());
    let of =
        |column| report.problems.iter().filter(move |each| each.column.as_deref() == Some(column));
    assert_eq!(of("n").map(|each| each.row.unwrap()).collect::<Vec<_>>(), bad);
    // Of two rows with one key, either may be the one to blame.
    let key = |message: &str| {
        message[message.find("the primary").unwrap()..=message.rfind('"').unwrap()].to_owned()
    };
    let mut found: Vec<_> = of("id").map(|each| key(&each.message)).collect();
    found.sort();
    repeated.sort();
    assert_eq!(found, repeated);
    assert!(
        of("id")
            .any(|each| each.row == Some(550) && each.message.contains("\"550\" is already in"))
    );

    let few = warehouse.dry_run("t", &input, 3).await.unwrap();
    let rows = |report: &smartviews::LoadReport| {
        report.problems.iter().map(|each| each.row).collect::<Vec<_>>()
    };
    assert_eq!((few.bad_rows, &rows(&few)[..]), (report.bad_rows, &rows(&report)[..3]));
    assert_eq!(warehouse.health().await.unwrap().block, block);
    warehouse.csv("t", &numbered_csv(0..500)).await;
}

#[tokio::test]
async fn estimates_are_near_the_gas_that_is_used() {
    let anvil = Service::start("anvil", &[]);
    for warehouse in [Fixture::embedded().await, Fixture::on(&[&anvil], json!({})).await] {
        let assert_near = |estimate: u64, used: u64| {
            assert!(estimate.abs_diff(used) * 20 < used, "{estimate} for {used}");
        };
        let template = parsed(&template("t", &KEYED));
        let estimate = warehouse.check_template(&template, None, 0).await.unwrap().deploy_gas;
        warehouse.deploy(&template).await.unwrap();
        let commits = json!(warehouse.commits("t", None, 1).await.unwrap());
        assert_near(estimate, commits["commits"][0]["gasUsed"].as_u64().unwrap());
        for ids in [0..1, 1..100, 100..5000, 5000..90_000, 90_000..400_000] {
            let input = Input::bytes(Format::Csv, numbered_csv(ids));
            let report = warehouse.dry_run("t", &input, 0).await.unwrap();
            let written = warehouse.append("t", &input, None).await.unwrap();
            assert_near(report.gas, written.gas_used);
            let transactions = written.transactions.len() as u64;
            assert!(report.transactions.abs_diff(transactions) <= transactions / 4);
        }
    }
}

#[tokio::test]
async fn a_template_is_guessed_and_checked_before_it_is_deployed() {
    let server = Server::start(&json!({}), &[]);
    let file = "city,country,day\nOslo,Norway,01/02/2024\nOslo,Sweden,03/02/2024\n";
    let guess = async |query: &str| {
        let request =
            server.request(Method::POST, &format!("/api/templates/guess?name=a+b.csv{query}"));
        Reply::to(request.header("content-type", "application/octet-stream").body(file)).await
    };
    let doubt = guess("").await.expect(400);
    assert_eq!((&doubt["option"], &doubt["choices"]), (&json!("dates"), &json!(["dmy", "mdy"])));
    guess("&dates=dmy&typo=1").await.expect(400);
    let mut guessed = guess("&dates=dmy").await.expect(200);
    assert_eq!(guessed["preview"]["rows"][1], json!(["Oslo", "Sweden", "2024-02-03"]));

    guessed["template"]["hierarchies"] = json!([["city", "country"]]);
    let part = |name, text| {
        format!("--cut\r\ncontent-disposition: form-data; name={name}\r\n\r\n{text}\r\n")
    };
    let form =
        part("file", file.into()) + &part("template", guessed["template"].to_string()) + "--cut--";
    let request = server.request(Method::POST, "/api/templates/check?dates=dmy");
    let request = request.header("content-type", "multipart/form-data; boundary=cut").body(form);
    let checked = Reply::to(request).await.expect(200);
    assert_mentions(&checked["solidity"], &["contract a_bTable"]);
    let problem = &checked["report"]["problems"][0];
    assert_eq!((&problem["row"], &problem["column"]), (&json!(2), &json!("country")));
    assert_eq!(server.get("/api/tables").await.expect(200), json!([]));
}

#[tokio::test]
async fn a_load_is_listed_until_it_has_landed() {
    let anvil = Service::start("anvil", &[]);
    let server = Server::start(&settings(&[&anvil], json!({})), &[]);
    server.post("/api/tables", &template("t", &KEYED)).await.expect(201);
    crate::support::call(&anvil, "evm_setAutomine", json!([false])).await;
    let request = server.csv_request("t", &numbered_csv(0..90_000)).header("idempotency-key", "k");
    let loading = tokio::spawn(Reply::to(request));
    let loads = async || -> Value { server.get("/api/loads").await.expect(200) };
    eventually(async || loads().await[0]["stage"] == "sending").await;
    let load = loads().await[0].take();
    assert_eq!(
        (&load["table"], &load["key"], &load["done"]),
        (&json!("t"), &json!("k"), &json!(0))
    );
    crate::support::call(&anvil, "evm_setIntervalMining", json!([1])).await;
    let written = loading.await.unwrap().expect(200);
    assert_eq!(load["total"], written["transactions"].as_array().unwrap().len() - 1);
    assert_eq!(loads().await, json!([]));
}
