//! Counts of what the warehouse has done since it was opened, through whichever door.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::answer::{Answer, PlanKind};
use crate::ledger::Written;

const RECENT_SECONDS: u64 = 60;

pub struct Counters {
    opened: Instant,
    /// By the kind of their first plan.
    answers: [AtomicU64; PlanKind::ALL.len()],
    answer_micros: AtomicU64,
    delta_facts: AtomicU64,
    facts_written: AtomicU64,
    gas_used: AtomicU64,
    in_flight: AtomicU64,
    /// The totals before each recent second that had an answer. Only that second's first takes the lock.
    marks: Mutex<VecDeque<(u64, Totals)>>,
    next_mark: AtomicU64,
}

/// The counts at one moment.
#[derive(Clone, Copy)]
pub struct Totals {
    pub by_kind: [(PlanKind, u64); PlanKind::ALL.len()],
    pub answer_time: Duration,
    pub delta_facts: u64,
    pub facts_written: u64,
    pub gas_used: u64,
    pub in_flight: u64,
    pub uptime: Duration,
}

/// The load of the last minute.
#[derive(Debug, PartialEq)]
pub struct Recent {
    pub answers_per_second: f64,
    pub mean_ms: Option<f64>,
}

/// A request that is being worked on.
pub struct InFlight<'a>(&'a Counters);

impl InFlight<'_> {
    /// Counts its answer, if that read a table.
    pub fn end(self, answer: &Answer) {
        self.0.count_answer(answer, self.0.opened.elapsed());
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}

impl Counters {
    pub fn new() -> Self {
        Self {
            opened: Instant::now(),
            answers: Default::default(),
            answer_micros: 0.into(),
            delta_facts: 0.into(),
            facts_written: 0.into(),
            gas_used: 0.into(),
            in_flight: 0.into(),
            marks: Mutex::default(),
            next_mark: 0.into(),
        }
    }

    pub fn begin(&self) -> InFlight<'_> {
        self.in_flight.fetch_add(1, Relaxed);
        InFlight(self)
    }

    pub fn count_write(&self, written: &Written) {
        self.facts_written.fetch_add(written.added, Relaxed);
        self.gas_used.fetch_add(written.gas_used, Relaxed);
    }

    pub fn totals(&self) -> Totals {
        Totals {
            by_kind: PlanKind::ALL.map(|kind| (kind, self.answers[kind as usize].load(Relaxed))),
            answer_time: Duration::from_micros(self.answer_micros.load(Relaxed)),
            delta_facts: self.delta_facts.load(Relaxed),
            facts_written: self.facts_written.load(Relaxed),
            gas_used: self.gas_used.load(Relaxed),
            in_flight: self.in_flight.load(Relaxed),
            uptime: self.opened.elapsed(),
        }
    }

    pub fn recent(&self, now: &Totals) -> Recent {
        let marks = self.marks.lock();
        let first = marks.iter().find(|(second, _)| second + RECENT_SECONDS > now.uptime.as_secs());
        let then = first.map_or(now, |(_, totals)| totals);
        let answers = now.answers().saturating_sub(then.answers()) as f64;
        let time = now.answer_time.saturating_sub(then.answer_time);
        Recent {
            answers_per_second: answers
                / now.uptime.as_secs_f64().clamp(1.0, RECENT_SECONDS as f64),
            mean_ms: (answers > 0.0).then(|| time.as_secs_f64() * 1000.0 / answers),
        }
    }

    fn count_answer(&self, answer: &Answer, uptime: Duration) {
        let (Some(first), second) = (answer.plan.first(), uptime.as_secs()) else { return };
        if self.next_mark.fetch_max(second + 1, Relaxed) <= second {
            let mut marks = self.marks.lock();
            marks.retain(|(marked, _)| marked + RECENT_SECONDS > second);
            marks.push_back((second, self.totals()));
        }
        self.answers[first.kind as usize].fetch_add(1, Relaxed);
        self.answer_micros.fetch_add((answer.timings.total_ms * 1000.0).round() as u64, Relaxed);
        self.delta_facts.fetch_add(answer.plan.iter().map(|plan| plan.delta_facts).sum(), Relaxed);
    }
}

impl Totals {
    pub fn answers(&self) -> u64 {
        self.by_kind.iter().map(|(_, count)| count).sum()
    }

    pub fn answers_of(&self, kind: PlanKind) -> u64 {
        self.by_kind[kind as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warehouse::Plan;

    #[test]
    fn only_the_last_minute_is_recent() {
        let counters = Counters::new();
        let answer_at = |second, total_ms| {
            let mut answer = Answer { plan: vec![Plan::of_facts("t", 1, 1.0)], ..Answer::of([]) };
            answer.timings.total_ms = total_ms;
            counters.count_answer(&answer, Duration::from_secs(second));
        };
        let recent_at = |second| {
            let now = Totals { uptime: Duration::from_secs(second), ..counters.totals() };
            let Recent { answers_per_second, mean_ms } = counters.recent(&now);
            (answers_per_second, mean_ms)
        };
        assert_eq!(recent_at(0), (0.0, None));
        answer_at(1, 1000.0);
        answer_at(1, 3000.0);
        assert_eq!(recent_at(10), (0.2, Some(2000.0)));
        answer_at(30, 500.0);
        assert_eq!(recent_at(60), (3.0 / 60.0, Some(1500.0)));
        assert_eq!(recent_at(61), (1.0 / 60.0, Some(500.0)));
        assert_eq!(recent_at(90), (0.0, None));
    }
}
