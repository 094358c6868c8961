//! The cache's limits, and the policies that pick sources and victims.

use serde_json::{Value, json};

use crate::support::{Fixture, Service, numbered_csv, parsed, template};

async fn loaded(settings: Value, views: Value) -> Fixture {
    let warehouse = Fixture::on(&[], settings).await;
    let mut table = template("t", &["id:int", "n:bigint", "x:int", "y:int"]);
    table["views"] = views;
    warehouse.deploy(&parsed(&table)).await.unwrap();
    warehouse.csv("t", &numbered_csv(0..1000)).await;
    warehouse
}

/// What is cached after asking for a count by each of `views`.
async fn cached_after(warehouse: &Fixture, views: &[&str]) -> Vec<String> {
    let mut cached = Vec::new();
    for fields in views {
        warehouse.rows(&format!("SELECT {fields}, count(*) FROM t GROUP BY ALL")).await;
        cached = warehouse.cached_views().await.unwrap();
    }
    cached.into_iter().map(|view| view.dimensions.join(",")).collect()
}

#[tokio::test]
async fn every_eviction_policy_keeps_to_both_limits() {
    // The view by `id` takes 12,000 bytes, and the one by `n` 16,000.
    let cases = [
        (json!({}), 3),
        (json!({ "maxCacheSize": 2 }), 2),
        (json!({ "maxCacheSizeInKB": 14 }), 2),
        (json!({ "maxCacheSizeInKB": 20 }), 2),
        (json!({ "cacheEnabled": false }), 0),
    ];
    for policy in ["FIFO", "costFunction", "cubeDistance"] {
        for (mut settings, count) in cases.clone() {
            settings["cacheEvictionPolicy"] = policy.into();
            assert_eq!(
                cached_after(&loaded(settings, json!([])).await, &["id", "n", "x"]).await.len(),
                count
            );
        }
    }
}

#[tokio::test]
async fn each_eviction_policy_drops_its_own_victim() {
    let popular = json!([{ "name": "v", "fields": ["n"], "frequency": 1_000_000 }]);
    let cases = [
        ("FIFO", ["n", "id,x"]),
        ("cubeDistance", ["id", "id,x"]),
        ("costFunction", ["n", "id,x"]),
    ];
    for (policy, kept) in cases {
        let warehouse =
            loaded(json!({ "cacheEvictionPolicy": policy, "maxCacheSize": 2 }), popular.clone())
                .await;
        assert_eq!(cached_after(&warehouse, &["id", "n", "id,x"]).await, kept, "{policy}");
    }
    // Only the template's frequency makes the largest view worth its room.
    for (views, kept) in [(popular, "n"), (json!([]), "id")] {
        let warehouse = loaded(json!({ "maxCacheSize": 1 }), views).await;
        assert_eq!(cached_after(&warehouse, &["n", "id"]).await, [kept]);
    }
}

#[tokio::test]
async fn the_listed_eviction_order_is_the_one_that_a_smaller_cache_follows() {
    let redis = Service::start("redis", &[]);
    // The view by `x,y` can stand in for the one by `x`. That by `n` is the largest, but is asked for most.
    let asked = ["n", "n", "n", "x", "id", "x,y"];
    for (policy, order) in
        [("FIFO", ["n", "x", "id", "x,y"]), ("costFunction", ["x", "id", "n", "x,y"])]
    {
        let settings = |size| json!({ "cacheEvictionPolicy": policy, "maxCacheSize": size });
        let mut warehouse =
            loaded(json!({}), json!([])).await.reconfigure(&[&redis], settings(4)).await;
        cached_after(&warehouse, &asked).await;
        for size in (1..=4).rev() {
            warehouse = warehouse.reconfigure(&[&redis], settings(size)).await;
            let mut cached = warehouse.cached_views().await.unwrap();
            cached.sort_by_key(|view| view.eviction_order);
            let listed = cached.iter().map(|view| (view.eviction_order, view.dimensions.join(",")));
            let expected = (1..).zip(order[4 - size..].iter().map(|&name| name.to_owned()));
            assert_eq!(Vec::from_iter(listed), Vec::from_iter(expected), "{policy}");
        }
    }
}

#[tokio::test]
async fn a_listed_view_has_its_lag_and_its_frequency() {
    let warehouse =
        loaded(json!({}), json!([{ "name": "v", "fields": ["x"], "frequency": 40 }])).await;
    cached_after(&warehouse, &["x", "x"]).await;
    warehouse.rows("DELETE FROM t WHERE id < 3").await;
    cached_after(&warehouse, &["y"]).await;
    warehouse.csv("t", "x\n1\n2").await;
    let cached = warehouse.cached_views().await.unwrap();
    let listed = cached.iter().map(|view| (&*view.dimensions[0], view.lag, view.frequency));
    assert_eq!(Vec::from_iter(listed), [("x", Some(5), 42), ("y", Some(2), 1)]);
}

#[tokio::test]
async fn cost_takes_the_fresh_view_and_distance_the_near_one() {
    for (policy, source, deltas) in [("costFunction", "x,y", 0), ("dataCubeDistance", "x", 1)] {
        let warehouse = loaded(json!({ "calculationCostFunction": policy }), json!([])).await;
        cached_after(&warehouse, &["x"]).await;
        warehouse.csv("t", "x\n1").await;
        cached_after(&warehouse, &["x,y"]).await;
        let plan =
            warehouse.sql("SELECT x, count(*) FROM t GROUP BY x").await.unwrap().plan.remove(0);
        assert_eq!((&*plan.view.unwrap().dimensions.join(","), plan.delta_facts), (source, deltas));
    }
}

#[tokio::test]
async fn frequencies_start_from_the_template_and_survive_a_restart() {
    let views = json!([{ "name": "by x", "fields": ["x"], "frequency": 40 }, { "name": "by y", "fields": ["y"] }]);
    let mut warehouse = loaded(json!({}), views).await;
    for expected in [[42, 0], [44, 0]] {
        warehouse.view("t", "by x").await.unwrap();
        warehouse.rows("SELECT count(*), x FROM t GROUP BY x").await;
        warehouse = warehouse.restart().await;
        let views = warehouse.table("t").await.unwrap().views;
        assert_eq!([&views[0]["frequency"], &views[1]["frequency"]], expected);
    }
}
