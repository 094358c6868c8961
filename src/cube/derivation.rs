//! How a cuboid's rows follow from another's, if they do. The facts are a source like any other,
//! whose dimensions are columns and whose groups hold one fact each.

use std::cell::{LazyCell, RefCell};
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter_record_batch, not, nullif, prep_null_mask_filter};
use arrow::datatypes::{Field, Schema};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::expressions::Column as ColumnAt;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::grain::Alignment;
use super::lift::weigh;
use super::term::Key;
use super::{Cuboid, Part, State, Term};
use crate::error::{Error, Result};
use crate::schema::batch_of;

pub struct Derivation<V = Value> {
    filter: Vec<V>,
    /// The wanted dimensions, then whatever else the states need, each once.
    values: Vec<V>,
    dimensions: usize,
    states: Vec<Recipe>,
    /// The source's count of facts, unless it is the facts.
    weights: Option<usize>,
    /// What it assumes of some of the source's dimensions.
    alignments: Vec<(usize, Alignment)>,
    /// Whether several of the source's groups may fall into one.
    pub is_finer: bool,
}

/// A derivation that is ready to run.
pub type Deriver = Derivation<Arc<dyn PhysicalExpr>>;

/// In terms of the source's dimensions.
pub enum Value {
    Dimension(usize),
    Computed(Box<Expr>),
}

/// Indexes are into the source's columns, or into `values`.
#[derive(Clone, Copy)]
enum Recipe {
    Ones,
    Kept { column: usize },
    KeptWhere { column: usize, condition: usize, otherwise: Otherwise },
    Lifted { value: usize, part: Part },
}

/// A state's value where its condition does not hold.
#[derive(Clone, Copy)]
enum Otherwise {
    Null,
    Zero,
    Column(usize),
}

/// Why a view cannot serve.
pub enum Mismatch<'a> {
    Narrower,
    Filter(&'a Term),
    Dimension(&'a Term),
    State(&'a State),
}

impl Derivation {
    pub fn new<'a>(wanted: &'a Cuboid, source: &Cuboid) -> Result<Self, Mismatch<'a>> {
        if !source
            .filter
            .iter()
            .all(|condition| wanted.filter.iter().any(|each| each.implies(condition)))
        {
            return Err(Mismatch::Narrower);
        }
        let alignments = RefCell::new(Vec::new());
        let value = |term, source| value(term, source, &alignments);
        let dimension = |term| value(term, source).ok_or(Mismatch::Dimension(term));
        let mut values: Vec<_> =
            wanted.dimensions.iter().map(dimension).collect::<Result<_, _>>()?;
        let unmet = wanted.filter.iter().filter(|condition| !source.filter.contains(condition));
        let filter = unmet
            .map(|term| value(term, source).ok_or(Mismatch::Filter(term)))
            .collect::<Result<_, _>>()?;

        let mut terms: Vec<_> = wanted.dimensions.iter().collect();
        let mut place = |term: &'a Term| {
            terms.iter().position(|each| *each == term).or_else(|| {
                values.push(value(term, source)?);
                terms.push(term);
                Some(values.len() - 1)
            })
        };
        let held = |state: &State| {
            Some(source.dimensions.len() + source.states.binary_search(state).ok()?)
        };
        let mut recipe = |state: &'a State| {
            let (part, Some(term)) = (state.part, &state.of) else {
                return Some(held(state).map_or(Recipe::Ones, |column| Recipe::Kept { column }));
            };
            if let Some(column) = held(state) {
                return Some(Recipe::Kept { column });
            }
            if let Some(value) = place(term) {
                return Some(Recipe::Lifted { value, part });
            }
            let (condition, inner, has_zero) = term.guarded()?;
            let (inner, otherwise) = match (part, has_zero) {
                (Part::Count, true) => (inner.as_summed(), Otherwise::Column(held(&State::FACTS)?)),
                (Part::Count | Part::Sum(_), _) => (inner.as_summed(), Otherwise::Zero),
                (_, false) => (inner, Otherwise::Null),
                (_, true) => return None,
            };
            Some(Recipe::KeptWhere {
                column: held(&State::new(part, Some(inner)))?,
                condition: place(condition)?,
                otherwise,
            })
        };
        let states = wanted
            .states
            .iter()
            .map(|state| recipe(state).ok_or(Mismatch::State(state)))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            filter,
            values,
            dimensions: wanted.dimensions.len(),
            states,
            weights: held(&State::FACTS),
            alignments: alignments.take(),
            is_finer: !source.dimensions.iter().all(|each| wanted.dimensions.contains(each)),
        })
    }

    /// From facts that have the columns `inputs`.
    pub fn from_facts(wanted: &Cuboid, inputs: &[Term]) -> Result<Deriver> {
        let facts = Cuboid { filter: Vec::new(), dimensions: inputs.to_vec(), states: Vec::new() };
        let fields: Vec<_> =
            inputs.iter().map(|term| Field::new("", term.data_type().clone(), true)).collect();
        Self::new(wanted, &facts).map_err(Error::internal)?.prepare(&Schema::new(fields))
    }

    /// Whether it is right for the rows that the source turns out to have.
    pub fn holds_for(&self, rows: &RecordBatch) -> bool {
        self.alignments.iter().all(|(at, alignment)| alignment.holds_for(rows.column(*at)))
    }

    /// Whether the source's columns only need picking.
    pub fn is_exact(&self) -> bool {
        !self.is_finer
            && self.filter.is_empty()
            && self.values.iter().all(|value| matches!(value, Value::Dimension(_)))
            && self.states.iter().all(|recipe| matches!(recipe, Recipe::Kept { .. }))
    }

    /// `source` is the schema of the source's rows.
    pub fn prepare(self, source: &Schema) -> Result<Deriver> {
        let numbered = LazyCell::new(|| {
            let fields = source.fields().iter().enumerate();
            let fields = fields
                .map(|(at, field)| Field::new(at.to_string(), field.data_type().clone(), true));
            DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))
        });
        let prepare = |values: Vec<Value>| {
            let prepare = |value| match value {
                Value::Dimension(at) => {
                    Ok(Arc::new(ColumnAt::new("", at)) as Arc<dyn PhysicalExpr>)
                }
                Value::Computed(expr) => {
                    compile(&expr, numbered.as_ref().map_err(Error::internal)?)
                }
            };
            values.into_iter().map(prepare).collect::<Result<_>>()
        };
        let Self { filter, values, dimensions, states, weights, alignments, is_finer } = self;
        Ok(Deriver {
            filter: prepare(filter)?,
            values: prepare(values)?,
            dimensions,
            states,
            weights,
            alignments,
            is_finer,
        })
    }
}

