//! Which cached views go when the cache is full.

use alloy::primitives::Address;
use foldhash::HashMap;
use serde::Deserialize;

use super::{Candidate, Cuboid, cost};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum EvictionPolicy {
    /// The oldest. A view is new again each time it is brought up to date.
    #[serde(rename = "FIFO", alias = "fifo")]
    Fifo,
    /// The one that saves the least for its size.
    #[default]
    #[serde(rename = "costFunction")]
    Benefit,
    /// The one farthest from the view that was just asked for.
    #[serde(rename = "cubeDistance", alias = "dataCubeDistance")]
    Distance,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheLimits {
    pub views: usize,
    pub bytes: u64,
}

/// A view in the cache.
pub struct Resident<'a> {
    pub table: Address,
    pub view: Candidate<'a>,
    pub bytes: u64,
}

/// What the policies weigh views by.
pub struct Demand<'a> {
    /// The last request, if there has been one.
    pub latest: Option<&'a (Address, Cuboid)>,
    /// How often each table's views have been asked for.
    pub frequencies: &'a HashMap<Address, Vec<(Cuboid, u64)>>,
    pub factor: f64,
}

impl CacheLimits {
    pub fn hold(self, sizes: impl ExactSizeIterator<Item = u64>) -> bool {
        sizes.len() <= self.views && sizes.sum::<u64>() <= self.bytes
    }
}

impl EvictionPolicy {
    /// The positions of the views that must go for the limits to hold. `residents` come oldest
    /// first, and of two that are worth the same the older goes.
    pub fn victims(
        self,
        residents: &[Resident<'_>],
        limits: CacheLimits,
        demand: &Demand<'_>,
    ) -> Vec<usize> {
        let mut kept: Vec<_> = residents.iter().collect();
        let (mut positions, mut victims) = (Vec::from_iter(0..residents.len()), Vec::new());
        while !limits.hold(kept.iter().map(|each| each.bytes)) {
            let worth = match self {
                Self::Fifo => vec![0.0],
                Self::Benefit => benefit_per_byte(&kept, demand),
                Self::Distance => kept.iter().map(|each| nearness(each, demand)).collect(),
            };
            let least =
                (0..worth.len()).min_by(|&a, &b| worth[a].total_cmp(&worth[b])).unwrap_or(0);
            kept.remove(least);
            victims.push(positions.remove(least));
        }
        victims
    }
}

fn nearness(resident: &Resident<'_>, demand: &Demand<'_>) -> f64 {
    let latest = demand.latest.filter(|(table, _)| *table == resident.table);
    latest.map_or(f64::MIN, |(_, cuboid)| -(resident.view.cuboid.distance(cuboid) as f64))
}

/// A view's benefit is how much dearer the views that it is the best source of would get without
/// it, weighted by their frequency.
fn benefit_per_byte(residents: &[&Resident<'_>], demand: &Demand<'_>) -> Vec<f64> {
    let mut benefits = vec![0.0; residents.len()];
    for (table, frequencies) in demand.frequencies {
        let views = residents.iter().enumerate().filter(|(_, each)| each.table == *table);
        let views: Vec<_> = views.map(|(at, each)| (at, each.view)).collect();
        let facts = views.iter().map(|(_, view)| view.facts).max().unwrap_or(0);
        for (wanted, frequency) in frequencies {
            let scan = cost(demand.factor, facts, 0);
            let (mut source, mut best, mut second) = (None, scan, scan);
            for (at, view) in views.iter().filter(|(_, view)| view.cuboid.covers(wanted)) {
                let cost = cost(demand.factor, facts - view.facts, view.rows);
                second = second.min(cost.max(best));
                if cost < best {
                    (source, best) = (Some(*at), cost);
                }
            }
            if let Some(at) = source {
                benefits[at] +=
                    *frequency as f64 * (second - best) / residents[at].bytes.max(1) as f64;
            }
        }
    }
    benefits
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From oldest to newest: dimensions, and rows of one byte each. All cover 100 facts.
    const VIEWS: [(&[usize], u64); 4] = [(&[1, 2, 3], 90), (&[4], 10), (&[1, 2], 50), (&[1], 5)];

    fn victims(
        policy: EvictionPolicy,
        (views, bytes): (usize, u64),
        frequencies: [u64; 4],
    ) -> Vec<usize> {
        let (table, cuboids) =
            (Address::ZERO, VIEWS.map(|(dimensions, _)| Cuboid::counting(dimensions)));
        let resident = |(cuboid, (_, rows))| Resident {
            table,
            view: Candidate { cuboid, facts: 100, rows },
            bytes: rows,
        };
        let residents: Vec<_> = cuboids.iter().zip(VIEWS).map(resident).collect();
        let frequencies =
            HashMap::from_iter([(table, cuboids.iter().cloned().zip(frequencies).collect())]);
        let demand = Demand {
            latest: Some(&(table, cuboids[3].clone())),
            frequencies: &frequencies,
            factor: 10.0,
        };
        policy.victims(&residents, CacheLimits { views, bytes }, &demand)
    }

    #[test]
    fn fifo_drops_the_oldest_until_both_limits_hold() {
        let cases = [((4, 155), 0), ((3, 155), 1), ((4, 60), 2), ((0, 155), 4)];
        for (limits, count) in cases {
            assert_eq!(victims(EvictionPolicy::Fifo, limits, [1; 4]), Vec::from_iter(0..count));
        }
    }

    #[test]
    fn distance_drops_the_farthest_from_the_latest() {
        assert_eq!(victims(EvictionPolicy::Distance, (0, 155), [1; 4]), [0, 1, 2, 3]);
        assert_eq!(victims(EvictionPolicy::Distance, (2, 155), [9, 9, 1, 1]), [0, 1]);
    }

    #[test]
    fn benefit_drops_what_saves_least_for_its_size() {
        // A scan costs 1000. For each byte the views save 910/90, 990/10, 40/50 and 45/5; and once the
        // third is gone, the first saves 1820/90 and the last 85/5.
        assert_eq!(victims(EvictionPolicy::Benefit, (1, 155), [1; 4]), [2, 3, 0]);
        assert_eq!(victims(EvictionPolicy::Benefit, (4, 154), [1, 1, 100, 1]), [3]);
        assert_eq!(victims(EvictionPolicy::Benefit, (4, 154), [1, 0, 1, 1]), [1]);
    }
}
