//! Whatever happens to Redis is a miss, never a wrong answer.

use redis::{Commands, Connection};
use serde_json::json;
use smartviews::PlanKind;

use crate::support::{Fixture, Service, assert_mentions, lines, numbered_csv};

/// Enough groups for the view to be split into parts.
const FACTS: u64 = 100_000;
const BY_ID: &str = "SELECT id, max(n) FROM t GROUP BY id";

struct Cached {
    redis: Service,
    warehouse: Fixture,
    expected: Vec<String>,
}

impl Cached {
    async fn new() -> Self {
        let redis = Service::start("redis", &[]);
        let warehouse = Fixture::on(&[&redis], json!({})).await;
        let csv = numbered_csv(0..FACTS);
        warehouse.create("t", &["id:bigint", "n:bigint"]).await;
        warehouse.csv("t", &csv).await;
        let mut expected: Vec<_> = csv.lines().skip(1).map(|line| line.replace(',', "|")).collect();
        expected.sort();
        let cached = Self { redis, warehouse, expected };
        cached.recovers().await;
        cached
    }

    async fn answers_by(&self, plan: PlanKind) {
        let answer = self.warehouse.sql(BY_ID).await.unwrap();
        assert_eq!(answer.plan[0].kind, plan);
        assert!(lines(&answer) == self.expected);
    }

    /// The view is computed anew, and is then served from Redis.
    async fn recovers(&self) {
        self.answers_by(PlanKind::FromFacts).await;
        assert_eq!(self.warehouse.cached_views().await.unwrap().len(), 1);
        self.answers_by(PlanKind::ExactHit).await;
    }

    fn connection(&self) -> Connection {
        redis::Client::open(self.redis.url()).unwrap().get_connection().unwrap()
    }

    fn keys(&self, pattern: &str) -> Vec<String> {
        self.connection().keys(pattern).unwrap()
    }
}

fn flipped(mut bytes: Vec<u8>) -> Vec<u8> {
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    bytes
}

#[tokio::test]
async fn flushed_restarted_or_down() {
    let mut cached = Cached::new().await;
    cached.connection().flushall::<()>().unwrap();
    cached.recovers().await;

    cached.redis.restart();
    cached.recovers().await;

    cached.redis.kill();
    cached.answers_by(PlanKind::FromFacts).await;
    let error = cached.warehouse.health().await.unwrap().cache_error.unwrap();
    assert_mentions(error, &["Redis", &cached.redis.port.to_string()]);
    assert!(cached.warehouse.cached_views().await.is_err());

    cached.redis.restart();
    cached.recovers().await;
    assert_eq!(cached.warehouse.health().await.unwrap().cache_error, None);
}

#[tokio::test]
async fn a_view_that_lost_a_part_or_was_altered() {
    let cached = Cached::new().await;
    let (mut redis, parts) = (cached.connection(), cached.keys("*:view:*"));
    assert!(parts.len() > 1);
    redis.del::<_, ()>(&parts[1]).unwrap();
    cached.recovers().await;

    let altered = flipped(redis.get(&parts[0]).unwrap());
    redis.set::<_, _, ()>(&parts[0], altered).unwrap();
    cached.recovers().await;

    let index = cached.keys("*:table:*").remove(0);
    let (field, entry): (Vec<u8>, _) = redis.hgetall::<_, Vec<_>>(&index).unwrap().remove(0);
    redis.hset::<_, _, _, ()>(index, field, flipped(entry)).unwrap();
    cached.recovers().await;
}

#[tokio::test]
async fn a_view_is_split_over_as_many_values_as_configured() {
    let redis = Service::start("redis", &[]);
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let cases = [
        (json!({ "autoCacheSlice": "manual", "cacheSlice": 400 }), 3),
        (json!({ "autoCacheSlice": "auto", "cacheSlice": 400 }), 1),
        (json!({ "autoCacheSlice": "auto", "maxGbSize": 5000 }), 5),
    ];
    for (settings, parts) in cases {
        let warehouse = Fixture::on(&[&redis], settings).await;
        warehouse.create("t", &["id:bigint", "n:bigint"]).await;
        warehouse.csv("t", &numbered_csv(0..1000)).await;
        let rows = warehouse.rows(BY_ID).await;
        warehouse.cached_views().await.unwrap();
        assert_eq!(connection.keys::<_, Vec<String>>("*:view:*").unwrap().len(), parts);
        let again = warehouse.sql(BY_ID).await.unwrap();
        assert!(again.plan[0].kind == PlanKind::ExactHit && lines(&again) == rows);
        warehouse.clear_cache().await.unwrap();
    }
}

#[tokio::test]
async fn a_full_redis_costs_only_the_cache() {
    let redis = Service::start("redis", &["--maxmemory", "1"]);
    let warehouse = Fixture::on(&[&redis], json!({})).await;
    warehouse.create("t", &["n:int"]).await;
    warehouse.csv("t", "n\n1\n2").await;
    assert_eq!(warehouse.rows("SELECT sum(n) FROM t").await, ["3"]);
    assert!(warehouse.cached_views().await.unwrap().is_empty());
}

#[tokio::test]
async fn views_outlive_the_server_but_serve_no_other_chain() {
    let redis = Service::start("redis", &[]);
    let (one, other) =
        (Fixture::on(&[&redis], json!({})).await, Fixture::on(&[&redis], json!({})).await);
    for (warehouse, value) in [(&one, "1"), (&other, "2")] {
        warehouse.create("t", &["n:int"]).await;
        warehouse.csv("t", &format!("n\n{value}")).await;
        assert_eq!(warehouse.rows("SELECT sum(n) FROM t").await, [value]);
    }
    let answer = one.restart().await.sql("SELECT sum(n) FROM t").await.unwrap();
    assert_eq!((answer.plan[0].kind, lines(&answer)), (PlanKind::ExactHit, vec!["1".into()]));
}

#[tokio::test]
async fn lower_limits_apply_to_what_an_earlier_run_left() {
    let redis = Service::start("redis", &[]);
    let warehouse = Fixture::on(&[&redis], json!({})).await;
    warehouse.create("t", &["n:int"]).await;
    for function in ["sum", "min", "max"] {
        warehouse.rows(&format!("SELECT {function}(n) FROM t")).await;
    }
    let warehouse = warehouse.reconfigure(&[&redis], json!({ "maxCacheSize": 2 })).await;
    assert_eq!(warehouse.cached_views().await.unwrap().len(), 2);
}
