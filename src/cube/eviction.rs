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

/// A view that has been asked for.
struct Request {
    frequency: f64,
    /// What each resident that serves it saves over the facts, and its position. The best is last.
    sources: Vec<(f64, usize)>,
}

impl CacheLimits {
    pub fn hold(self, views: usize, bytes: u64) -> bool {
        views <= self.views && bytes <= self.bytes
    }
}

impl EvictionPolicy {
    /// The positions of the views that must go for the limits to hold.
    pub fn victims(
        self,
        residents: &[Resident<'_>],
        limits: CacheLimits,
        demand: &Demand<'_>,
    ) -> Vec<usize> {
        let (mut views, mut bytes) =
            (residents.len(), residents.iter().map(|each| each.bytes).sum());
        let must_go = |&at: &usize| {
            let is_full = !limits.hold(views, bytes);
            (views, bytes) = (views - 1, bytes - residents[at].bytes);
            is_full
        };
        self.order(residents, demand).take_while(must_go).collect()
    }

    /// The positions of all the views, in the order in which they would go. `residents` come oldest
    /// first, and of two that are worth the same the older goes.
    pub fn order(
        self,
        residents: &[Resident<'_>],
        demand: &Demand<'_>,
    ) -> impl Iterator<Item = usize> {
        let mut is_kept = vec![true; residents.len()];
        let mut requests =
            if self == Self::Benefit { requests(residents, demand) } else { Vec::new() };
        std::iter::from_fn(move || {
            let worth = match self {
                Self::Fifo => vec![0.0; residents.len()],
                Self::Benefit => benefit_per_byte(residents, &is_kept, &mut requests),
                Self::Distance => residents.iter().map(|each| nearness(each, demand)).collect(),
            };
            let kept = (0..residents.len()).filter(|&at| is_kept[at]);
            kept.min_by(|&a, &b| worth[a].total_cmp(&worth[b])).inspect(|&at| is_kept[at] = false)
        })
    }
}

fn nearness(resident: &Resident<'_>, demand: &Demand<'_>) -> f64 {
    let latest = demand.latest.filter(|(table, _)| *table == resident.table);
    latest.map_or(f64::MIN, |(_, cuboid)| -(resident.view.cuboid.distance(cuboid) as f64))
}

/// Finding which views cover a request is the dear part, so it is done once for all the rounds.
fn requests(residents: &[Resident<'_>], demand: &Demand<'_>) -> Vec<Request> {
    let request = |table: &Address, (wanted, frequency): &(Cuboid, u64)| {
        let serving = residents.iter().enumerate();
        let serving =
            serving.filter(|(_, each)| each.table == *table && each.view.cuboid.covers(wanted));
        let savings = serving.map(|(at, Resident { view, .. })| {
            (cost(demand.factor, view.facts, 0) - cost(demand.factor, 0, view.rows), at)
        });
        let mut sources: Vec<_> = savings.filter(|(saving, _)| *saving > 0.0).collect();
        sources.sort_by(|a, b| a.0.total_cmp(&b.0));
        Request { frequency: *frequency as f64, sources }
    };
    let tables = demand.frequencies.iter();
    tables.flat_map(|(table, counts)| counts.iter().map(move |each| request(table, each))).collect()
}

/// A view's benefit is how much dearer the views that it is the best source of would get without
/// it, weighted by their frequency.
fn benefit_per_byte(
    residents: &[Resident<'_>],
    is_kept: &[bool],
    requests: &mut [Request],
) -> Vec<f64> {
    let mut benefits = vec![0.0; residents.len()];
    for Request { frequency, sources } in requests {
        let mut next = || std::iter::from_fn(|| sources.pop()).find(|&(_, at)| is_kept[at]);
        let (best, second) = (next(), next());
        sources.extend(second.into_iter().chain(best));
        if let Some((saving, at)) = best {
            let loss = saving - second.map_or(0.0, |(saving, _)| saving);
            benefits[at] += *frequency * loss / residents[at].bytes.max(1) as f64;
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
