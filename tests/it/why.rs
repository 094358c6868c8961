//! The sources that an answer says it was chosen among.

use std::collections::BTreeSet;

use redis::Commands;
use serde_json::{Value, json};
use smartviews::{Origin, Request, Why};

use crate::support::{Fixture, Service};

const COLUMNS: [&str; 3] = ["a", "b", "c"];

async fn why(warehouse: &Fixture, sql: &str) -> (Vec<Why>, Vec<smartviews::Plan>) {
    let answer = warehouse.execute(&Request { explain: true, ..Request::new(sql) }).await.unwrap();
    (answer.why.unwrap(), answer.plan)
}

#[tokio::test]
async fn each_source_has_the_cost_that_a_naive_planner_gives_it() {
    let warehouse = Fixture::on(&[], json!({ "deltaCostFactor": 2 })).await;
    warehouse.create("t", &["a:int", "b:int", "c:int"]).await;
    let (mut random, mut facts) = (fastrand::Rng::with_seed(5), Vec::<[u8; 3]>::new());
    // Each view's columns, and how many facts it covers.
    let (mut views, mut kinds) = (Vec::<(Vec<usize>, usize)>::new(), BTreeSet::new());
    for _ in 0..40 {
        if facts.is_empty() || random.u8(..3) == 0 {
            let more: Vec<_> = (0..8).map(|_| [3, 4, 5].map(|top| random.u8(..top))).collect();
            let objects = more.iter().map(|[a, b, c]| json!({ "a": a, "b": b, "c": c }));
            warehouse.json("t", &objects.collect::<Value>()).await;
            facts.extend(more);
        }
        let wanted: Vec<_> = (0..3).filter(|_| random.bool()).collect();
        let names =
            |columns: &[usize]| Vec::from_iter(columns.iter().map(|&at| COLUMNS[at].to_owned()));
        let mut expected = vec![(None, None, facts.len() as u64, Some(2 * facts.len() as u64))];
        for (columns, covered) in &views {
            let key = |fact: &[u8; 3]| Vec::from_iter(columns.iter().map(|&at| fact[at]));
            let rows = BTreeSet::from_iter(facts[..*covered].iter().map(key)).len() as u64;
            let deltas = (facts.len() - covered) as u64;
            let serves = wanted.iter().all(|each| columns.contains(each));
            expected.push((
                Some(names(columns)),
                Some(rows),
                deltas,
                serves.then_some(2 * deltas + rows),
            ));
        }

        let ids =
            Vec::from_iter(warehouse.cached_views().await.unwrap().iter().map(|view| view.id));
        let outputs = [names(&wanted), vec!["count(*)".into()]].concat().join(", ");
        let (why, plan) = why(&warehouse, &format!("SELECT {outputs} FROM t GROUP BY ALL")).await;
        let (Why { wanted: outline, sources, .. }, plan) = (&why[0], &plan[0]);
        assert_eq!(outline.dimensions, names(&wanted));
        let listed = sources.iter().map(|source| {
            assert_eq!(source.reason.is_some(), source.cost.is_none());
            let dimensions = source.id.map(|_| source.outline.dimensions.clone());
            (dimensions, source.rows, source.delta_facts, source.cost.map(|cost| cost as u64))
        });
        let least = expected.iter().filter_map(|source| source.3).min();
        assert_eq!(sources.len(), expected.len());
        assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(expected));
        assert!(sources.iter().filter_map(|source| source.id).all(|id| ids.contains(&id)));

        let chosen = &sources[0];
        assert!(chosen.chosen && sources[1..].iter().all(|source| !source.chosen));
        assert_eq!((chosen.source, chosen.cost), (plan.source, Some(plan.cost)));
        assert_eq!(
            (chosen.rows, Some(plan.cost as u64)),
            (plan.view.as_ref().map(|view| view.rows), least)
        );
        kinds.insert(format!("{:?}", plan.kind));
        views.retain(|(columns, _)| *columns != wanted);
        views.push((wanted, facts.len()));
    }
    assert_eq!(kinds.len(), 5);
}

#[tokio::test]
async fn there_is_one_entry_for_each_plan_and_none_unasked() {
    let warehouse = Fixture::embedded().await;
    warehouse.rows("CREATE TABLE t (a int)").await;
    warehouse.rows("CREATE TABLE u (a int)").await;
    let sql = "SELECT count(*) FROM t WHERE a > 1 UNION ALL SELECT a FROM u";
    for _ in 0..2 {
        let (why, plan) = why(&warehouse, sql).await;
        let entries = why
            .iter()
            .map(|each| (&*each.table, each.wanted.filter.join(""), each.sources[0].source));
        let expected =
            [("t", "a > 1".to_owned(), plan[0].source), ("u", String::new(), Origin::Facts)];
        assert_eq!(Vec::from_iter(entries), expected);
        assert!(warehouse.sql(sql).await.unwrap().why.is_none());
    }
}

#[tokio::test]
async fn a_view_whose_rows_redis_lost_is_not_said_to_be_chosen() {
    let redis = Service::start("redis", &[]);
    let warehouse = Fixture::on(&[&redis], json!({})).await;
    warehouse.create("t", &["a:int"]).await;
    warehouse.csv("t", "a\n1\n1").await;
    let sql = "SELECT a, count(*) FROM t GROUP BY a";
    warehouse.rows(sql).await;
    let id = warehouse.cached_views().await.unwrap()[0].id;
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let parts: Vec<String> = connection.keys("*:view:*").unwrap();
    connection.del::<_, ()>(parts).unwrap();

    let (why, plan) = why(&warehouse, sql).await;
    let sources = why[0].sources.iter().map(|it| (it.id, it.chosen, it.reason.as_deref()));
    let lost = (Some(id), false, Some("its rows are gone, or were altered"));
    assert_eq!(
        (plan[0].source, Vec::from_iter(sources)),
        (Origin::Facts, vec![(None, true, None), lost])
    );
}
