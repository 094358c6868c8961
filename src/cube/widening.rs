//! Finds a view that nobody asked for, but that would have paid for itself.
//!
//! The rule is that of renting and buying: once recent requests have cost more than building a view
//! that covers them and rolling up from it, it is built.

use super::{Candidate, Cuboid, SourcePolicy, Term};

/// A guess at the values of a dimension that requests have only filtered on.
const VALUES_BEHIND_A_FILTER: u64 = 16;

/// A request that was answered.
#[derive(Clone, Debug)]
pub struct Answered {
    pub cuboid: Cuboid,
    pub rows: u64,
    /// Its cost, less that of the facts that came after the request before it, which any plan reads.
    pub avoidable_cost: f64,
}

/// The table as it is now.
pub struct Prospects<'a> {
    pub facts: u64,
    pub cached: &'a [Candidate<'a>],
    pub factor: f64,
}

/// The union of recent requests that gains the most, if any gains. `recent` comes newest first,
/// and `fits` says whether there is room for a view of so many rows.
pub fn worth_building(
    recent: &[Answered],
    now: &Prospects<'_>,
    fits: impl Fn(&Cuboid, u64) -> bool,
) -> Option<Cuboid> {
    let first = recent.first()?;
    let (mut wide, mut rows) = (first.cuboid.clone(), first.rows);
    let (mut best, mut best_gain) = (None, 0.0);
    for request in &recent[1..] {
        let wider = wide.union(&request.cuboid);
        // Neither view can multiply the other's groups by more than it has.
        let most_rows =
            match [&wide, &request.cuboid].map(|part| part.dimensions == wider.dimensions) {
                [true, _] => rows,
                [_, true] => request.rows,
                _ => rows.saturating_mul(request.rows).min(now.facts),
            };
        let is_new = |each: &&Term| {
            !wide.dimensions.contains(each) && !request.cuboid.dimensions.contains(each)
        };
        let opened = wider.dimensions.iter().filter(is_new).count() as u32;
        let most_rows =
            most_rows.saturating_mul(VALUES_BEHIND_A_FILTER.saturating_pow(opened)).min(now.facts);
        if wider == wide || !fits(&wider, most_rows) {
            continue;
        }
        (wide, rows) = (wider, most_rows);
        let served = recent.iter().filter(|request| wide.covers(&request.cuboid));
        let saving: f64 =
            served.map(|request| (request.avoidable_cost - rows as f64).max(0.0)).sum();
        let gain =
            saving - SourcePolicy::Cost.choose(&wide, now.facts, now.cached, now.factor).cost;
        if gain > best_gain && !now.cached.iter().any(|view| view.cuboid.covers(&wide)) {
            (best, best_gain) = (Some(wide.clone()), gain);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answered(dimension: usize, avoidable_cost: f64) -> Answered {
        Answered { cuboid: Cuboid::counting(&[dimension]), rows: 10, avoidable_cost }
    }

    #[test]
    fn a_union_is_built_once_it_would_have_paid_and_if_it_fits() {
        let now = Prospects { facts: 10_000, cached: &[], factor: 5.0 };
        let scans = [1, 2, 3].map(|dimension| answered(dimension, 50_000.0));
        let built =
            |recent, now, most_rows| worth_building(recent, now, |_, rows| rows <= most_rows);
        assert_eq!(built(&scans, &now, 1000), Some(Cuboid::counting(&[1, 2, 3])));
        assert_eq!(built(&scans, &now, 999), Some(Cuboid::counting(&[1, 2])));
        assert_eq!(built(&scans[..1], &now, 1000), None);

        let hits = [1, 2, 3].map(|dimension| answered(dimension, 10.0));
        assert_eq!(built(&hits, &now, 1000), None);
        let cuboid = Cuboid::counting(&[1, 2, 3]);
        let cached = [Candidate { cuboid: &cuboid, facts: 10_000, rows: 1000 }];
        assert_eq!(built(&scans, &Prospects { cached: &cached, ..now }, 1000), None);
    }
}
