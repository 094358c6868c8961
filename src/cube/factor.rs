//! Learns `a` from timings: how many cached rows take as long as one fact.

use std::time::Duration;

/// What `a` is until there is enough to go on.
const PUBLISHED: f64 = 450.0;
const FIRST_SAMPLES: u32 = 10;
/// How much of its weight a sample keeps when another arrives.
const MEMORY: f64 = 0.98;

/// Where the time of one computation went.
#[derive(Default)]
pub struct Sample {
    pub deltas: u64,
    /// Reading and grouping the deltas.
    pub delta_time: Duration,
    pub delta_groups: u64,
    pub view_rows: u64,
    /// Fetching the view's rows, and merging them with the deltas' groups.
    pub row_time: Duration,
}

#[derive(Default)]
pub struct FactorEstimate {
    /// Fading sums of the samples' fields, in order.
    sums: [f64; 5],
    samples: u32,
}

impl FactorEstimate {
    /// Only a sample with both facts and rows shows how they compare.
    pub fn learn(&mut self, sample: &Sample) {
        if sample.deltas == 0 || sample.view_rows == 0 {
            return;
        }
        let values = [
            sample.deltas as f64,
            sample.delta_time.as_secs_f64(),
            sample.delta_groups as f64,
            sample.view_rows as f64,
            sample.row_time.as_secs_f64(),
        ];
        std::iter::zip(&mut self.sums, values)
            .for_each(|(sum, value)| *sum = *sum * MEMORY + value);
        self.samples = self.samples.saturating_add(1);
    }

    /// A whole number, so that costs are too. It is at least 2, since a view of as many rows as facts
    /// must still beat a scan: otherwise it would go unused, and there would be nothing to learn from.
    pub fn factor(&self) -> f64 {
        let [deltas, delta_time, delta_groups, view_rows, row_time] = self.sums;
        if self.samples < FIRST_SAMPLES || row_time == 0.0 {
            return PUBLISHED;
        }
        let each_row = row_time / (view_rows + delta_groups);
        ((delta_time / each_row + delta_groups) / deltas).round().clamp(2.0, 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_as_published_and_follows_the_timings() {
        let mut estimate = FactorEstimate::default();
        // A row takes a microsecond, and each fact makes a group that is merged like one.
        let mut after = |samples, micros_a_fact: u64| {
            let (delta_time, row_time) =
                (Duration::from_micros(100 * micros_a_fact), Duration::from_micros(5100));
            let sample =
                Sample { deltas: 100, delta_time, delta_groups: 100, view_rows: 5000, row_time };
            (0..samples).for_each(|_| estimate.learn(&sample));
            estimate.factor()
        };
        assert_eq!(
            [after(9, 29), after(1, 29), after(600, 1999), after(900, 0)],
            [450.0, 30.0, 2000.0, 2.0]
        );
    }
}
