//! Booleans, numbers and times, as sequences of integers.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int32Array,
    Int64Array, TimestampMicrosecondArray,
};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};

use crate::codec::bytes::{Reader, malformed};
use crate::codec::integers;
use crate::error::{Error, Result};
use crate::schema::{DATES, TIMESTAMPS, Type};

/// The most decimal places at which doubles are stored as integers.
const MAX_PLACES: u8 = 15;
/// In place of the decimal places: the integers are IEEE 754 bits.
const RAW_BITS: u8 = 255;

/// `array` has no NULLs.
pub fn encode(ty: Type, array: &ArrayRef, out: &mut Vec<u8>) {
    let widened = |values: &[i32]| values.iter().copied().map(i64::from).collect();
    let values: Vec<i64> = match ty {
        Type::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
        Type::Int => widened(array.as_primitive::<Int32Type>().values()),
        Type::Date => widened(array.as_primitive::<Date32Type>().values()),
        Type::Timestamp => array.as_primitive::<TimestampMicrosecondType>().values().to_vec(),
        Type::Double => {
            let (places, values) =
                doubles_as_integers(array.as_primitive::<Float64Type>().values());
            out.push(places);
            values
        }
        // The high half is what the signed low half misses, so it is 0 for most decimals.
        Type::Decimal { .. } => {
            let values = array.as_primitive::<Decimal128Type>().values();
            integers::encode(&values.iter().map(|&value| value as i64).collect::<Vec<_>>(), out);
            values.iter().map(|&value| ((value - i128::from(value as i64)) >> 64) as i64).collect()
        }
        _ => array.as_primitive::<Int64Type>().values().to_vec(),
    };
    integers::encode(&values, out);
}

pub fn decode(ty: Type, reader: &mut Reader<'_>, count: usize) -> Result<ArrayRef> {
    let mut within = |range: RangeInclusive<i64>| {
        let values = integers::decode(reader, count)?;
        let fits = values.iter().fold(true, |fits, value| fits & range.contains(value));
        if fits { Ok(values) } else { Err(out_of_range()) }
    };
    let narrowed = |values: Vec<i64>| values.iter().map(|&value| value as i32).collect::<Vec<_>>();
    Ok(match ty {
        Type::Boolean => {
            let bits: Vec<_> = within(0..=1)?.into_iter().map(|value| value == 1).collect();
            Arc::new(BooleanArray::from(bits))
        }
        Type::Int => {
            Arc::new(Int32Array::from(narrowed(within(i32::MIN.into()..=i32::MAX.into())?)))
        }
        Type::Date => Arc::new(Date32Array::from(narrowed(within(DATES)?))),
        Type::Timestamp => Arc::new(
            TimestampMicrosecondArray::from(within(TIMESTAMPS)?).with_data_type(ty.arrow()),
        ),
        Type::Double => Arc::new(decode_doubles(reader, count)?),
        Type::Decimal { precision, .. } => {
            let (low, high) = (integers::decode(reader, count)?, integers::decode(reader, count)?);
            let values = std::iter::zip(low, high)
                .map(|(low, high)| (i128::from(high) << 64).wrapping_add(low.into()));
            let array = Decimal128Array::from_iter_values(values).with_data_type(ty.arrow());
            array.validate_decimal_precision(precision).map_err(|_| out_of_range())?;
            Arc::new(array)
        }
        _ => Arc::new(Int64Array::from(integers::decode(reader, count)?)),
    })
}

fn out_of_range() -> Error {
    malformed("a value is out of range")
}

fn unit(places: u8) -> f64 {
    10_u64.pow(places.into()) as f64
}

/// Finds the fewest decimal places at which every value comes back bit for bit.
fn doubles_as_integers(values: &[f64]) -> (u8, Vec<i64>) {
    let scaled = |places| {
        let unit = unit(places);
        let digits = values.iter().map(|&value| {
            let digits = (value * unit + 0.5_f64.copysign(value)) as i64;
            (digits as f64 / unit == value).then_some(digits)
        });
        Some((places, digits.collect::<Option<_>>()?))
    };
    let raw = || (RAW_BITS, values.iter().map(|value| value.to_bits().cast_signed()).collect());
    (0..=MAX_PLACES).find_map(scaled).unwrap_or_else(raw)
}

fn decode_doubles(reader: &mut Reader<'_>, count: usize) -> Result<Float64Array> {
    let places = reader.byte()?;
    let stored = integers::decode(reader, count)?.into_iter();
    let values: Vec<_> = match places {
        ..=MAX_PLACES => {
            let unit = unit(places);
            stored.map(|digits| digits as f64 / unit).collect()
        }
        // Adding zero turns -0 into 0.
        RAW_BITS => stored.map(|bits| f64::from_bits(bits.cast_unsigned()) + 0.0).collect(),
        _ => return Err(malformed("a double encoding is unknown")),
    };
    if values.iter().all(|value| value.is_finite()) {
        Ok(values.into())
    } else {
        Err(out_of_range())
    }
}
