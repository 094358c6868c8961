//! What every [`Merge`] must do.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};

use super::*;
use crate::config::Config;
use crate::cube::{Part, State, Term};
use crate::mysql::MySql;
use crate::schema::{Type, batch_of};
use crate::service::Service;

/// A key; then a count, a sum and a maximum.
type Group = (Option<String>, (i64, Option<i128>, Option<f64>));

fn batch(groups: &[Group]) -> RecordBatch {
    let sums: Decimal128Array = groups.iter().map(|(_, states)| states.1).collect();
    let arrays: Vec<ArrayRef> = vec![
        Arc::new(groups.iter().map(|(key, _)| key.as_deref()).collect::<StringArray>()),
        Arc::new(groups.iter().map(|(_, states)| states.0).collect::<Int64Array>()),
        Arc::new(sums.with_data_type(Type::Integer.arrow())),
        Arc::new(groups.iter().map(|(_, states)| states.2).collect::<Float64Array>()),
    ];
    batch_of(arrays, groups.len()).unwrap()
}

fn sorted_groups(rows: &RecordBatch) -> Vec<Group> {
    let keys = rows.column(0).as_string::<i32>().iter().map(|key| key.map(String::from));
    let states = (rows.column(1).as_primitive::<Int64Type>().values().iter())
        .zip(rows.column(2).as_primitive::<Decimal128Type>())
        .zip(rows.column(3).as_primitive::<Float64Type>())
        .map(|((&count, sum), most)| (count, sum, most));
    let mut groups: Vec<_> = keys.zip(states).collect();
    groups.sort_by(|a, b| a.0.cmp(&b.0));
    groups
}

fn naive_merge(groups: &[Group]) -> Vec<Group> {
    let mut merged = BTreeMap::<_, (i64, Option<i128>, Option<f64>)>::new();
    for (key, (count, sum, most)) in groups.iter().cloned() {
        let states = merged.entry(key).or_default();
        states.0 += count;
        states.1 = states.1.into_iter().chain(sum).reduce(|a, b| a + b);
        states.2 = states.2.into_iter().chain(most).reduce(f64::max);
    }
    merged.into_iter().collect()
}

async fn conforms(engine: &dyn Merge) {
    let state = |part, column| State::new(part, Some(&Term::numbered(column)));
    let states = vec![state(Part::Sum(0), 1), state(Part::Max, 2)];
    let cuboid = Cuboid::new(Vec::new(), vec![Term::numbered(0)], states);
    let mut random = fastrand::Rng::with_seed(1);
    let mut groups = |count: usize| -> Vec<Group> {
        let group = |_| {
            let key = (random.u8(..50) > 0).then(|| format!("k{}", random.usize(..count)));
            let sum = random.bool().then(|| random.i128(-(1 << 100)..1 << 100));
            (key, (random.i64(1..1 << 40), sum, random.bool().then(|| random.f64() - 0.5)))
        };
        (0..count).map(group).collect()
    };
    // The last needs several statements.
    for (cached, deltas) in [(0, 0), (0, 9), (9, 0), (300, 100), (60_000, 1000)] {
        let (cached, deltas) = (groups(cached), naive_merge(&groups(deltas)));
        let merged = engine.merge(&cuboid, Some(batch(&cached)), batch(&deltas)).await.unwrap();
        assert!(sorted_groups(&merged) == naive_merge(&[&cached[..], &deltas].concat()));
        assert_eq!(merged.schema(), batch(&[]).schema());
        for (view, is_finer) in [(naive_merge(&cached), false), (cached, true)] {
            let updated = engine.update(&cuboid, batch(&view), is_finer, batch(&deltas)).await;
            assert!(sorted_groups(&updated.unwrap()) == sorted_groups(&merged));
        }
        assert_eq!(
            sorted_groups(&engine.merge(&cuboid, None, batch(&deltas)).await.unwrap()),
            deltas
        );
    }
}

#[tokio::test]
async fn the_embedded_engine_conforms() {
    conforms(&EmbeddedMerge).await;
}

#[tokio::test]
async fn mysql_conforms() {
    let service = Service::start("mariadb", &[]);
    let config = Config::from_json(service.settings().to_string().as_bytes()).unwrap();
    conforms(&MySqlMerge::new(MySql::connect(&config.sql.unwrap()).await.unwrap())).await;
}
