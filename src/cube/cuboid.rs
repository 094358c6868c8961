//! What a view holds: the facts that pass its filter, grouped by its dimensions into its states.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Float64Type;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Derivation, Part, Term};
use crate::error::{Error, Result};
use crate::schema::Definition;

/// What MySQL can hold in one row, and so the limit for both engines.
const MAX_WIDTH: usize = 2000;
/// A view by primary key takes in the other columns only while that comes to so few values.
const MAX_VALUES_BY_KEY: u64 = 1 << 20;

/// Its rows have one column for each dimension, then one for each state. The lists are sorted, so
/// that equal requests are equal cuboids.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cuboid {
    /// Conditions that all hold.
    pub filter: Vec<Term>,
    pub dimensions: Vec<Term>,
    /// The first counts the facts, which tells when retractions have emptied a group.
    pub states: Vec<State>,
}

/// A partial aggregate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct State {
    /// None for the count of facts.
    pub of: Option<Term>,
    pub part: Part,
}

/// What a view holds, in words.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Outline {
    /// Its partial aggregates, such as `count` and `sum_value`.
    pub measures: Vec<String>,
    /// What it is grouped by.
    pub dimensions: Vec<String>,
    /// The conditions that its facts meet.
    pub filter: Vec<String>,
}

impl Cuboid {
    pub fn new(filter: Vec<Term>, dimensions: Vec<Term>, mut states: Vec<State>) -> Self {
        states.push(State::FACTS);
        Self { filter: sorted(filter), dimensions: sorted(dimensions), states: sorted(states) }
    }

    pub fn outline(&self) -> Outline {
        let labels = |terms: &[Term]| terms.iter().map(|term| term.label().to_owned()).collect();
        let mut measures: Vec<_> = self.states.iter().map(State::label).collect();
        measures.dedup();
        Outline { measures, dimensions: labels(&self.dimensions), filter: labels(&self.filter) }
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
        // This is asked of every cached view, and the dimensions mostly settle it.
        let mut missing = wanted.dimensions.iter().filter(|each| !self.dimensions.contains(each));
        match missing.next() {
            Some(column) if column.position().is_some() => false,
            None if self.filter == wanted.filter
                && wanted.states.iter().all(|each| self.states.contains(each)) =>
            {
                true
            }
            _ => Derivation::new(wanted, self).is_ok(),
        }
    }

    /// A cuboid that covers both. Conditions that only one has become dimensions.
    pub fn union(&self, other: &Self) -> Self {
        let is_shared = |each: &&Term| self.filter.contains(each) && other.filter.contains(each);
        let (shared, own): (Vec<_>, Vec<_>) =
            self.filter.iter().chain(&other.filter).partition(is_shared);
        let dimensions =
            self.dimensions.iter().chain(&other.dimensions).chain(own.into_iter().map(Term::axis));
        let states = [&self.states[..], &other.states].concat();
        Self::new(shared.into_iter().cloned().collect(), dimensions.cloned().collect(), states)
    }

    /// Adds the columns that its dimensions decide, which add no groups but serve more requests.
    pub fn with_dependents(&self, table: &Definition, facts: u64) -> Self {
        let own = |term: &Term| term.position()?.checked_sub(Definition::OWN);
        let (template, mut columns): (_, Vec<_>) =
            (&table.template, self.dimensions.iter().filter_map(own).collect());
        let key = template.primary_key();
        let is_small = facts * template.columns.len() as u64 <= MAX_VALUES_BY_KEY;
        if is_small && !key.is_empty() && key.iter().all(|each| columns.contains(each)) {
            columns = (0..template.columns.len()).collect();
        }
        while let Some((_, coarser)) = template
            .links()
            .find(|(finer, coarser)| columns.contains(finer) && !columns.contains(coarser))
        {
            columns.push(coarser);
        }
        let dependents = columns.into_iter().map(|at| Term::column(table, Definition::OWN + at));
        let wider = Self {
            dimensions: sorted(self.dimensions.iter().cloned().chain(dependents).collect()),
            ..self.clone()
        };
        if wider.check_width().is_ok() { wider } else { self.clone() }
    }

