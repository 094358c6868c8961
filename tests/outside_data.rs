//! Files from other projects, in the folder that `SMARTVIEWS_TEST_DATA` names: the original
//! Smart-Views templates and facts (`original/`), and csv-spectrum (`csv-spectrum/`).

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "it/support/server.rs"]
mod server;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use server::{Reply, Server};

fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var("SMARTVIEWS_TEST_DATA").expect("SMARTVIEWS_TEST_DATA is set"))
        .join(path)
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = data(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().unwrap() == extension).collect()
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A server in a folder that has the original's files, with one of its templates deployed.
async fn deployed(template: &str) -> Server {
    let server = Server::start(&json!({}), &[]);
    for (from, to) in
        [("original/templates", "templates"), ("original/benchmarks", "test_data/benchmarks")]
    {
        for path in files(from, "json") {
            server.write(
                &format!("{to}/{}", path.file_name().unwrap().display()),
                std::fs::read(&path).unwrap(),
            );
        }
    }
    let contract =
        server.get(&format!("/new_contract/{template}")).await.expect(200)["filename"].take();
    server.get(&format!("/deployContract/{}", contract.as_str().unwrap())).await.expect(200);
    server
}

async fn groups(server: &Server, view: &Value, template: &str) -> Map<String, Value> {
    let path = format!("/getViewByName/{}/{template}", view["name"].as_str().unwrap());
    let answer: Map<_, _> = serde_json::from_value(server.get(&path).await.expect(200)).unwrap();
    answer.into_iter().take_while(|(key, _)| key != "operation").collect()
}

/// Every value of these facts is a small whole number.
fn naive_groups(facts: &[Value], view: &Value) -> Map<String, Value> {
    let mut groups = BTreeMap::<_, Vec<i64>>::new();
    for fact in facts {
        let fields = view["fields"].as_array().unwrap().iter().map(|field| field.as_str().unwrap());
        let key: Value = fields.map(|field| (field, fact[field].clone())).collect();
        groups
            .entry(key.to_string())
            .or_default()
            .extend(fact[view["aggregationField"].as_str().unwrap()].as_i64());
    }
    let aggregate = |values: Vec<i64>| {
        let (count, sum) = (values.len() as i64, values.iter().sum::<i64>());
        let average =
            if sum % count == 0 { json!(sum / count) } else { json!(sum as f64 / count as f64) };
        match view["operation"].as_str().unwrap() {
            "COUNT" => json!(count),
            "MIN" => json!(values.iter().min()),
            "MAX" => json!(values.iter().max()),
            "SUM" => json!(sum),
            _ => json!({ "count": count, "sum": sum, "average": average }),
        }
    };
    groups.into_iter().map(|(key, values)| (key, aggregate(values))).collect()
}

#[tokio::test]
async fn the_original_data_sets_give_every_view_of_the_original_template() {
    let (server, mut facts) = (deployed("ABCDE.json").await, Vec::new());
    let template: Value = read(&data("original/templates/ABCDE.json"));
    for path in files("original/benchmarks", "json") {
        server
            .get(&format!("/load_dataset/{}", path.file_name().unwrap().display()))
            .await
            .expect(200);
        facts.extend(read::<Vec<Value>>(&path));
        for view in template["views"].as_array().unwrap() {
            assert_eq!(
                groups(&server, view, "ABCDE.json").await,
                naive_groups(&facts, view),
                "{view}"
            );
        }
    }
    assert_eq!(server.get("/getcount").await.text(), "110");
}

#[tokio::test]
async fn the_original_cars_template_works() {
    let server = deployed("cars.json").await;
    for pk in 0..2 {
        let fact =
            json!({ "pk": pk, "Brand": "a", "Category": "b", "Cylinders": "4", "Price": "12.30" });
        server.post("/addFact", &fact).await.expect(200);
    }
    let facts = [0, 1].map(|pk| json!({ "pk": pk, "brand": "a", "category": "b", "cylinders": 4 }));
    for view in read::<Value>(&data("original/templates/cars.json"))["views"].as_array().unwrap() {
        assert_eq!(groups(&server, view, "cars.json").await, naive_groups(&facts, view));
    }
}

#[tokio::test]
async fn each_csv_spectrum_file_means_its_json() {
    let paths = files("csv-spectrum", "csv");
    assert_eq!(paths.len(), 11);
    for path in paths {
        let expected: Vec<Map<String, Value>> = read(&path.with_extension("json"));
        let properties: Vec<_> = expected[0].keys().map(|key| json!({ "key": key })).collect();
        let server = Server::start(&json!({}), &[]);
        server
            .post("/api/tables", &json!({ "name": "t", "template": { "properties": properties } }))
            .await
            .expect(201);
        let mut text = std::fs::read_to_string(&path).unwrap();
        // Copying through git can turn these files' line ends into LF.
        if path.to_string_lossy().ends_with("_crlf.csv") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        Reply::to(server.csv_request("t", &text)).await.expect(200);
        let rows: Vec<Vec<_>> = expected.iter().map(|row| row.values().collect()).collect();
        assert_eq!(server.sql("SELECT * FROM t").await["rows"], json!(rows), "{path:?}");
    }
}
