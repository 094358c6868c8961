//! What the server does unasked by default, and does not when told not to.

use std::time::Duration;

use serde_json::{Value, json};
use smartviews::{Answer, Origin, PlanKind};

use crate::support::{Fixture, defaults, eventually, lines};

async fn loaded(settings: Value) -> Fixture {
    let warehouse = Fixture::on(&[], settings).await;
    warehouse.create("t", &["a:int", "b:int", "c:int"]).await;
    let rows: String =
        (0..600).map(|row| format!("{},{},{}\n", row % 2, row % 3, row % 5)).collect();
    warehouse.csv("t", &format!("a,b,c\n{rows}")).await;
    warehouse
}

async fn count_by(warehouse: &Fixture, fields: &str) -> Answer {
    warehouse.sql(&format!("SELECT {fields}, count(*) FROM t GROUP BY ALL")).await.unwrap()
}

async fn is_cached(warehouse: &Fixture, dimensions: &[&str], facts: u64) -> bool {
    let views = warehouse.cached_views().await.unwrap();
    views.iter().any(|view| view.dimensions == dimensions && view.facts == facts)
}

#[tokio::test]
async fn a_wider_view_is_built_for_the_next_requests_and_kept_up() {
    let warehouse = loaded(defaults()).await;
    for field in ["a, b", "c"] {
        count_by(&warehouse, field).await;
    }
    eventually(async || is_cached(&warehouse, &["a", "b", "c"], 600).await).await;
    warehouse.csv("t", "a,b,c\n0,0,0").await;
    let answer = count_by(&warehouse, "a, c").await;
    assert_eq!((answer.plan[0].source, &*lines(&answer)[0]), (Origin::View, "0|0|61"));
    eventually(async || is_cached(&warehouse, &["a", "b", "c"], 601).await).await;
}

#[tokio::test]
async fn a_hot_view_is_refreshed_when_idle() {
    let warehouse = loaded(defaults()).await;
    count_by(&warehouse, "a").await;
    count_by(&warehouse, "a").await;
    warehouse.csv("t", "a\n0").await;
    eventually(async || is_cached(&warehouse, &["a"], 601).await).await;
    let answer = count_by(&warehouse, "a").await;
    assert_eq!(
        (answer.plan[0].kind, lines(&answer)),
        (PlanKind::ExactHit, vec!["0|301".into(), "1|300".into()])
    );
    assert_eq!(warehouse.health().await.unwrap().background_facts, 1);

    // Three requests earned three refreshes, and writes earn none.
    for facts in 602..=603 {
        warehouse.csv("t", "a\n0").await;
        eventually(async || is_cached(&warehouse, &["a"], facts).await).await;
    }
    warehouse.csv("t", "a\n0").await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(is_cached(&warehouse, &["a"], 603).await);
}

#[tokio::test]
async fn nothing_is_built_when_it_is_off_or_there_is_no_room() {
    for (settings, views) in [
        (json!({ "adaptiveViews": false }), 3),
        (json!({ "adaptiveViews": true, "maxCacheSizeInKB": 0 }), 0),
    ] {
        let warehouse = loaded(settings).await;
        for field in ["a", "a", "b", "c"] {
            count_by(&warehouse, field).await;
        }
        warehouse.csv("t", "a\n0").await;
        tokio::time::sleep(Duration::from_millis(1500)).await;
        assert_eq!(warehouse.cached_views().await.unwrap().len(), views);
        assert_eq!(warehouse.health().await.unwrap().background_facts, 0);
    }
}

#[tokio::test]
async fn the_cost_factor_is_learned_unless_it_is_set() {
    for (setting, is_learned) in [(json!("auto"), true), (json!(null), true), (json!(450), false)] {
        let warehouse = loaded(json!({ "deltaCostFactor": setting })).await;
        let mut factors = Vec::new();
        for _ in 0..20 {
            warehouse.csv("t", "a\n0").await;
            factors.push(count_by(&warehouse, "a").await.plan[0].delta_cost_factor);
        }
        assert_eq!(
            (factors[0], factors.iter().any(|&factor| factor != 450.0)),
            (450.0, is_learned)
        );
    }
}
