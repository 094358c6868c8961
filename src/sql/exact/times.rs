//! Keeps times whole, and in microseconds.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, TryCast, cast};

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
