//! What DataFusion computed, as values of an answer's types.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_empty_array};
use arrow::compute::{concat, max, min};
use arrow::datatypes::{DataType, Date32Type, Float64Type, TimeUnit, TimestampMicrosecondType};

use super::exact::texts;
use crate::error::{Error, Result};
use crate::schema::{DATES, TIMESTAMPS, Type, cast};

pub fn columns(batches: &[RecordBatch], headings: &[(String, Type)]) -> Result<Vec<ArrayRef>> {
    let column = |(at, (name, ty)): (usize, &(String, Type))| {
        let values = match batches {
            [] => return Ok(new_empty_array(&ty.arrow())),
            [only] => only.column(at).clone(),
            _ => {
                concat(&batches.iter().map(|batch| batch.column(at).as_ref()).collect::<Vec<_>>())?
            }
        };
        typed(&values, *ty).map_err(|error| error.in_column(name))
    };
    headings.iter().enumerate().map(column).collect()
}

fn typed(values: &ArrayRef, ty: Type) -> Result<ArrayRef> {
    let values = match (ty, values.data_type()) {
        (Type::Text, from) if !from.is_string() => Arc::new(texts(values)?),
        // A time in another zone is shown there.
        (_, DataType::Timestamp(_, Some(zone))) => {
            cast(values, &DataType::Timestamp(TimeUnit::Microsecond, Some(zone.clone())))?
        }
        _ => ty.narrow(values)?,
    };
    let within = |ends: [Option<i64>; 2], range: RangeInclusive<i64>| match ends
        .iter()
        .flatten()
        .all(|end| range.contains(end))
    {
        true => Ok(values.clone()),
        false => Err(Error::invalid("the result is outside the years 1 to 9999")),
    };
    match ty {
        Type::Double => {
            let doubles = values.as_primitive::<Float64Type>();
            if !doubles.iter().flatten().all(f64::is_finite) {
                return Err(Error::invalid("the result is NaN or infinite"));
            }
            // Adding zero turns -0 into 0.
            Ok(Arc::new(doubles.unary::<_, Float64Type>(|value| value + 0.0)))
        }
        Type::Date => within(
            [min, max].map(|end| end(values.as_primitive::<Date32Type>()).map(i64::from)),
            DATES,
        ),
        Type::Timestamp => within(
            [min, max].map(|end| end(values.as_primitive::<TimestampMicrosecondType>())),
            TIMESTAMPS,
        ),
        _ => Ok(values),
    }
}
