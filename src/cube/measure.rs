//! What a query asks of a cuboid, and the states that each aggregate is finished from.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::lift::limb_count;
use super::{Cuboid, State, Term};
use crate::error::Result;
use crate::schema::{Declared, Definition, Operation, Type};

/// What a state holds of the values in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    /// How many are not NULL.
    Count,
    /// Integers are summed 64 bits (a limb) at a time into 128, which no table can overflow.
    Sum(u8),
    Squares(u8),
    Min,
    Max,
}

/// How two states of one group become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Basic(Operation),
    /// Variance, or its root. The values cannot be doubles.
    Spread {
        is_sample: bool,
        is_root: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub function: Function,
    /// None for `count(*)`.
    pub of: Option<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Dimension(Term),
    State(State),
    Measure(Measure),
}

/// A cuboid, and the columns to make of it.
#[derive(Clone, Debug)]
pub struct Grouping {
    pub cuboid: Cuboid,
    pub outputs: Vec<Output>,
}

impl Part {
    pub fn combine(self) -> Combine {
        match self {
            Self::Count | Self::Sum(_) | Self::Squares(_) => Combine::Sum,
            Self::Min => Combine::Min,
            Self::Max => Combine::Max,
        }
    }
}

impl Function {
    /// The count comes first, as a sum of no values is NULL. Limbs come lowest first.
    pub fn parts(self, input: &DataType) -> Vec<Part> {
        let sums = (0..limb_count(input)).map(Part::Sum);
        let square_limbs = if *input == DataType::Int32 { 1 } else { 2 * limb_count(input) };
        match self {
            Self::Basic(Operation::Count) => vec![Part::Count],
            Self::Basic(Operation::Min) => vec![Part::Min],
            Self::Basic(Operation::Max) => vec![Part::Max],
            Self::Basic(_) => [Part::Count].into_iter().chain(sums).collect(),
            Self::Spread { .. } => [Part::Count]
                .into_iter()
                .chain(sums)
                .chain((0..square_limbs).map(Part::Squares))
                .collect(),
        }
    }

    /// None if it cannot be done on such values.
    pub fn result_type(self, input: &DataType) -> Option<DataType> {
        match self {
            Self::Basic(Operation::Count) => Some(DataType::Int64),
            Self::Basic(Operation::Min | Operation::Max) => Some(input.clone()),
            Self::Basic(operation) => operation.result_type(Type::of(input)?).map(Type::in_queries),
            Self::Spread { .. } => Self::Basic(Operation::Average).result_type(input),
        }
    }
}

impl Measure {
    pub fn input(&self) -> &DataType {
        self.of.as_ref().map_or(&DataType::Null, Term::data_type)
    }

    pub fn states(&self) -> Vec<State> {
        self.function
            .parts(self.input())
            .into_iter()
            .map(|part| State::new(part, self.of.as_ref()))
            .collect()
    }
}

impl Output {
    pub fn data_type(&self) -> Result<DataType> {
        Ok(match self {
            Self::Dimension(term) => term.data_type().clone(),
            Self::State(State { part, of }) => {
                part.data_type(of.as_ref().map_or(&DataType::Null, Term::data_type))?
            }
            Self::Measure(measure) => {
                measure.function.result_type(measure.input()).unwrap_or(DataType::Null)
            }
        })
    }
}

impl Grouping {
    /// Takes the least cuboid from which the outputs can be made.
    pub fn new(filter: Vec<Term>, outputs: Vec<Output>) -> Self {
        let (mut dimensions, mut states) = (Vec::new(), Vec::new());
        for output in &outputs {
            match output {
                Output::Dimension(term) => dimensions.push(term.clone()),
                Output::State(state) => states.push(state.clone()),
                Output::Measure(measure) => states.extend(measure.states()),
            }
        }
        Self { cuboid: Cuboid::new(filter, dimensions, states), outputs }
    }

    /// The view's fields, then its measure, and the heading and type of each.
    pub fn of_view(view: &Declared, table: &Definition) -> Result<(Self, Vec<(String, Type)>)> {
        let (fields, measured) = view.positions(&table.template)?;
        let (term, columns) =
            (|at| Term::column(table, Definition::OWN + at), &table.template.columns);
        let measure = Measure { function: Function::Basic(view.operation), of: measured.map(term) };
        let outputs =
            fields.iter().map(|&at| Output::Dimension(term(at))).chain([Output::Measure(measure)]);
        let measured = measured.map(|at| &columns[at]);
        let heading = view.operation.heading(measured.map(|column| column.name.as_str()));
        let ty = measured
            .and_then(|column| view.operation.result_type(column.ty))
            .unwrap_or(Type::BigInt);
        let headings = fields
            .iter()
            .map(|&at| (columns[at].name.clone(), columns[at].ty))
            .chain([(heading, ty)]);
        Ok((Self::new(Vec::new(), outputs.collect()), headings.collect()))
    }

    /// `rows` holds each of the cuboid's groups once.
    pub fn finish(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let state = |state: &State| Ok(rows.column(self.cuboid.state_position(state)?));
        // Without GROUP BY, SQL gives one row even for no facts.
        let is_total = self.outputs.iter().all(|output| matches!(output, Output::Measure(_)));
        let of_nothing = is_total && rows.num_rows() == 0;
        let column =
            |output: &Output| match output {
                Output::Dimension(term) => {
                    Ok(rows.column(self.cuboid.dimension_position(term)?).clone())
                }
                Output::State(wanted) => state(wanted).cloned(),
                Output::Measure(Measure {
                    function: Function::Basic(Operation::Count), ..
                }) if of_nothing => Ok(Arc::new(Int64Array::from(vec![0])) as ArrayRef),
                Output::Measure(_) if of_nothing => Ok(new_null_array(&output.data_type()?, 1)),
                Output::Measure(measure) => {
                    let states: Vec<_> = measure
                        .states()
                        .iter()
                        .map(|each| state(each).cloned())
                        .collect::<Result<_>>()?;
                    measure.function.finish(measure.input(), &states)
                }
            };
        self.outputs.iter().map(column).collect()
    }
}