    /// The same cuboid, with the formulas that a stored one lacks taken from `known` ones.
    pub fn with_formulas(&self, table: &Definition, known: &[&Self]) -> Option<Self> {
        let mut terms = foldhash::HashMap::default();
        known.iter().for_each(|cuboid| cuboid.walk(&mut |term| _ = terms.insert(&term.key, term)));
        let find = |term: &Term| match term.position() {
            Some(position) => {
                (position < table.columns.len()).then(|| Term::column(table, position))
            }
            None => Some((*terms.get(&term.key)?).clone()),
        };
        let state = |State { of, part }: &State| {
            Some(State {
                of: if let Some(term) = of { Some(find(term)?) } else { None },
                part: *part,
            })
        };
        Some(Self {
            filter: self.filter.iter().map(find).collect::<Option<_>>()?,
            dimensions: self.dimensions.iter().map(find).collect::<Option<_>>()?,
            states: self.states.iter().map(state).collect::<Option<_>>()?,
        })
    }

    /// How many dimensions are in one and not the other.
    pub fn distance(&self, other: &Self) -> usize {
        let shared = self.dimensions.iter().filter(|each| other.dimensions.contains(each)).count();
        self.dimensions.len() + other.dimensions.len() - 2 * shared
    }

    /// About the size of one of its rows.
    pub fn row_bytes(&self) -> u64 {
        let value = |term: &Term| term.data_type().primitive_width().unwrap_or(24);
        let state = |state: &State| match state.part {
            Part::Count => 8,
            Part::Sum(_) | Part::Squares(_) => 16,
            Part::Min | Part::Max => state.of.as_ref().map_or(0, value),
        };
        self.dimensions.iter().map(value).chain(self.states.iter().map(state)).sum::<usize>() as u64
    }

    #[cfg(test)]
    pub fn counting(dimensions: &[usize]) -> Self {
        Self::new(Vec::new(), dimensions.iter().copied().map(Term::numbered).collect(), Vec::new())
    }

    /// The table's columns that it is computed from, in order.
    pub fn inputs(&self) -> Vec<Term> {
        let mut columns = Vec::new();
        self.walk(&mut |term| columns.extend(term.position().map(|_| term.clone())));
        sorted(columns)
    }

    /// Whether it compares with a time that is finer than seconds, as `now()` is.
    pub fn has_fine_time(&self) -> bool {
        use datafusion::common::ScalarValue::TimestampMicrosecond;
        let mut found = false;
        self.walk(&mut |term| {
            found |= matches!(term.literal(), Some(TimestampMicrosecond(Some(micros), _)) if micros % 1_000_000 != 0);
        });
        found
    }

    /// Refuses sums of doubles that have overflowed, which no later fact could bring back.
    pub fn check_finite(&self, rows: &RecordBatch) -> Result<()> {
        for (state, array) in self.states.iter().zip(&rows.columns()[self.dimensions.len()..]) {
            if let (Part::Sum(_), Some(term), Some(sums)) =
                (state.part, &state.of, array.as_primitive_opt::<Float64Type>())
                && !sums.iter().flatten().all(f64::is_finite)
            {
                return Err(
                    Error::invalid("the sum is too large for a double").in_column(term.label())
                );
            }
        }
        Ok(())
    }

    fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        let measured = self.states.iter().filter_map(|state| state.of.as_ref());
        self.filter
            .iter()
            .chain(&self.dimensions)
            .chain(measured)
            .for_each(|term| term.walk(visit));
    }

    pub(super) fn dimension_position(&self, term: &Term) -> Result<usize> {
        self.dimensions.binary_search(term).map_err(|_| not_covered())
    }

    pub(super) fn state_position(&self, state: &State) -> Result<usize> {
        Ok(self.dimensions.len() + self.states.binary_search(state).map_err(|_| not_covered())?)
    }
}

fn not_covered() -> Error {
    Error::internal("a view lacks a column that was planned on")
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

impl State {
    pub const FACTS: Self = Self { of: None, part: Part::Count };

    pub fn new(part: Part, of: Option<&Term>) -> Self {
        Self { of: of.filter(|term| part != Part::Count || term.is_nullable()).cloned(), part }
    }

    /// Such as `sum_value`, for each of that sum's limbs.
    pub fn label(&self) -> String {
        let function = match self.part {
            Part::Count => "count",
            Part::Sum(_) => "sum",
            Part::Squares(_) => "squares",
            Part::Min => "min",
            Part::Max => "max",
        };
        self.of.as_ref().map_or(function.into(), |term| format!("{function}_{}", term.label()))
    }
}
