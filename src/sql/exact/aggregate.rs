//! Sums, averages and variances in DataFusion, from the same states as a cuboid's, so that a result
//! does not depend on which of the two computed it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature,
    Volatility,
};

use super::accumulators::{Distinct, Groups, Single};
use super::arithmetic::type_name;
use crate::cube::{Function, Part, weigh};
use crate::error::Error;
use crate::schema::{Operation, Type};

/// By DataFusion's names for them.
const FUNCTIONS: [(&str, Function); 9] = [
    ("count", Function::Basic(Operation::Count)),
    ("min", Function::Basic(Operation::Min)),
    ("max", Function::Basic(Operation::Max)),
    ("sum", Function::Basic(Operation::Sum)),
    ("avg", Function::Basic(Operation::Average)),
    ("var", Function::Spread { is_sample: true, is_root: false }),
    ("var_pop", Function::Spread { is_sample: false, is_root: false }),
    ("stddev", Function::Spread { is_sample: true, is_root: true }),
    ("stddev_pop", Function::Spread { is_sample: false, is_root: true }),
];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Exact {
    function: Function,
    reads: Reads,
    name: String,
    signature: Signature,
}

/// What its arguments are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reads {
    Values,
    /// A value, and how many facts have it.
    WeightedValues,
    /// The function's states, of values of this type.
    States(DataType),
}

/// An aggregate, once the type of its values is known.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub function: Function,
    pub input: DataType,
    pub parts: Vec<Part>,
    reads: Reads,
}

impl Exact {
    /// What a cuboid calls one of DataFusion's aggregates, or one of these.
    pub fn function_of(aggregate: &AggregateUDF) -> Option<Function> {
        FUNCTIONS.iter().find(|(name, _)| *name == aggregate.name()).map(|(_, function)| *function)
    }

    /// Takes the place of one of DataFusion's aggregates, unless that is exact.
    pub fn replace(built_in: &Arc<AggregateUDF>) -> Arc<AggregateUDF> {
        match Self::function_of(built_in) {
            None | Some(Function::Basic(Operation::Count | Operation::Min | Operation::Max)) => {
                built_in.clone()
            }
            Some(function) => Self::aggregate(function, Reads::Values),
        }
    }

    pub fn aggregate(function: Function, reads: Reads) -> Arc<AggregateUDF> {
        let name =
            FUNCTIONS.iter().find(|(_, each)| *each == function).map_or("", |(name, _)| name);
        let name = match reads {
            Reads::Values => name.into(),
            Reads::WeightedValues => format!("weighted_{name}"),
            Reads::States(_) => format!("merged_{name}"),
        };
        Arc::new(
            Self {
                function,
                reads,
                name,
                signature: Signature::user_defined(Volatility::Immutable),
            }
            .into(),
        )
    }

    /// DataFusion's own, for durations and for the spread of doubles.
    pub(super) fn leaves_to_datafusion(&self, input: &DataType) -> Option<Arc<AggregateUDF>> {
        let is_theirs = match self.function {
            Function::Spread { .. } => input.is_floating(),
            Function::Basic(_) => matches!(input, DataType::Duration(_) | DataType::Interval(_)),
        };
        is_theirs.then(|| {
            all_default_aggregate_functions().into_iter().find(|each| each.name() == self.name)
        })?
    }

    fn recipe(&self, arguments: &[FieldRef]) -> Recipe {
        let input = self.input(arguments[0].data_type()).clone();
        Recipe {
            function: self.function,
            parts: self.function.parts(&input),
            input,
            reads: self.reads.clone(),
        }
    }

    fn input<'a>(&'a self, first_argument: &'a DataType) -> &'a DataType {
        if let Reads::States(input) = &self.reads { input } else { first_argument }
    }

    fn is_count(&self) -> bool {
        self.function == Function::Basic(Operation::Count)
    }
}

impl Recipe {
    /// One row of states for each row of arguments.
    pub fn states(&self, arguments: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let lift = |part: &Part| match (part.lift(&arguments[0])?, &self.reads) {
            (states, Reads::WeightedValues) => weigh(*part, &states, &arguments[1]),
            (states, _) => Ok(states),
        };
        match self.reads {
            Reads::States(_) => Ok(arguments.to_vec()),
            _ => Ok(self.parts.iter().map(lift).collect::<Result<_, Error>>()?),
        }
    }

    pub fn fields(&self, name: &str) -> Result<Vec<FieldRef>> {
        let field = |part: &Part| {
            Ok(Arc::new(Field::new(
                format_state_name(name, &format!("{part:?}")),
                part.data_type(&self.input)?,
                true,
            )))
        };
        self.parts.iter().map(field).collect()
    }
}

impl AggregateUDFImpl for Exact {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        match (&self.reads, arguments) {
            (Reads::Values, [DataType::Null]) => Ok(vec![DataType::Int64]),
            (Reads::Values, [only]) if only.is_numeric() => {
                Ok(Vec::from_iter(Type::of(only).map(Type::in_queries)))
            }
            (Reads::Values, [] | [_, _, ..]) => {
                Err(Error::invalid(format!("{} takes one argument", self.name)).into())
            }
            _ => Ok(arguments.to_vec()),
        }
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let input = self.input(&arguments[0]);
        let not_numbers = || {
            Error::invalid(format!("{} needs numbers, not {}", self.name, type_name(input))).into()
        };
        let of_durations = || self.leaves_to_datafusion(input).map(|_| input.clone());
        self.function.result_type(input).or_else(of_durations).ok_or_else(not_numbers)
    }

    fn is_nullable(&self) -> bool {
        !self.is_count()
    }

    fn default_value(&self, result: &DataType) -> Result<ScalarValue> {
        if self.is_count() { Ok(0_i64.into()) } else { result.try_into() }
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn state_fields(&self, call: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        let recipe = self.recipe(call.input_fields);
        if call.is_distinct {
            let values = Field::new_list_field(recipe.input, true);
            return Ok(vec![Arc::new(Field::new_list(
                format_state_name(call.name, "values"),
                values,
                true,
            ))]);
        }
        recipe.fields(call.name)
    }

    fn accumulator(&self, call: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        let recipe = self.recipe(call.expr_fields);
        Ok(if call.is_distinct {
            Box::new(Distinct::new(recipe))
        } else {
            Box::new(Single::new(recipe, false))
        })
    }

    fn create_sliding_accumulator(
        &self,
        call: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn Accumulator>> {
        if call.is_distinct {
            self.accumulator(call)
        } else {
            Ok(Box::new(Single::new(self.recipe(call.expr_fields), true)))
        }
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs<'_>) -> bool {
        !call.is_distinct
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups::new(self.recipe(call.expr_fields))?))
    }
}
