//! Casts that change a value. DataFusion drops its own from comparisons as if they did not, and cuts
//! a fraction off where SQL rounds it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::functions::utils::make_scalar_function;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::arithmetic::{Number, type_name};
use crate::error::Error;
use crate::schema::cast;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct LossyCast {
    to: DataType,
    /// Whether a value that does not fit becomes NULL.
    is_lenient: bool,
    signature: Signature,
}

impl LossyCast {
    pub fn is_needed(from: &DataType, to: &DataType) -> bool {
        match (from, to, Number::of(from), Number::of(to)) {
            (DataType::Timestamp(fine, None), DataType::Timestamp(coarse, zone), ..) => {
                coarse < fine || zone.as_deref().is_some_and(|zone| zone != "UTC")
            }
            (DataType::Timestamp(fine, _), DataType::Timestamp(coarse, _), ..) => coarse < fine,
            (_, _, Some((Number::Double, ..)), _) => to.is_integer(),
            (_, _, Some((.., places)), Some((kind, _, fewer))) => {
                kind != Number::Double && fewer < places
            }
            _ => false,
        }
    }

    pub fn call(to: DataType, is_lenient: bool, value: Expr) -> Expr {
        ScalarUDF::from(Self {
            to,
            is_lenient,
            signature: Signature::any(1, Volatility::Immutable),
        })
        .call(vec![value])
    }

    fn apply(&self, values: &ArrayRef) -> crate::Result<ArrayRef> {
        let rounded: ArrayRef = match values.data_type() {
            _ if !self.to.is_integer() => values.clone(),
            ty if ty.is_floating() => Arc::new(
                cast(values, &DataType::Float64)?
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(f64::round_ties_even),
            ),
            DataType::Decimal128(..) => cast(values, &DataType::Decimal128(38, 0))?,
            _ => cast(values, &DataType::Decimal256(76, 0))?,
        };
        let options = CastOptions { safe: self.is_lenient, ..CastOptions::default() };
        let misfit =
            |_| Error::invalid(format!("a value does not fit the type {}", type_name(&self.to)));
        cast_with_options(&rounded, &self.to, &options).map_err(misfit)
    }
}

impl ScalarUDFImpl for LossyCast {
    fn name(&self) -> &str {
        if self.is_lenient { "try_cast" } else { "cast" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.to.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        make_scalar_function(|args| Ok(self.apply(&args[0])?), Vec::new())(&call.args)
    }
}