impl Deriver {
    /// The source's rows as the wanted cuboid's, in which groups may repeat.
    pub fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let evaluate = |value: &Arc<dyn PhysicalExpr>, rows: &RecordBatch| {
            Ok::<_, Error>(value.evaluate(rows)?.into_array(rows.num_rows())?)
        };
        let mut passed: Option<BooleanArray> = None;
        for condition in &self.filter {
            let holds = holds(&evaluate(condition, rows)?);
            passed = Some(
                passed.map_or(holds.clone(), |passed| (passed.values() & holds.values()).into()),
            );
        }
        let rows = &passed
            .map_or_else(|| Ok(rows.clone()), |passed| filter_record_batch(rows, &passed))?;
        let values: Vec<_> =
            self.values.iter().map(|value| evaluate(value, rows)).collect::<Result<_>>()?;
        let mut arrays = values[..self.dimensions].to_vec();
        for &recipe in &self.states {
            arrays.push(match recipe {
                Recipe::Ones => Arc::new(Int64Array::from_value(1, rows.num_rows())),
                Recipe::Kept { column } => rows.column(column).clone(),
                Recipe::KeptWhere { column, condition, otherwise } => {
                    let (holds, states) = (holds(&values[condition]), rows.column(column));
                    match otherwise {
                        Otherwise::Null => nullif(states, &not(&holds)?)?,
                        Otherwise::Zero => zip(
                            &holds,
                            states,
                            &ScalarValue::new_zero(states.data_type())?.to_scalar()?,
                        )?,
                        Otherwise::Column(other) => zip(&holds, states, rows.column(other))?,
                    }
                }
                Recipe::Lifted { value, part } => {
                    match (part.lift(&values[value])?, self.weights) {
                        (states, Some(weights)) => weigh(part, &states, rows.column(weights))?,
                        (states, None) => states,
                    }
                }
            });
        }
        batch_of(arrays, rows.num_rows())
    }
}

/// False where a condition is NULL.
fn holds(condition: &ArrayRef) -> BooleanArray {
    match condition.as_boolean_opt() {
        Some(known) if known.nulls().is_none() => known.clone(),
        Some(condition) => prep_null_mask_filter(condition),
        None => vec![false; condition.len()].into(),
    }
}

pub(super) fn compile(expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(create_physical_expr(expr, schema, &ExecutionProps::new(), &Default::default())?)
}

fn value(
    term: &Term,
    source: &Cuboid,
    alignments: &RefCell<Vec<(usize, Alignment)>>,
) -> Option<Value> {
    if let Ok(at) = source.dimensions.binary_search(term) {
        return Some(Value::Dimension(at));
    }
    let column = |at: usize| Expr::Column(Column::new_unqualified(at.to_string()));
    let held = |term: &Term| source.dimensions.binary_search(term).ok().map(column);
    let from_grain = |term: &Term| {
        let formula = term.formula()?;
        let tolerance = formula.tolerance.as_ref()?;
        let stand_in = source.dimensions.iter().enumerate().find_map(|(at, dimension)| {
            match &dimension.key {
                Key::Computed { grain: Some(grain), .. } => {
                    let (stand_in, alignment) = tolerance.stand_in(grain, column(at))?;
                    alignments.borrow_mut().extend(alignment.map(|alignment| (at, alignment)));
                    Some(stand_in)
                }
                _ => None,
            }
        })?;
        term.rewritten(&|part| (*part == tolerance.time).then(|| stand_in.clone()))
    };
    term.rewritten(&|part| held(part).or_else(|| from_grain(part)))
        .map(|expr| Value::Computed(expr.into()))
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Narrower => f.write_str("it has a filter that the query lacks"),
            Self::Filter(term) => {
                write!(f, "the filter {} does not follow from its dimensions", term.label())
            }
            Self::Dimension(term) => {
                write!(f, "{} does not follow from its dimensions", term.label())
            }
            Self::State(state) => write!(f, "it does not hold {}", state.label()),
        }
    }
}
