//! An answer: its rows, the chain state that they are true of, and how they were got.

use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy::primitives::{Address, B256};
use arrow::array::{ArrayRef, Int64Array, StringArray};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::why::Why;
use crate::schema::{TextWriter, Type};

/// The result of a query.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The columns, all of one length.
    pub columns: Vec<AnswerColumn>,
    /// The chain state that the answer is true of, for each table that it reads.
    pub as_of: Vec<AsOf>,
    /// How each of its aggregates was computed, and then each table that it read in full.
    pub plan: Vec<Plan>,
    /// For each of those plans, the sources that it was chosen among, if the request asked.
    pub why: Option<Vec<Why>>,
    /// Where the time went.
    pub timings: Timings,
    /// What the statement did, if it writes.
    pub effect: Option<Effect>,
}

/// What a statement that writes did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Effect {
    /// Such as `INSERT` or `CREATE TABLE`.
    pub command: &'static str,
    /// How many facts it added, changed or deleted.
    pub rows: u64,
}

/// A column of an answer.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AnswerColumn {
    /// Its heading.
    pub name: String,
    /// Its type, which also says how `values` is laid out.
    #[serde(rename = "type")]
    #[schema(value_type = String, example = "decimal(38,2)")]
    pub ty: Type,
    /// One value for each row.
    #[serde(skip)]
    pub values: ArrayRef,
}

/// A table's state on the chain.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AsOf {
    /// The table's name.
    pub table: String,
    /// How many facts it had, less those that were retracted.
    pub facts: u64,
    /// The block at which `head` was read.
    pub block: u64,
    /// The contract's running hash.
    #[schema(value_type = String)]
    pub head: B256,
    /// Commits that broke the ledger's rules and added nothing.
    #[serde(skip_serializing_if = "is_zero")]
    pub skipped_commits: usize,
}

/// How an answer was computed.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The table's name.
    pub table: String,
    /// What it started from.
    pub source: Origin,
    /// Which of the five plans ran.
    pub kind: PlanKind,
    /// The cached view that was the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<PlannedView>,
    /// How many facts and retractions came after the view, or were read for want of one.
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

/// What an answer starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The table's facts.
    Facts,
    /// A cached view.
    View,
}

/// The five plans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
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
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PlannedView {
    /// What it is grouped by.
    pub dimensions: Vec<String>,
    /// The conditions that its facts meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<String>,
    /// How many groups it has.
    pub rows: u64,
    /// How many facts and retractions it covers.
    pub facts: u64,
    /// The trusted writer that it came from, if it is another party's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub registrar: Option<Address>,
}

/// Milliseconds, by what they were spent on.
#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timings {
    /// Planning, checking the head, and fetching, reading and grouping the deltas.
    pub chain_ms: f64,
    /// Listing and reading cached views.
    pub cache_ms: f64,
    /// Rolling up and merging.
    pub merge_ms: f64,
    /// Everything but encoding the answer.
    pub total_ms: f64,
}

impl Answer {
    /// One that no table was read for.
    pub(super) fn of(columns: impl Into<Vec<AnswerColumn>>) -> Self {
        let (as_of, plan, timings) = Default::default();
        Self { columns: columns.into(), as_of, plan, why: None, timings, effect: None }
    }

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

impl PlanKind {
    /// In the order of their declaration.
    pub(crate) const ALL: [Self; 5] =
        [Self::FromFacts, Self::ExactHit, Self::RollUp, Self::PlusDeltas, Self::RollUpPlusDeltas];
}

impl Plan {
    pub(super) fn of_facts(table: &str, facts: u64, factor: f64) -> Self {
        Self {
            table: table.into(),
            source: Origin::Facts,
            kind: PlanKind::FromFacts,
            view: None,
            delta_facts: facts,
            delta_cost_factor: factor,
            cost: crate::cube::cost(factor, facts, 0),
            engine: None,
        }
    }
}

impl AnswerColumn {
    pub(super) fn texts(
        name: &str,
        values: impl IntoIterator<Item = Option<impl AsRef<str>>>,
    ) -> Self {
        Self { name: name.into(), ty: Type::Text, values: Arc::new(StringArray::from_iter(values)) }
    }

    pub(super) fn numbers(name: &str, values: impl IntoIterator<Item = Option<u64>>) -> Self {
        let values =
            values.into_iter().map(|value| value.map(|value| value.try_into().unwrap_or(i64::MAX)));
        Self {
            name: name.into(),
            ty: Type::BigInt,
            values: Arc::new(Int64Array::from_iter(values)),
        }
    }

    pub(crate) fn writer(&self) -> TextWriter<'_> {
        TextWriter::new(self.ty, &self.values)
    }
}

impl Timings {
    pub(super) fn add(&mut self, more: Self) {
        let sum = |a: f64, b: f64| ((a + b) * 1000.0).round() / 1000.0;
        self.chain_ms = sum(self.chain_ms, more.chain_ms);
        self.cache_ms = sum(self.cache_ms, more.cache_ms);
        self.merge_ms = sum(self.merge_ms, more.merge_ms);
    }

    pub(super) fn add_chain_time(&mut self, time: Duration) {
        self.add(Self { chain_ms: millis(time), ..Self::default() });
    }

    pub(super) fn finish(&mut self, started: Instant) {
        self.total_ms = millis(started.elapsed());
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
