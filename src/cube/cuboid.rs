//! What a view holds: its dimensions and its aggregate states.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::schema::{Column, Grouping, Measure, Operation, Type};

/// What MySQL can hold in one row, and so the limit for both engines.
const MAX_WIDTH: usize = 2000;

/// Its rows have one column for each dimension, then one for each state. Both lists are sorted,
/// so that equal requests are equal cuboids.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cuboid {
    pub dimensions: Vec<usize>,
    pub states: Vec<State>,
}

/// A partial aggregate over the column at some position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Facts,
    /// Values that are not NULL.
    Count(usize),
    /// Integers are summed 64 bits (a limb) at a time into 128, which no table can overflow.
    Sum {
        column: usize,
        limb: u8,
    },
    Min(usize),
    Max(usize),
}

/// How two states of one group become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Min,
    Max,
}

impl Cuboid {
    /// The least cuboid from which `grouping` can be answered.
    pub fn of(grouping: &Grouping, columns: &[Column]) -> Self {
        let states = grouping.measures.iter().flat_map(|&measure| State::behind(measure, columns));
        Self { dimensions: sorted(grouping.fields.iter().copied()), states: sorted(states) }
    }

    pub fn check_width(&self) -> Result<()> {
        match self.dimensions.len() + self.states.len() {
            ..=MAX_WIDTH => Ok(()),
            width => Err(Error::too_large(format!(
                "the view has {width} dimensions and partial sums, and the limit is {MAX_WIDTH}"
            ))),
        }
    }

    /// Whether `wanted` can be computed from this cuboid's rows.
    pub fn covers(&self, wanted: &Self) -> bool {
        wanted.dimensions.iter().all(|each| self.dimensions.contains(each))
            && wanted.states.iter().all(|each| self.states.contains(each))
    }

    /// The least cuboid that covers both.
    pub fn union(&self, other: &Self) -> Self {
        Self {
            dimensions: sorted(self.dimensions.iter().chain(&other.dimensions).copied()),
            states: sorted(self.states.iter().chain(&other.states).copied()),
        }
    }

    /// How many dimensions are in one and not the other.
    pub fn distance(&self, other: &Self) -> usize {
        let shared = self.dimensions.iter().filter(|each| other.dimensions.contains(each)).count();
        self.dimensions.len() + other.dimensions.len() - 2 * shared
    }

    /// About the size of one of its rows.
    pub fn row_bytes(&self, columns: &[Column]) -> u64 {
        let value = |column: usize| columns[column].ty.arrow().primitive_width().unwrap_or(24);
        let state = |state: &State| match *state {
            State::Facts | State::Count(_) => 8,
            State::Sum { .. } => 16,
            State::Min(column) | State::Max(column) => value(column),
        };
        self.dimensions
            .iter()
            .copied()
            .map(value)
            .chain(self.states.iter().map(state))
            .sum::<usize>() as u64
    }

    #[cfg(test)]
    pub fn counting(dimensions: &[usize]) -> Self {
        Self { dimensions: dimensions.to_vec(), states: vec![State::Facts] }
    }

    /// Keeps the columns of `rows` that `wanted` has. Its groups may then repeat.
    pub fn project(&self, rows: &RecordBatch, wanted: &Self) -> Result<RecordBatch> {
        let dimensions = wanted.dimensions.iter().map(|&each| self.dimension_position(each));
        let states = wanted.states.iter().map(|&each| self.state_position(each));
        Ok(rows.project(&dimensions.chain(states).collect::<Result<Vec<_>>>()?)?)
    }

    /// The table columns that the cuboid is computed from, sorted.
    pub fn inputs(&self) -> Vec<usize> {
        let aggregated = self.states.iter().filter_map(|state| state.column());
        sorted(self.dimensions.iter().copied().chain(aggregated))
    }

    pub(super) fn dimension_position(&self, column: usize) -> Result<usize> {
        self.dimensions.binary_search(&column).map_err(|_| not_covered())
    }

    pub(super) fn state_position(&self, state: State) -> Result<usize> {
        Ok(self.dimensions.len() + self.states.binary_search(&state).map_err(|_| not_covered())?)
    }
}

fn not_covered() -> Error {
    Error::internal("a view lacks a column that was planned on")
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}

impl State {
    /// The states that a measure is finished from. A sum's limbs come lowest first, and an
    /// average's count last.
    pub(super) fn behind(measure: Measure, columns: &[Column]) -> Vec<Self> {
        let Measure::Of(operation, column) = measure else { return vec![Self::Facts] };
        let count = if columns[column].not_null { Self::Facts } else { Self::Count(column) };
        let limbs = (0..limb_count(columns[column].ty)).map(|limb| Self::Sum { column, limb });
        match operation {
            Operation::Count => vec![count],
            Operation::Sum => limbs.collect(),
            Operation::Average => limbs.chain([count]).collect(),
            Operation::Min => vec![Self::Min(column)],
            Operation::Max => vec![Self::Max(column)],
        }
    }

    pub fn combine(self) -> Combine {
        match self {
            Self::Facts | Self::Count(_) | Self::Sum { .. } => Combine::Sum,
            Self::Min(_) => Combine::Min,
            Self::Max(_) => Combine::Max,
        }
    }

    /// The measure that the state is, or is a limb of.
    pub fn measure(self) -> Measure {
        match self {
            Self::Facts => Measure::Facts,
            Self::Count(column) => Measure::Of(Operation::Count, column),
            Self::Sum { column, .. } => Measure::Of(Operation::Sum, column),
            Self::Min(column) => Measure::Of(Operation::Min, column),
            Self::Max(column) => Measure::Of(Operation::Max, column),
        }
    }

    fn column(self) -> Option<usize> {
        match self.measure() {
            Measure::Facts => None,
            Measure::Of(_, column) => Some(column),
        }
    }
}

pub(super) fn limb_count(ty: Type) -> u8 {
    match ty {
        Type::Uint256 | Type::Int256 => 4,
        Type::Decimal { precision: 19.., .. } => 2,
        _ => 1,
    }
}
