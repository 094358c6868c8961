//! Random appends, queries, evictions and restarts, with every answer checked against a naive model.

mod naive;

use std::cell::RefCell;
use std::collections::HashSet;

use num_bigint::BigInt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use smartviews::{Answer, PlanKind};

use self::naive::{COLUMNS, Cell, Measure, Row};
use crate::support::{Fixture, Service, defaults, parsed};

/// Few, and partly shared, so that cached views often cover a request and often almost do.
const MEASURES: [&[Measure]; 6] = [
    &[("count", None)],
    &[("count", Some(5))],
    &[("avg", Some(5)), ("count", None)],
    &[
        ("sum", Some(5)),
        ("sum", Some(6)),
        ("sum", Some(7)),
        ("sum", Some(8)),
        ("sum", Some(9)),
        ("count", None),
    ],
    &[
        ("avg", Some(6)),
        ("avg", Some(7)),
        ("avg", Some(9)),
        ("min", Some(1)),
        ("max", Some(2)),
        ("min", Some(3)),
    ],
    &[
        ("max", Some(4)),
        ("min", Some(5)),
        ("max", Some(6)),
        ("min", Some(7)),
        ("max", Some(8)),
        ("min", Some(9)),
    ],
];
const VIEWS: [(&[usize], Measure); 5] = [
    (&[1, 0], ("count", None)),
    (&[0], ("sum", Some(8))),
    (&[2], ("min", Some(5))),
    (&[7], ("max", Some(6))),
    (&[1], ("avg", Some(5))),
];

#[derive(Clone, Debug)]
enum Step {
    Append(Vec<Row>),
    Sql(Vec<usize>, usize),
    View(usize),
    Evict,
    Restart,
}

fn any_row() -> impl Strategy<Value = Row> {
    let power = |exponent| BigInt::from(2).pow(exponent);
    let texts = |texts: &[&str]| texts.iter().map(|&text| Cell::Text(text.into())).collect();
    let numbers = |least: BigInt, most: BigInt| {
        [least, 0.into(), 7.into(), most].into_iter().map(Cell::Number).collect()
    };
    let widest_money = BigInt::from(10).pow(30) - 1;
    let domains: [Vec<Cell>; 10] = [
        numbers(-power(31), power(31) - 1),
        texts(&["", "a", "A", "a ", "á", "null"]),
        texts(&["false", "true"]),
        texts(&["0001-01-01", "2024-02-29", "9999-12-31"]),
        texts(&[&format!("0x{}", "00".repeat(20)), &format!("0x{}", "fe".repeat(20))]),
        numbers(-power(63), power(63) - 1),
        numbers(1 - BigInt::from(10).pow(30), widest_money),
        numbers((-5).into(), 4001.into()),
        numbers(power(64), power(256) - 1),
        numbers(-power(255), power(255) - 1),
    ];
    Vec::from(domains.map(|cells| proptest::option::weighted(0.8, select(cells))))
}

fn any_step() -> impl Strategy<Value = Step> {
    let fields = prop_oneof![4 => subsequence(vec![0, 1, 2], 0..=3), 1 => subsequence(Vec::from_iter(0..10), 1..=4)];
    prop_oneof![
        6 => vec(any_row(), 1..25).prop_map(Step::Append),
        16 => (fields.prop_shuffle(), 0..MEASURES.len()).prop_map(|(fields, measures)| Step::Sql(fields, measures)),
        5 => (0..VIEWS.len()).prop_map(Step::View),
        1 => Just(Step::Evict),
        1 => Just(Step::Restart),
    ]
}

fn any_settings() -> impl Strategy<Value = Value> {
    let policies = (
        select(&["costFunction", "dataCubeDistance"][..]),
        select(&["FIFO", "costFunction", "cubeDistance"][..]),
    );
    (policies, select(&[2, 8, 100][..]), any::<[bool; 2]>()).prop_map(
        |((source, eviction), views, [archive, adaptive])| {
            let mut settings = if adaptive { defaults() } else { json!({}) };
            settings["calculationCostFunction"] = source.into();
            settings["cacheEvictionPolicy"] = eviction.into();
            settings["maxCacheSize"] = views.into();
            settings["archive"] = archive.into();
            settings
        },
    )
}

fn name(column: usize) -> &'static str {
    COLUMNS[column].0
}

fn template(table: &str) -> Value {
    let view = |(number, (fields, (function, column))): (usize, (&[usize], Measure))| {
        let fields: Vec<_> = fields.iter().copied().map(name).collect();
        json!({ "name": number.to_string(), "fields": fields, "operation": function, "aggregationField": column.map(name) })
    };
    let properties = COLUMNS.map(|(key, ty)| json!({ "key": key, "type": ty }));
    let views: Vec<_> = VIEWS.into_iter().enumerate().map(view).collect();
    json!({ "name": table, "template": { "properties": properties }, "views": views })
}

