//! The variance of doubles from a cuboid.
//!
//! Sums of doubles and of their squares cancel, and lose every digit when the mean is far above the
//! spread. So a cuboid splits each double into a scale and a whole number of units, groups by the
//! scale too, and sums the units exactly. Those groups' moments are merged here.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, UInt64Array};
use arrow::datatypes::{DataType, FieldRef, Float64Type, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use num_traits::Float;

use crate::cube::spread;

/// With 53 bits of mantissa, units stay within 60.
const BITS_A_SCALE: i16 = 8;

/// A double is `units × 2^scale`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Split {
    gives_scale: bool,
    signature: Signature,
}

/// Takes the scale, then the states of the units' variance. It wraps DataFusion's own aggregate.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct DoubleSpread(Arc<AggregateUDF>, Signature);

#[derive(Debug)]
struct Moments(Box<dyn Accumulator>);

impl Split {
    pub fn scale_and_units(value: &Expr) -> [Expr; 2] {
        let signature = || Signature::exact(vec![DataType::Float64], Volatility::Immutable);
        [true, false].map(|gives_scale| {
            ScalarUDF::from(Self { gives_scale, signature: signature() }).call(vec![value.clone()])
        })
    }
}

impl ScalarUDFImpl for Split {
    fn name(&self) -> &str {
        if self.gives_scale { "scale_of" } else { "units_of" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let parts: Int64Array = values.as_primitive::<Float64Type>().try_unary(|value| {
            let (mantissa, exponent, sign) = value.integer_decode();
            let shift = exponent.rem_euclid(BITS_A_SCALE);
            match (value.is_finite(), self.gives_scale) {
                (false, _) => Err(crate::Error::invalid("a value is not a finite double")),
                (_, true) => Ok((exponent - shift).into()),
                (_, false) => Ok(i64::from(sign) * (mantissa << shift) as i64),
            }
        })?;
        Ok(ColumnarValue::Array(Arc::new(parts)))
    }
}

impl DoubleSpread {
    pub fn aggregate(built_in: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
        Arc::new(Self(built_in, Signature::variadic_any(Volatility::Immutable)).into())
    }
}

impl AggregateUDFImpl for DoubleSpread {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn state_fields(&self, call: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        self.0.state_fields(call)
    }

    fn accumulator(&self, call: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Moments(self.0.accumulator(call)?)))
    }
}

impl Accumulator for Moments {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let (scales, states) = (values[0].as_primitive::<Int64Type>(), &values[1..]);
        let moments = scales.values().iter().enumerate().map(|(row, &scale)| {
            let ((mean, deviations), unit) =
                (spread(&DataType::Int64, states, row), (scale as f64).exp2());
            (mean * unit, deviations * unit * unit)
        });
        let (means, deviations): (Vec<_>, Vec<_>) = moments.unzip();
        let counts: UInt64Array = states[0].as_primitive::<Int64Type>().unary(i64::cast_unsigned);
        self.merge_batch(&[
            Arc::new(counts),
            Arc::new(Float64Array::from(means)),
            Arc::new(Float64Array::from(deviations)),
        ])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.0.evaluate()
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
