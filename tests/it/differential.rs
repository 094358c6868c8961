//! Random queries, appends and corrections, against the same statements on a warehouse with no cache.

use fastrand::Rng;
use serde_json::json;
use smartviews::{Answer, Moment, Origin, Request, Type};

use crate::support::{Fixture, Service, defaults};

const KEYS: [&str; 16] = [
    "city",
    "country",
    "k",
    "k % 2",
    "upper(city)",
    "flag",
    "w > 0",
    "CASE WHEN n > 0 THEN 'up' ELSE city END",
    "date_trunc('hour', at)",
    "CAST(at AS date)",
    "date_trunc('week', at)",
    "date_trunc('month', at)",
    "extract(dow FROM at)",
    "date_trunc('day', at AT TIME ZONE 'America/Sao_Paulo')",
    "date_trunc('hour', at AT TIME ZONE 'America/Sao_Paulo')",
    "extract(month FROM at AT TIME ZONE 'America/Sao_Paulo')",
];
const CONDITIONS: [&str; 15] = [
    "k = 1",
    "k > 0",
    "k >= 2",
    "k IN (0, 1, 2, 7)",
    "k IN (0, 2)",
    "city <> 'c1'",
    "city IS NULL",
    "country = 'k0' OR flag",
    "n > 0",
    "NOT flag",
    "w < 5",
    "at >= '2018-11-01'",
    "at < '2018-11-04 02:30:00'",
    "at AT TIME ZONE 'America/Sao_Paulo' >= '2018-11-05'",
    "k IN (SELECT k FROM sides WHERE weight > 1)",
];
const VALUES: [&str; 8] =
    ["CASE WHEN flag THEN n ELSE 0 END", "n", "k", "d", "f", "w", "n * 2 + k", "d * n"];
