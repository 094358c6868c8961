//! Functions whose result can be far larger than their arguments. DataFusion does not count that
//! memory, so its size is worked out first.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, FieldRef, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
    TimeUnit,
};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};

use super::exact::Tag;
use crate::error::Error;

const CONCATENATION: &str = "concatenation";
/// For one batch of rows, or for all of a window function's.
const MAX_BYTES: f64 = (256 << 20) as f64;

/// A row's size, from each argument's value if it is a number, and its size if not.
type Size = fn(&dyn Fn(usize) -> Option<f64>) -> Option<f64>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Bounded(Arc<ScalarUDF>);

impl Bounded {
    pub fn wrap(function: Arc<ScalarUDF>) -> Arc<ScalarUDF> {
        if size_of_result(function.name()).is_some() {
            Arc::new(Self(function).into())
        } else {
            function
        }
    }
}

fn size_of_result(function: &str) -> Option<Size> {
    Some(match function {
        "repeat" => |argument| Some(argument(0)? * argument(1)?),
        "levenshtein" => |argument| Some(argument(0)? * argument(1)?),
        // These at most add their arguments up, so a look at the result is soon enough.
        CONCATENATION | "array_append" | "array_concat" | "array_to_string" | "concat"
        | "concat_ws" | "encode" | "make_array" => |_| None,
        "lpad" | "rpad" => |argument| argument(1),
        "replace" | "regexp_replace" => {
            |argument| Some(argument(0)? * (argument(2)? / argument(1)?.max(1.0)))
        }
        "array_repeat" | "array_resize" => |argument| Some(64.0 * argument(1)?),
        "range" | "generate_series" => |argument| {
            let span = argument(1).map_or(argument(0), |end| Some(end - argument(0)?))?;
            Some(8.0 * (span / argument(2).unwrap_or(1.0)).abs())
        },
        _ => return None,
    })
}

/// Times and intervals are in microseconds.
fn magnitudes(values: &ArrayRef) -> Option<ArrayRef> {
    let numbers = match values.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            arrow::compute::kernels::length::length(values).ok()?
        }
        DataType::Date32 | DataType::Timestamp(..) => cast(
            &cast(values, &DataType::Timestamp(TimeUnit::Microsecond, None)).ok()?,
            &DataType::Int64,
        )
        .ok()?,
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let micros = |span: IntervalMonthDayNano| {
                (f64::from(span.months) * 28.0 + f64::from(span.days)) * 864e8
                    + span.nanoseconds as f64 / 1e3
            };
            Arc::new(
                values.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Float64Type>(micros),
            )
        }
        ty if ty.is_numeric() => values.clone(),
        _ => return None,
    };
    cast(&numbers, &DataType::Float64).ok()
}

impl ScalarUDFImpl for Bounded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        self.0.return_field_from_args(call)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let measured = call.args.iter().map(|each| match each {
            ColumnarValue::Array(values) => magnitudes(values),
            ColumnarValue::Scalar(value) => magnitudes(&value.to_array().ok()?),
        });
        let (arguments, size): (Vec<_>, _) = (measured.collect(), size_of_result(self.name()));
        let of_row = |row: usize| {
            size?(&|at| {
                let values = arguments.get(at)?.as_ref()?.as_primitive::<Float64Type>();
                let row = row.min(values.len() - 1);
                values.is_valid(row).then(|| values.value(row))
            })
        };
        let sizes = (0..call.number_rows).filter_map(of_row).filter(|bytes| bytes.is_finite());
        check(self.name(), sizes.map(|bytes| bytes.max(0.0)).sum())?;
        let result = self.0.invoke_with_args(call)?;
        let bytes = match &result {
            ColumnarValue::Array(values) => values.get_array_memory_size(),
            ColumnarValue::Scalar(value) => value.size(),
        };
        check(self.name(), bytes as f64).map(|()| result)
    }
}

pub fn check(function: &str, bytes: f64) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::too_large(format!(
        "{function} would take more than 256 MiB at once, whatever `queryMemoryMB` allows"
    ))
    .into())
}

/// `s || s`, done over and over, doubles each time.
pub fn bound_concatenation(expr: Expr) -> Expr {
    match &expr {
        Expr::BinaryExpr(pair)
            if pair.op == Operator::StringConcat
                && pair.left.any_column_refs()
                && pair.right.any_column_refs() =>
        {
            Bounded::wrap(Tag::function(CONCATENATION).into()).call(vec![expr])
        }
        _ => expr,
    }
}
