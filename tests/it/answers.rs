//! The ways in which materialized views go wrong, each on both merge engines.

use serde_json::json;
use smartviews::{Format, PlanKind};

use crate::support::{Fixture, Service, assert_mentions, lines};

async fn expect(warehouse: &Fixture, sql: &str, plan: PlanKind, rows: &[&str]) {
    let answer = warehouse.sql(sql).await.unwrap();
    assert_eq!(lines(&answer), rows, "{sql}");
    assert_eq!(answer.plan[0].kind, plan, "{sql}");
}

async fn an_average_is_not_of_averages(warehouse: &Fixture) {
    warehouse.create("means", &["g:text", "x:int"]).await;
    warehouse.csv("means", "g,x\na,1\nb,2\nb,3\nb,4").await;
    expect(
        warehouse,
        "SELECT g, avg(x) FROM means GROUP BY g",
        PlanKind::FromFacts,
        &["a|1.0", "b|3.0"],
    )
    .await;
    expect(warehouse, "SELECT avg(x) FROM means", PlanKind::RollUp, &["2.5"]).await;
}

async fn a_measure_is_not_served_by_another(warehouse: &Fixture) {
    warehouse.create("measures", &["x:int", "y:int"]).await;
    warehouse.csv("measures", "x,y\n1,10\n,20").await;
    for (measure, value) in
        [("count(*)", "2"), ("count(x)", "1"), ("sum(y)", "30"), ("sum(x)", "1")]
    {
        expect(
            warehouse,
            &format!("SELECT {measure} FROM measures"),
            PlanKind::FromFacts,
            &[value],
        )
        .await;
    }
}

async fn groups_that_look_alike_stay_apart(warehouse: &Fixture) {
    let long = |end| format!("{}{end}", "x".repeat(2000));
    let keys =
        ["", "null", "a", "A", "a ", "á", "a\0", &long('1'), &long('2')].map(|key| json!(key));
    let facts = keys.iter().chain([&json!(null)]).map(|key| json!({ "k": key })).collect();
    warehouse.create("alike", &["k:text"]).await;
    for (count, plan) in [("1", PlanKind::FromFacts), ("2", PlanKind::PlusDeltas)] {
        warehouse.json("alike", &facts).await;
        let answer = warehouse.sql("SELECT k, count(*) FROM alike GROUP BY k").await.unwrap();
        let keys = keys.iter().map(|key| key.as_str().map(String::from)).chain([None]);
        let mut expected: Vec<_> = keys.map(|key| vec![key, Some(count.into())]).collect();
        let mut rows = answer.text_rows();
        rows.sort();
        expected.sort();
        assert_eq!((rows, answer.plan[0].kind), (expected, plan));
    }
}

async fn keys_are_not_glued_together(warehouse: &Fixture) {
    let sql = "SELECT p, q, count(*) FROM glued GROUP BY p, q";
    warehouse.create("glued", &["p:text", "q:text"]).await;
    warehouse.json("glued", &json!({ "p": "a,b", "q": "c" })).await;
    expect(warehouse, sql, PlanKind::FromFacts, &["a,b|c|1"]).await;
    warehouse.json("glued", &json!({ "p": "a", "q": "b,c" })).await;
    expect(warehouse, sql, PlanKind::PlusDeltas, &["a,b|c|1", "a|b,c|1"]).await;
}

async fn nothing_adds_up_to_null(warehouse: &Fixture) {
    let totals = "SELECT sum(x), avg(x), min(x), count(x), count(*) FROM nothing";
    warehouse.create("nothing", &["g:int", "x:int"]).await;
    assert_eq!(warehouse.rows(totals).await, ["NULL|NULL|NULL|0|0"]);
    assert_eq!(warehouse.rows("SELECT g, sum(x) FROM nothing GROUP BY g").await, [""; 0]);
    for facts in 1..=2 {
        warehouse.csv("nothing", "g,x\n1,").await;
        assert_eq!(warehouse.rows(totals).await, [format!("NULL|NULL|NULL|0|{facts}")]);
    }
}

async fn sums_do_not_overflow(warehouse: &Fixture) {
    let two = num_bigint::BigInt::from(2);
    let values = [
        two.pow(63) - 1,
        two.pow(256) - 1,
        -two.pow(255),
        num_bigint::BigInt::from(10).pow(38) - 1,
    ];
    warehouse.create("large", &["b:bigint", "u:uint256", "s:int256", "d:decimal(38,0)"]).await;
    let times = |count: u8, separator| {
        values.each_ref().map(|value| (value * count).to_string()).join(separator)
    };
    for (count, plan) in [(1, PlanKind::FromFacts), (2, PlanKind::PlusDeltas)] {
        warehouse.csv("large", &format!("b,u,s,d\n{}", times(1, ","))).await;
        expect(
            warehouse,
            "SELECT sum(b), sum(u), sum(s), sum(d) FROM large",
            plan,
            &[&times(count, "|")],
        )
        .await;
    }

    warehouse.create("huge", &["x:double"]).await;
    warehouse.csv("huge", "x\n1.7e308").await;
    assert_eq!(warehouse.rows("SELECT sum(x) FROM huge").await, ["1.7e+308"]);
    warehouse.csv("huge", "x\n1.7e308").await;
    assert_mentions(
        warehouse.sql("SELECT sum(x) FROM huge").await.unwrap_err(),
        &["`x`", "too large"],
    );
}

