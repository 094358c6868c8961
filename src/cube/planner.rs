//! Picks the source of an answer: `cost = a × deltas + rows`, lowest first.

use super::Cuboid;

/// A cached view that is true of an ancestor of the table's head.
pub struct Candidate<'a> {
    pub cuboid: &'a Cuboid,
    /// How many of the table's facts it covers.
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

/// The facts compete as an empty view at position 0. `factor` is `a`.
pub fn choose(wanted: &Cuboid, facts: u64, candidates: &[Candidate<'_>], factor: f64) -> Choice {
    let priced = |view, covered: u64, rows: u64| {
        let deltas = facts - covered;
        Choice { view, deltas, cost: factor * deltas as f64 + rows as f64 }
    };
    let views = candidates.iter().enumerate().filter(|(_, view)| view.cuboid.covers(wanted));
    // Among equal costs the narrowest view has the least left to do, and any view beats a scan.
    views
        .map(|(at, view)| (priced(Some(at), view.facts, view.rows), view.cuboid.dimensions.len()))
        .min_by(|(a, a_width), (b, b_width)| a.cost.total_cmp(&b.cost).then(a_width.cmp(b_width)))
        .map(|(choice, _)| choice)
        .filter(|choice| choice.cost <= priced(None, 0, 0).cost)
        .unwrap_or(priced(None, 0, 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cube::State;

    fn cuboid(dimensions: &[usize], state: State) -> Cuboid {
        Cuboid { dimensions: dimensions.to_vec(), states: vec![state] }
    }

    #[test]
    fn the_factor_weighs_staleness_against_size() {
        let (narrow, wide) = (cuboid(&[1], State::Facts), cuboid(&[1, 2], State::Facts));
        let cached = [
            Candidate { cuboid: &narrow, facts: 9_900, rows: 10 },
            Candidate { cuboid: &wide, facts: 10_000, rows: 5_000 },
        ];
        let pick = |factor| choose(&narrow, 10_000, &cached, factor);
        assert_eq!(pick(450.0), Choice { view: Some(1), deltas: 0, cost: 5_000.0 });
        assert_eq!(pick(10.0), Choice { view: Some(0), deltas: 100, cost: 1_010.0 });
        assert_eq!(pick(0.0), Choice { view: None, deltas: 10_000, cost: 0.0 });
    }

    #[test]
    fn a_view_serves_only_its_own_dimensions_and_states() {
        let cached = cuboid(&[1, 2], State::Sum { column: 3, limb: 0 });
        let candidates = [Candidate { cuboid: &cached, facts: 5, rows: 1 }];
        let source = |wanted| choose(&wanted, 5, &candidates, 450.0).view;
        assert_eq!(source(cuboid(&[2], State::Sum { column: 3, limb: 0 })), Some(0));
        assert_eq!(source(cuboid(&[2], State::Sum { column: 4, limb: 0 })), None);
        assert_eq!(source(cuboid(&[0], State::Sum { column: 3, limb: 0 })), None);
    }
}
