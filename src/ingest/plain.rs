//! Quick loops for a column whose values are all written the plain way, as nearly all are. Each gives
//! up at the first value that needs a closer look, and the column is then read value by value.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullBufferBuilder, PrimitiveArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};

use super::block::{Cell, Cells, Kind};
use super::spelling::ColumnSpelling;
use super::values::{Spelling, Standard};
use super::{dates, numbers};
use crate::schema::{Column, DATES, TIMESTAMPS, Type};

pub fn column(
    column: &Column,
    cells: Cells<'_>,
    spelling: &mut ColumnSpelling<'_>,
) -> Option<ArrayRef> {
    let moment = |place, cell: Cell<'_>, spelling: &mut ColumnSpelling<'_>| {
        spelling.place = place;
        match cell.is_local() {
            true => dates::moment(cell.text, spelling).ok()?,
            false => dates::moment(cell.text, &mut Standard).ok()?,
        }
    };
    let ty = column.ty;
    let values = match ty {
        Type::Int => fill::<Int32Type>(ty, cells, |place, cell| {
            numbers::rescaled(number(place, cell, spelling)?, 0)?.try_into().ok()
        }),
        Type::BigInt => fill::<Int64Type>(ty, cells, |place, cell| {
            Some(numbers::rescaled(number(place, cell, spelling)?, 0)? as i64)
        }),
        Type::Decimal { precision, scale } => {
            let bound = 10_u128.pow(precision.into());
            fill::<Decimal128Type>(ty, cells, |place, cell| {
                let scaled = numbers::rescaled(number(place, cell, spelling)?, scale)?;
                (scaled.unsigned_abs() < bound).then_some(scaled)
            })
        }
        Type::Double => fill::<Float64Type>(ty, cells, |place, cell| {
            // Both are exact as doubles, so their quotient is the nearest double.
            let (digits, places) = number(place, cell, spelling)?;
            (digits.abs() < 1 << 53).then(|| digits as f64 / numbers::power_of_ten(places) as f64)
        }),
        Type::Date => fill::<Date32Type>(ty, cells, |place, cell| {
            let days = moment(place, cell, spelling)?.days()?;
            DATES.contains(&days).then_some(days as i32)
        }),
        Type::Timestamp => fill::<TimestampMicrosecondType>(ty, cells, |place, cell| {
            Some(moment(place, cell, spelling)?.micros())
                .filter(|micros| TIMESTAMPS.contains(micros))
        }),
        Type::Text if column.max_length.is_none() => texts(cells),
        _ => None,
    };
    values.filter(|values| !column.not_null || values.null_count() == 0)
}

/// Its digits, and how many follow its point.
#[inline(always)]
fn number(place: usize, cell: Cell<'_>, spelling: &mut ColumnSpelling<'_>) -> Option<(i64, u8)> {
    let (digits, places) = cell.short_number()?;
    // Only with three places can a point mean something else than it has so far.
    let has_new_point = places > 0 && (places == 3 || !spelling.has_proven_point);
    // One number without `%` must be seen, since another block's may have it.
    let is_first_bare = !spelling.has_bare_number && digits != 0;
    if (has_new_point || is_first_bare) && cell.is_local() {
        spelling.place = place;
        spelling.plain_number(cell.text).ok().filter(|plain| plain == cell.text)?;
    }
    (cell.text.len() <= 15 || cell.kind != Kind::Float).then_some((digits, places))
}

#[inline(never)]
fn fill<'a, T: ArrowPrimitiveType>(
    ty: Type,
    cells: Cells<'a>,
    mut parse: impl FnMut(usize, Cell<'a>) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let (mut values, mut nulls) =
        (Vec::with_capacity(cells.len()), NullBufferBuilder::new(cells.len()));
    for (place, cell) in cells {
        values.push(match if cell.kind == Kind::Null { None } else { parse(place, cell) } {
            Some(parsed) => parsed,
            None if cell.is_missing() => {
                mark_null(&mut nulls, values.len());
                T::Native::default()
            }
            None => return None,
        });
    }
    nulls.append_n_non_nulls(values.len() - nulls.len());
    Some(Arc::new(
        PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(ty.arrow()),
    ))
}

fn texts(cells: Cells<'_>) -> Option<ArrayRef> {
    let rows = cells.len();
    let (mut bytes, mut nulls) = (Vec::with_capacity(8 * rows), NullBufferBuilder::new(rows));
    let mut offsets = Vec::with_capacity(rows + 1);
    offsets.push(0);
    for (_, cell) in cells {
        match (cell.kind, cell.text) {
            (Kind::Null, _) | (Kind::Typed, "") => mark_null(&mut nulls, offsets.len() - 1),
            (Kind::Quoted, "") => return None,
            (Kind::Float, text) if text.len() > 15 => return None,
            (_, text) => bytes.extend_from_slice(text.as_bytes()),
        }
        offsets.push(bytes.len() as i32);
    }
    nulls.append_n_non_nulls(rows - nulls.len());
    let texts =
        StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls.finish());
    Some(Arc::new(texts.ok()?))
}

fn mark_null(nulls: &mut NullBufferBuilder, at: usize) {
    nulls.append_n_non_nulls(at - nulls.len());
    nulls.append_null();
}