const FUNCTIONS: [&str; 7] = ["sum", "avg", "min", "max", "count", "var_pop", "stddev"];
const JOINS: [&str; 4] = [
    "JOIN sides USING (k)",
    "LEFT JOIN sides USING (k)",
    "RIGHT JOIN sides USING (k)",
    "FULL JOIN sides USING (k)",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn or_null(random: &mut Rng, value: String) -> String {
    if random.u8(..8) == 0 { "NULL".into() } else { value }
}

/// Around the night on which São Paulo's clocks skipped midnight.
fn fact(random: &mut Rng, id: u32) -> String {
    let (city, seconds) =
        (random.u8(..4), 1_541_300_400 + 1800 * random.i64(-8..8) * [1, 40][random.usize(..2)]);
    let values = [
        random.u8(..4).to_string(),
        format!("to_timestamp({seconds})"),
        random.bool().to_string(),
        random.i32(-9..10).to_string(),
        format!("{}.{}", random.i32(-99..99), random.u8(..100)),
        (f64::from(random.i32(-999..999)) / 7.0).to_string(),
        format!(
            "{}{}",
            random.i32(-9..10),
            ["", "0000000000000000000000000000000000000000"][random.usize(..2)]
        ),
    ];
    let (values, name) = (
        values.map(|value| or_null(random, value)).join(", "),
        or_null(random, format!("'c{city}'")),
    );
    format!("({id}, {name}, 'k{}', {values})", city % 2)
}

fn write(random: &mut Rng, next_id: &mut u32) -> String {
    let few = format!("id % 7 = {} AND ({})", random.u8(..7), pick(random, &CONDITIONS));
    match random.u8(..8) {
        0 => format!("DELETE FROM t WHERE {few}"),
        1 => format!(
            "DELETE FROM t WHERE {0} = (SELECT max({0}) FROM t)",
            pick(random, &["n", "f", "w", "d"])
        ),
        2 => format!(
            "UPDATE t SET {} WHERE {few}",
            pick(random, &["n = -n, k = 3 - k", "f = NULL, d = NULL", "city = NULL", "w = w + 1"])
        ),
        3 => format!("UPDATE sides SET k = {} WHERE weight = {}", random.u8(..4), random.u8(1..4)),
        _ => {
            let ids = *next_id..*next_id + random.u32(1..12);
            *next_id = ids.end;
            format!(
                "INSERT INTO t VALUES {}",
                Vec::from_iter(ids.map(|id| fact(random, id))).join(", ")
            )
        }
    }
}

fn query(random: &mut Rng) -> String {
    let join = if random.u8(..4) == 0 { pick(random, &JOINS) } else { "" };
    let mut keys = Vec::from_iter((0..random.usize(..4)).map(|_| pick(random, &KEYS)));
    keys.extend((!join.is_empty() && random.bool()).then_some("label"));
    keys.sort_unstable();
    keys.dedup();
    let measure = |_| {
        let value = if !join.is_empty() && random.u8(..3) == 0 {
            "weight * k"
        } else {
            pick(random, &VALUES)
        };
        let call = match random.u8(..8) {
            0 | 1 => "count(*)".into(),
            2 => format!("{}(DISTINCT {value})", pick(random, &["count", "sum"])),
            _ => format!("{}({value})", pick(random, &FUNCTIONS)),
        };
        if random.u8(..4) == 0 {
            format!("{call} FILTER (WHERE {})", pick(random, &CONDITIONS[..14]))
        } else {
            call
        }
    };
    let measures = Vec::from_iter((0..2).map(measure));
    let outputs =
        keys.iter().copied().chain(measures.iter().take(random.usize(1..3)).map(String::as_str));
    let filter = Vec::from_iter(
        (0..random.usize(..3)).map(|_| format!("({}) AND ", pick(random, &CONDITIONS))),
    )
    .concat();
    let grouping = match (keys.join(", "), random.u8(..8)) {
        (keys, _) if keys.is_empty() => keys,
        (keys, 0) => format!("GROUP BY ROLLUP ({keys})"),
        (keys, 1) => format!("GROUP BY {keys} HAVING count(*) > 1"),
        (keys, _) => format!("GROUP BY {keys}"),
    };
    format!(
        "SELECT {} FROM t {join} WHERE {filter}true {grouping}",
        Vec::from_iter(outputs).join(", ")
    )
}

/// Only results over the column of doubles may differ at all.
fn assert_same(answer: &Answer, expected: &Answer, sql: &str) {
    let is_loose: Vec<_> = answer
        .columns
        .iter()
        .map(|each| {
            each.ty == Type::Double && (each.name.contains("f)") || each.name.ends_with("_f"))
        })
        .collect();
    let rows = |answer: &Answer| {
        let split = |row: Vec<Option<String>>| {
            let (loose, exact): (Vec<_>, Vec<_>) =
                row.into_iter().zip(&is_loose).partition(|(_, is_loose)| **is_loose);
            let doubles = loose
                .into_iter()
                .map(|(text, _)| text.map_or(f64::MAX, |text| text.parse().unwrap()));
            (Vec::from_iter(exact.into_iter().map(|(text, _)| text)), Vec::from_iter(doubles))
        };
        let mut rows = Vec::from_iter(answer.text_rows().into_iter().map(split));
        let coarse = |doubles: &[f64]| {
            Vec::from_iter(doubles.iter().map(|value| (value * 1e3 + 0.123) as i64))
        };
        rows.sort_by_key(|(exact, doubles)| (exact.clone(), coarse(doubles)));
        rows.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let ((exact, doubles), (expected_exact, expected_doubles)) = (rows(answer), rows(expected));
    assert_eq!(exact, expected_exact, "{sql}\n{:?}", answer.plan);
    for (value, expected) in doubles.concat().into_iter().zip(expected_doubles.concat()) {
        assert!((value - expected).abs() < 1e-8, "{value} is not {expected}: {sql}");
    }
}

async fn run(cached: Fixture, seed: u64, steps: usize) {
    let (plain, mut random) =
        (Fixture::on(&[], json!({ "cacheEnabled": false })).await, Rng::with_seed(seed));
    let on_both = async |sql: &str| {
        let (ours, theirs) = (cached.sql(sql).await.expect(sql), plain.sql(sql).await.expect(sql));
        assert_eq!(ours.effect, theirs.effect, "{sql}");
        [ours, theirs].map(|answer| answer.as_of.first().map(|state| Moment::Block(state.block)))
    };
    on_both("CREATE TABLE sides (k int, label text, weight int)").await;
    on_both("CREATE TABLE t (id int PRIMARY KEY, city text, country text, k int, at timestamp, flag boolean, n int, d decimal(6,2), f double, w int256) WITH (hierarchy = 'city, country')").await;
    let mut moments = vec![
        on_both("INSERT INTO sides VALUES (0, 'x', 1), (1, 'y', 2), (1, 'x', 3), (9, NULL, NULL)")
            .await,
    ];
    let (mut next_id, mut asked, mut served) = (0, Vec::new(), 0);
    for _ in 0..steps {
        if random.u8(..3) == 0 {
            moments.push(on_both(&write(&mut random, &mut next_id)).await);
        }
        if asked.is_empty() || random.bool() {
            asked.push(query(&mut random));
        }
        let sql = &asked[asked.len() - 1 - random.usize(..asked.len().min(12))];
        let [ours, theirs] =
            if random.u8(..5) == 0 { moments[random.usize(..moments.len())] } else { [None; 2] };
        let answer =
            cached.execute(&Request { as_of: ours, ..Request::new(sql) }).await.expect(sql);
        assert_same(
            &answer,
            &plain.execute(&Request { as_of: theirs, ..Request::new(sql) }).await.expect(sql),
            sql,
        );
        served += usize::from(answer.plan.iter().any(|plan| plan.source == Origin::View));
    }
    assert!(served > steps / 4, "only {served} answers came from cached views");
}

/// `SMARTVIEWS_TEST_SEEDS` runs more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SMARTVIEWS_TEST_SEEDS").map_or(1, |count| count.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_service_and_views_that_adapt() {
    for seed in seeds() {
        run(Fixture::on(&[], defaults()).await, seed, 600).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_anvil_redis_and_mysql() {
    let services = ["anvil", "redis", "mariadb"].map(|name| Service::start(name, &[]));
    run(Fixture::on(&services.each_ref(), json!({})).await, 1000, 250).await;
}
