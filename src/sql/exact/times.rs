//! Keeps times whole, and in microseconds.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, IntervalMonthDayNanoArray};
use arrow::compute::try_binary;
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalUnit, TimeUnit};
use arrow::error::ArrowError;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, TryCast, Volatility, cast, create_udf,
};

use super::Convert;
use crate::schema::Type;

/// An interval times a whole number, which DataFusion does not have.
pub fn repeated(interval: Expr, times: Expr) -> Expr {
    let multiply = |operands: &[ColumnarValue]| {
        let operands = ColumnarValue::values_to_arrays(operands)?;
        let product = |span: IntervalMonthDayNano, times: i64| {
            let whole = |part: i32| i32::try_from(i64::from(part).checked_mul(times)?).ok();
            let product = || {
                Some(IntervalMonthDayNano::new(
                    whole(span.months)?,
                    whole(span.days)?,
                    span.nanoseconds.checked_mul(times)?,
                ))
            };
            product()
                .ok_or_else(|| ArrowError::ArithmeticOverflow("the interval is too long".into()))
        };
        let (spans, times): (&IntervalMonthDayNanoArray, &Int64Array) =
            (operands[0].as_primitive(), operands[1].as_primitive());
        let products: IntervalMonthDayNanoArray = try_binary(spans, times, product)?;
        Ok(ColumnarValue::Array(Arc::new(products)))
    };
    let span = DataType::Interval(IntervalUnit::MonthDayNano);
    let function = create_udf(
        "repeated",
        vec![span.clone(), DataType::Int64],
        span,
        Volatility::Immutable,
        Arc::new(multiply),
    );
    function.call(vec![interval, Convert::call(Type::BigInt, times)])
}

/// A date plus hours is a time. DataFusion would drop the hours.
pub fn keep_time_of_day(date: &mut Expr, interval: &Expr, schema: &DFSchema) -> Result<()> {
    let is_whole_days = matches!(interval.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(span))) if span.nanoseconds == 0);
    let is_interval =
        matches!(interval.get_type(schema)?, DataType::Interval(_) | DataType::Duration(_));
    if is_interval && !is_whole_days && date.get_type(schema)? == DataType::Date32 {
        *date = cast(std::mem::take(date), DataType::Timestamp(TimeUnit::Microsecond, None));
    }
    Ok(())
}

/// DataFusion's nanoseconds end in the year 2262, and it wants the seconds of every time.
pub fn cast_in_micros(mut expr: Expr) -> Expr {
    if let Expr::Cast(Cast { expr: value, field }) = &mut expr
        && let (Expr::Literal(ScalarValue::Utf8(Some(text)), _), DataType::Timestamp(..)) =
            (&mut **value, field.data_type())
        && text.len() == "2024-01-31 18:30".len()
        && text.matches(':').count() == 1
    {
        text.push_str(":00");
    }
    if let Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) = &mut expr
        && let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
    {
        let micros = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
        *field = Arc::new(field.as_ref().clone().with_data_type(micros));
    }
    expr
}

pub fn in_micros(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if matches!(expr, Expr::ScalarFunction(_))
        && let DataType::Timestamp(unit, zone) = expr.get_type(schema)?
        && unit != TimeUnit::Microsecond
    {
        return Ok(cast(expr, DataType::Timestamp(TimeUnit::Microsecond, zone)));
    }
    Ok(expr)
}
