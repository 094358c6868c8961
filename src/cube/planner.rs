//! Picks the source of an answer among the cached views and the facts.

use serde::Deserialize;

use super::Cuboid;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum SourcePolicy {
    /// The lowest `a × deltas + rows`. The facts compete as an empty view at position 0.
    #[default]
    #[serde(rename = "costFunction")]
    Cost,
    /// The view with the fewest extra dimensions, however stale. Cost only breaks ties.
    #[serde(rename = "dataCubeDistance", alias = "cubeDistance")]
    Distance,
}

/// A cached view that is true of the table's head or of an ancestor.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub cuboid: &'a Cuboid,
    /// How many of the table's facts and retractions it covers.
    pub facts: u64,
    pub rows: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// The position of the chosen candidate, or none for the facts.
    pub view: Option<usize>,
    pub deltas: u64,
    pub cost: f64,
}

/// `factor` is `a`: how many cached rows take as long as one fact.
pub fn cost(factor: f64, deltas: u64, rows: u64) -> f64 {
    factor * deltas as f64 + rows as f64
}

impl SourcePolicy {
    pub fn choose(
        self,
        wanted: &Cuboid,
        facts: u64,
        candidates: &[Candidate<'_>],
        factor: f64,
    ) -> Choice {
        let scan = Choice { view: None, deltas: facts, cost: cost(factor, facts, 0) };
        let priced = |(at, view): (usize, &Candidate<'_>)| {
            // A view can be later than a query of the past.
            let deltas = facts.abs_diff(view.facts);
            let choice = Choice { view: Some(at), deltas, cost: cost(factor, deltas, view.rows) };
            (choice, view.cuboid.distance(wanted))
        };
        let views = candidates.iter().enumerate().filter(|(_, view)| view.cuboid.covers(wanted));
        let best = views.map(priced).min_by(|(a, a_distance), (b, b_distance)| {
            let (by_cost, by_distance) = (a.cost.total_cmp(&b.cost), a_distance.cmp(b_distance));
            if self == Self::Cost { by_cost.then(by_distance) } else { by_distance.then(by_cost) }
        });
        let best = best.map(|(choice, _)| choice);
        best.filter(|choice| self == Self::Distance || choice.cost <= scan.cost).unwrap_or(scan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cube::{Part, State, Term};

    #[test]
    fn cost_weighs_staleness_against_size_and_distance_ignores_both() {
        let (narrow, wide) = (Cuboid::counting(&[1]), Cuboid::counting(&[1, 2]));
        let cached = [
            Candidate { cuboid: &narrow, facts: 9_900, rows: 10 },
            Candidate { cuboid: &wide, facts: 10_000, rows: 5_000 },
        ];
        let pick = |factor| SourcePolicy::Cost.choose(&narrow, 10_000, &cached, factor);
        assert_eq!(pick(450.0), Choice { view: Some(1), deltas: 0, cost: 5_000.0 });
        assert_eq!(pick(10.0), Choice { view: Some(0), deltas: 100, cost: 1_010.0 });
        assert_eq!(pick(0.0), Choice { view: None, deltas: 10_000, cost: 0.0 });
        for factor in [0.0, 450.0] {
            assert_eq!(
                SourcePolicy::Distance.choose(&narrow, 10_000, &cached, factor).view,
                Some(0)
            );
        }
    }

    #[test]
    fn a_view_serves_only_its_own_dimensions_and_states() {
        let sum = |dimensions: &[usize], column| Cuboid {
            states: vec![State { part: Part::Sum(0), of: Some(Term::numbered(column)) }],
            ..Cuboid::counting(dimensions)
        };
        let cached = sum(&[1, 2], 3);
        let candidates = [Candidate { cuboid: &cached, facts: 5, rows: 1 }];
        for policy in [SourcePolicy::Cost, SourcePolicy::Distance] {
            let source = |wanted| policy.choose(&wanted, 5, &candidates, 450.0).view;
            assert_eq!(
                [sum(&[2], 3), sum(&[2], 4), sum(&[0], 3)].map(source),
                [Some(0), None, None]
            );
        }
    }
}
