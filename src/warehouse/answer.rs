//! An answer: its rows, the chain state that they are true of, and how they were got.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use arrow::array::ArrayRef;
use serde::{Serialize, Serializer};

use crate::schema::{TextWriter, Type};

/// The result of a query.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The columns, all of one length.
    pub columns: Vec<AnswerColumn>,
    /// The chain state that the answer is true of.
    pub as_of: AsOf,
    /// How it was computed.
    pub plan: Plan,
    /// Where the time went.
    pub timings: Timings,
}

/// A column of an answer.
#[derive(Clone, Debug, Serialize)]
pub struct AnswerColumn {
    /// Its heading.
    pub name: String,
    /// Its type, which also says how `values` is laid out.
    #[serde(rename = "type")]
    pub ty: Type,
    /// One value for each row.
    #[serde(skip)]
    pub values: ArrayRef,
}

/// A table's state on the chain.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AsOf {
    /// The table's name.
    pub table: String,
    /// How many facts it had.
    pub facts: u64,
    /// The block at which `head` was read.
    pub block: u64,
    /// The contract's running hash.
    pub head: B256,
    /// Commits that broke the ledger's rules and added nothing.
    #[serde(skip_serializing_if = "is_zero")]
    pub skipped_commits: usize,
}

/// How an answer was computed.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The table's name.
    pub table: String,
    /// `view` or `facts`.
    pub source: &'static str,
    /// Which of the five plans ran.
    pub kind: PlanKind,
    /// The cached view that was the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<PlannedView>,
    /// How many facts were read.
    pub delta_facts: u64,
    /// `a`: how many cached rows a fact counted for.
    #[serde(serialize_with = "whole_if_possible")]
    pub delta_cost_factor: f64,
    /// `a × delta_facts + the view's rows`.
    #[serde(serialize_with = "whole_if_possible")]
    pub cost: f64,
    /// The engine that rolled up or merged, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<&'static str>,
}

/// The five plans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlanKind {
    /// No cached view was cheaper than the facts.
    FromFacts,
    /// A cached view was the answer.
    ExactHit,
    /// A current view with more dimensions was grouped again.
    RollUp,
    /// Newer facts were merged into the same view.
    PlusDeltas,
    /// A view with more dimensions was grouped again, with newer facts.
    RollUpPlusDeltas,
}

/// The cached view behind an answer.
#[derive(Clone, Debug, Serialize)]
pub struct PlannedView {
    /// What it is grouped by.
    pub dimensions: Vec<String>,
    /// How many groups it has.
    pub rows: u64,
    /// How many facts it covers.
    pub facts: u64,
    /// The trusted writer that it came from, if it is another party's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registrar: Option<Address>,
}

/// Milliseconds, by what they were spent on.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timings {
    /// Checking the head, and fetching, reading and grouping the deltas.
    pub chain_ms: f64,
    /// Listing and reading cached views.
    pub cache_ms: f64,
    /// Rolling up and merging.
    pub merge_ms: f64,
    /// Everything but encoding the answer.
    pub total_ms: f64,
}

impl Answer {
    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    /// The rows with each value as text, and `None` for NULL.
    pub fn text_rows(&self) -> Vec<Vec<Option<String>>> {
        let columns: Vec<_> = self.columns.iter().map(|each| (each, each.writer())).collect();
        let row = |row| {
            let cells = columns.iter();
            cells
                .map(|(column, writer)| column.values.is_valid(row).then(|| writer.text(row)))
                .collect()
        };
        (0..self.row_count()).map(row).collect()
    }
}

impl AnswerColumn {
    pub(crate) fn writer(&self) -> TextWriter<'_> {
        TextWriter::new(self.ty, &self.values)
    }
}

impl Timings {
    pub(super) fn add_chain_time(&mut self, time: Duration) {
        self.chain_ms = ((self.chain_ms + millis(time)) * 1000.0).round() / 1000.0;
    }
}

/// To the microsecond.
pub(super) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn whole_if_possible<S: Serializer>(cost: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    let whole = *cost as u64;
    if whole as f64 == *cost { whole.serialize(serializer) } else { cost.serialize(serializer) }
}
