//! The text form of values, the same in JSON, CSV and messages.

use std::io::Write;

use alloy::hex;
use alloy::primitives::{Signed, U256};
use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use chrono::{DateTime, NaiveDate, SecondsFormat};

use super::{Type, byte_values, flip_sign};

type WriteRow<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Writes the values of one array as UTF-8 text. The caller deals with NULLs and quoting.
pub struct TextWriter<'a>(WriteRow<'a>);

impl<'a> TextWriter<'a> {
    pub fn new(ty: Type, array: &'a dyn Array) -> Self {
        match ty {
            Type::Boolean => Self::shown(array, |array, row| array.as_boolean().value(row)),
            Type::Int => Self::integers(array.as_primitive::<Int32Type>().values()),
            Type::BigInt => Self::integers(array.as_primitive::<Int64Type>().values()),
            Type::Integer => Self::integers(array.as_primitive::<Decimal128Type>().values()),
            Type::Decimal { precision: ..=38, .. } => Self::shown(array, |array, row| {
                array.as_primitive::<Decimal128Type>().value_as_string(row)
            }),
            Type::Decimal { .. } => Self::shown(array, |array, row| {
                array.as_primitive::<Decimal256Type>().value_as_string(row)
            }),
            Type::Double => {
                let values = array.as_primitive::<Float64Type>().values();
                Self(Box::new(|row, out| _ = serde_json::to_writer(out, &values[row])))
            }
            Type::Text => {
                let text = byte_values(array);
                Self(Box::new(move |row, out| out.extend_from_slice(text(row))))
            }
            Type::Date => Self::shown(array, |array, row| {
                let days = array.as_primitive::<Date32Type>().value(row);
                NaiveDate::from_epoch_days(days).unwrap_or_default()
            }),
            Type::Timestamp => {
                let times = array.as_primitive::<TimestampMicrosecondType>();
                let zone = times.timezone().filter(|zone| *zone != "UTC");
                let zone = zone.and_then(|zone| zone.parse::<Tz>().ok());
                Self(Box::new(move |row, out| {
                    let time =
                        DateTime::from_timestamp_micros(times.value(row)).unwrap_or_default();
                    let local = zone.map(|zone| time.with_timezone(&zone).fixed_offset());
                    // RFC 3339 has no way to write the odd seconds of local mean time.
                    let local = local.filter(|local| local.offset().local_minus_utc() % 60 == 0);
                    let time = local.unwrap_or(time.fixed_offset());
                    out.extend(time.to_rfc3339_opts(SecondsFormat::AutoSi, true).bytes());
                }))
            }
            Type::Address | Type::Bytes => {
                let bytes = byte_values(array);
                Self(Box::new(move |row, out| out.extend(hex::encode_prefixed(bytes(row)).bytes())))
            }
            Type::Uint256 => {
                Self::shown(array, |array, row| U256::from_be_bytes(word::<32>(array, row)))
            }
            Type::Int256 => Self::shown(array, |array, row| {
                Signed::<256, 4>::from_be_bytes(flip_sign(word::<32>(array, row)))
            }),
            Type::Int320 => Self::shown(array, |array, row| {
                Signed::<320, 5>::from_be_bytes(flip_sign(word::<40>(array, row)))
            }),
        }
    }

    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        (self.0)(row, out);
    }

    pub fn text(&self, row: usize) -> String {
        let mut out = Vec::new();
        self.write(row, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    fn integers<T: itoa::Integer>(values: &'a [T]) -> Self {
        Self(Box::new(|row, out| {
            out.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes());
        }))
    }

    fn shown<T: std::fmt::Display + 'a>(
        array: &'a dyn Array,
        value: fn(&dyn Array, usize) -> T,
    ) -> Self {
        // Writing to a Vec cannot fail.
        Self(Box::new(move |row, out| _ = write!(out, "{}", value(array, row))))
    }
}

fn word<const N: usize>(array: &dyn Array, row: usize) -> [u8; N] {
    array.as_fixed_size_binary().value(row).as_chunks().0[0]
}