async fn no_digit_is_lost(warehouse: &Fixture) {
    let forty = "1234567890123456789012345678901234567891";
    warehouse.create("digits", &["n:bigint", "w:uint256", "d:decimal(5,1)"]).await;
    let first = format!(r#"{{"n": 9007199254740993, "w": {forty}, "d": 0.1}}"#);
    warehouse.load("digits", Format::Json, &first).await.unwrap();
    let sql = "SELECT max(n), sum(w), sum(d) FROM digits";
    expect(warehouse, sql, PlanKind::FromFacts, &[&format!("9007199254740993|{forty}|0.1")]).await;
    warehouse.load("digits", Format::Json, r#"{"n": 9007199254740992, "d": 0.2}"#).await.unwrap();
    expect(warehouse, sql, PlanKind::PlusDeltas, &[&format!("9007199254740993|{forty}|0.3")]).await;
    let literal = format!("SELECT count(*) FROM digits WHERE w = {forty} AND w - 1 < {forty}");
    assert_eq!(warehouse.rows(&literal).await, ["1"]);
}

async fn names_and_values_stay_text(warehouse: &Fixture) {
    let columns =
        ["from:text", "order:int", "contract:int", "Prix d'été:int", "a \"b\".c:int", "@x:int"];
    let fact = json!({ "FROM": "'); DROP TABLE t; --", "order": 1, "contract": 2, "prix d'ÉTÉ": 3, "a \"b\".c": 4, "@x": 5 });
    let sql = r#"SELECT "from", "order", sum(contract), sum("PRIX D'ÉTÉ"), max("a ""b"".c"), min("@x")
                 FROM "select; é" GROUP BY "from", "order""#;
    warehouse.create("Select; É", &columns).await;
    warehouse.json("select; é", &fact).await;
    expect(warehouse, sql, PlanKind::FromFacts, &["'); DROP TABLE t; --|1|2|3|4|5"]).await;
    warehouse.json("SELECT; É", &fact).await;
    expect(warehouse, sql, PlanKind::PlusDeltas, &["'); DROP TABLE t; --|1|4|6|4|5"]).await;
}

async fn all_five_plans_run_at_their_stated_cost(warehouse: &Fixture, engine: &str) {
    let (wide, narrow) = (
        "SELECT a, b, count(*) FROM plans GROUP BY a, b",
        "SELECT a, count(*) FROM plans GROUP BY a",
    );
    let other = "SELECT b, count(*) FROM plans GROUP BY b";
    warehouse.create("plans", &["a:int", "b:int"]).await;
    let steps = [
        ("1,1\n1,2\n2,1\n2,1", wide, PlanKind::FromFacts, 450 * 4),
        ("", wide, PlanKind::ExactHit, 3),
        ("", narrow, PlanKind::RollUp, 3),
        ("3,3", narrow, PlanKind::PlusDeltas, 450 + 2),
        ("", other, PlanKind::RollUpPlusDeltas, 450 + 3),
    ];
    for (facts, sql, kind, cost) in steps {
        warehouse.csv("plans", &format!("a,b\n{facts}")).await;
        let plan = warehouse.sql(sql).await.unwrap().plan.remove(0);
        let engine = (kind != PlanKind::ExactHit).then_some(engine);
        assert_eq!((plan.kind, plan.cost, plan.engine), (kind, f64::from(cost), engine));
    }
    assert_eq!(warehouse.rows(other).await, ["1|3", "2|1", "3|1"]);
}

async fn every_case(warehouse: &Fixture, engine: &str) {
    an_average_is_not_of_averages(warehouse).await;
    a_measure_is_not_served_by_another(warehouse).await;
    groups_that_look_alike_stay_apart(warehouse).await;
    keys_are_not_glued_together(warehouse).await;
    nothing_adds_up_to_null(warehouse).await;
    sums_do_not_overflow(warehouse).await;
    no_digit_is_lost(warehouse).await;
    names_and_values_stay_text(warehouse).await;
    all_five_plans_run_at_their_stated_cost(warehouse, engine).await;
}

#[tokio::test]
async fn with_no_service() {
    every_case(&Fixture::embedded().await, "embedded").await;
}

#[tokio::test]
async fn on_anvil_redis_and_mysql() {
    let services = ["anvil", "redis", "mariadb"].map(|kind| Service::start(kind, &[]));
    every_case(&Fixture::on(&services.each_ref(), json!({})).await, "mysql").await;
}