fn statement(table: &str, fields: &[usize], measures: &[Measure]) -> String {
    let fields: Vec<_> = fields.iter().map(|&at| name(at).to_owned()).collect();
    let calls = measures
        .iter()
        .map(|(function, column)| format!("{function}({})", column.map_or("*", name)));
    let grouping =
        if fields.is_empty() { String::new() } else { format!("GROUP BY {}", fields.join(", ")) };
    format!("SELECT {} FROM {table} {grouping}", [fields, calls.collect()].concat().join(", "))
}

fn as_json(rows: &[Row]) -> Value {
    let member = |(at, cell): (usize, &Option<Cell>)| {
        (name(at), cell.as_ref().map(|cell| naive::spell(cell, at)))
    };
    rows.iter().map(|row| row.iter().enumerate().map(member).collect::<Value>()).collect()
}

fn check(answer: &Answer, facts: &[Row], fields: &[usize], measures: &[Measure]) {
    let (mut rows, expected) = (answer.text_rows(), naive::group_by(facts, fields, measures));
    rows.sort();
    assert_eq!((answer.as_of[0].facts, rows.len()), (facts.len() as u64, expected.len()));
    for (row, expected) in rows.iter().zip(&expected) {
        assert_eq!(row[..fields.len()], expected[..fields.len()]);
        for (at, (function, _)) in (fields.len()..).zip(measures) {
            match (&row[at], &expected[at]) {
                (Some(got), Some(want)) if *function == "avg" => {
                    let (got, want) = (naive::double(got), naive::double(want));
                    assert!((got - want).abs() <= want.abs() * 1e-14, "{got} is not {want}");
                }
                (got, want) => assert_eq!(got, want, "{:?}", answer.plan),
            }
        }
    }
    let view_rows = answer.plan[0].view.as_ref().map_or(0, |view| view.rows);
    assert_eq!(
        answer.plan[0].cost,
        answer.plan[0].delta_cost_factor * answer.plan[0].delta_facts as f64 + view_rows as f64
    );
}

/// Returns the plans that ran.
async fn run(services: &[&Service], settings: Value, steps: Vec<Step>) -> Vec<PlanKind> {
    let mut warehouse = Fixture::on(services, settings).await;
    let table = format!("t{}", warehouse.tables().await.unwrap().len());
    warehouse.deploy(&parsed(&template(&table))).await.unwrap();
    let (mut facts, mut plans) = (Vec::new(), Vec::new());
    for step in steps {
        let (answer, fields, measures) = match &step {
            Step::Sql(fields, at) => (
                warehouse.sql(&statement(&table, fields, MEASURES[*at])).await,
                &fields[..],
                MEASURES[*at],
            ),
            Step::View(at) => (
                warehouse.view(&table, &at.to_string()).await,
                VIEWS[*at].0,
                std::slice::from_ref(&VIEWS[*at].1),
            ),
            Step::Append(rows) => {
                facts.extend_from_slice(rows);
                assert_eq!(warehouse.json(&table, &as_json(rows)).await.facts, facts.len() as u64);
                continue;
            }
            Step::Evict => {
                warehouse.clear_cache().await.unwrap();
                continue;
            }
            Step::Restart => {
                warehouse = warehouse.restart().await;
                continue;
            }
        };
        let answer = answer.unwrap();
        check(&answer, &facts, fields, measures);
        plans.push(answer.plan[0].kind);
    }
    plans
}

fn agrees_with_the_model(kinds: &[&'static str]) {
    let services: Vec<_> = kinds.iter().map(|kind| Service::start(kind, &[])).collect();
    let services: Vec<_> = services.iter().collect();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let plans = RefCell::new(HashSet::new());
    let seeded = Config {
        cases: 10,
        rng_seed: RngSeed::Fixed(7),
        max_shrink_iters: 100,
        ..Config::default()
    };
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..seeded });
    let outcome = runner.run(&(any_settings(), vec(any_step(), 1..100)), |(settings, steps)| {
        plans.borrow_mut().extend(runtime.block_on(run(&services, settings, steps)));
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(plans.into_inner().len(), 5, "some plan never ran");
}

#[test]
fn memory_cache_and_embedded_merge() {
    agrees_with_the_model(&[]);
}

#[test]
fn memory_cache_and_mysql_merge() {
    agrees_with_the_model(&["mariadb"]);
}

#[test]
fn redis_cache_and_embedded_merge() {
    agrees_with_the_model(&["redis"]);
}

#[test]
fn redis_cache_and_mysql_merge_on_anvil() {
    agrees_with_the_model(&["anvil", "redis", "mariadb"]);
}
