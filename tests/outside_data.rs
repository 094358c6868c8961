//! Files from other projects, in the folder that `SMARTVIEWS_TEST_DATA` names: the original
//! Smart-Views templates and facts (`original/`), and csv-spectrum (`csv-spectrum/`).

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use smartviews::{Config, Format, Input, Template, Warehouse, solidity};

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

async fn deployed(folder: &Path, template: &Value) -> Warehouse {
    let warehouse = Warehouse::open(&Config::default(), folder).await.unwrap();
    let template = Template::from_json(template.to_string().as_bytes()).unwrap();
    solidity(&template).unwrap();
    warehouse.deploy(&template).await.unwrap();
    warehouse
}

/// Every value of these facts is a small whole number, so doubles hold their aggregates exactly.
fn naive_view(facts: &[Value], view: &Value) -> BTreeMap<Vec<Option<i64>>, Option<f64>> {
    let value = |fact: &Value, field: &Value| fact[field.as_str().unwrap()].as_i64();
    let mut groups = BTreeMap::<_, Vec<f64>>::new();
    for fact in facts {
        let key =
            view["fields"].as_array().unwrap().iter().map(|field| value(fact, field)).collect();
        groups
            .entry(key)
            .or_default()
            .extend(value(fact, &view["aggregationField"]).map(|each| each as f64));
    }
    let aggregate = |values: Vec<f64>| {
        let (count, values) = (values.len() as f64, values.into_iter());
        match view["operation"].as_str().unwrap() {
            "COUNT" => Some(count),
            "MIN" => values.reduce(f64::min),
            "MAX" => values.reduce(f64::max),
            "SUM" => values.reduce(|a, b| a + b),
            _ => values.reduce(|a, b| a + b).map(|sum| sum / count),
        }
    };
    groups.into_iter().map(|(key, values)| (key, aggregate(values))).collect()
}

#[tokio::test]
async fn the_original_facts_give_every_view_of_the_original_template() {
    let template: Value = read(&data("original/templates/ABCDE.json"));
    let folder = tempfile::tempdir().unwrap();
    let warehouse = deployed(folder.path(), &template).await;
    let mut facts = Vec::new();
    for path in files("original/benchmarks", "json") {
        warehouse.append("ABCDE", &Input::file(Format::Json, &path), None).await.unwrap();
        facts.extend(read::<Vec<Value>>(&path));
        for view in template["views"].as_array().unwrap() {
            let answer = warehouse.view("ABCDE", view["name"].as_str().unwrap()).await.unwrap();
            let group = |row: Vec<Option<String>>| {
                let mut numbers: Vec<_> =
                    row.into_iter().map(|cell| cell?.parse::<f64>().ok()).collect();
                let measure = numbers.pop().unwrap();
                (
                    numbers.into_iter().map(|number| number.map(|each| each as i64)).collect(),
                    measure,
                )
            };
            let groups: Vec<_> = answer.text_rows().into_iter().map(group).collect();
            let expected = naive_view(&facts, view);
            assert_eq!(
                (groups.len(), BTreeMap::from_iter(groups)),
                (expected.len(), expected),
                "{view}"
            );
        }
    }
    assert_eq!(facts.len(), 110);
}

#[tokio::test]
async fn the_original_cars_template_works() {
    let folder = tempfile::tempdir().unwrap();
    let warehouse = deployed(folder.path(), &read(&data("original/templates/cars.json"))).await;
    let facts = r#"[{"pk":1,"Brand":"a","Category":"b","Price":"12.30"},{"pk":2,"Brand":"a","Category":"b"}]"#;
    warehouse.append("cars", &Input::bytes(Format::Json, facts), None).await.unwrap();
    let answer = warehouse.view("CARS", "brand|category(COUNT)").await.unwrap();
    assert_eq!(json!(answer.text_rows()), json!([["a", "b", "2"]]));
}

#[tokio::test]
async fn each_csv_spectrum_file_means_its_json() {
    let paths = files("csv-spectrum", "csv");
    assert_eq!(paths.len(), 11);
    for path in paths {
        let expected: Vec<Map<String, Value>> = read(&path.with_extension("json"));
        let properties: Vec<_> = expected[0].keys().map(|key| json!({ "key": key })).collect();
        let folder = tempfile::tempdir().unwrap();
        let warehouse = deployed(
            folder.path(),
            &json!({ "name": "t", "template": { "properties": properties } }),
        )
        .await;
        let mut text = std::fs::read_to_string(&path).unwrap();
        // Copying through git can turn these files' line ends into LF.
        if path.to_string_lossy().ends_with("_crlf.csv") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        warehouse.append("t", &Input::bytes(Format::Csv, text), None).await.unwrap();
        let rows: Vec<Vec<_>> = expected.iter().map(|row| row.values().collect()).collect();
        assert_eq!(
            json!(warehouse.sql("SELECT * FROM t").await.unwrap().text_rows()),
            json!(rows),
            "{path:?}"
        );
    }
}
