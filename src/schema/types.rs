//! Column types and their Arrow forms.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use arrow::datatypes::{DataType, TimeUnit};
use serde::{Serialize, Serializer};

use crate::error::{Error, Result, quoted};

/// Years 1 to 9999, in days since 1970.
pub const DATES: RangeInclusive<i64> = -719_162..=2_932_896;
/// Years 1 to 9999, in microseconds since 1970.
pub const TIMESTAMPS: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;

/// The type of a column in a table or an answer.
///
/// Integers past 128 bits are held as big-endian bytes, signed ones with the sign bit flipped, so
/// that their byte order is their numeric order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are those used in templates")]
pub enum Type {
    Boolean,
    Int,
    BigInt,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Double,
    Text,
    Date,
    Timestamp,
    Address,
    Bytes,
    Uint256,
    Int256,
    /// Answers only: up to 38 digits, such as a sum of `int` or `bigint` values.
    Integer,
    /// Answers only: a sum of 256-bit values, or arithmetic on them.
    Int320,
}

const NAMES: [(&str, Type); 13] = [
    ("boolean", Type::Boolean),
    ("int", Type::Int),
    ("bigint", Type::BigInt),
    ("double", Type::Double),
    ("text", Type::Text),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp),
    ("address", Type::Address),
    ("bytes", Type::Bytes),
    ("uint256", Type::Uint256),
    ("int256", Type::Int256),
    ("integer", Type::Integer),
    ("int320", Type::Int320),
];

impl Type {
    pub(crate) fn arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Integer => DataType::Decimal128(38, 0),
            Self::Decimal { precision: precision @ ..=38, scale } => {
                DataType::Decimal128(precision, scale.cast_signed())
            }
            Self::Decimal { precision, scale } => {
                DataType::Decimal256(precision, scale.cast_signed())
            }
            Self::Double => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Address => DataType::FixedSizeBinary(20),
            Self::Bytes => DataType::Binary,
            Self::Uint256 | Self::Int256 => DataType::FixedSizeBinary(32),
            Self::Int320 => DataType::FixedSizeBinary(40),
        }
    }

    /// The type of a sum of such values, wide enough for any number of facts.
    pub(crate) fn sum(self) -> Option<Self> {
        match self {
            Self::Int | Self::BigInt | Self::Integer => Some(Self::Integer),
            Self::Decimal { precision, scale } => {
                Some(Self::Decimal { precision: if precision <= 18 { 38 } else { 76 }, scale })
            }
            Self::Double => Some(Self::Double),
            Self::Uint256 | Self::Int256 | Self::Int320 => Some(Self::Int320),
            _ => None,
        }
    }

    pub(crate) fn decimal(precision: u64, scale: u64) -> Result<Self> {
        if !(1..=38).contains(&precision) || scale > precision {
            return Err(Error::invalid(format!(
                "decimal({precision},{scale}) needs a precision from 1 to 38 and a scale no larger"
            )));
        }
        Ok(Self::Decimal { precision: precision as u8, scale: scale as u8 })
    }
}

/// Turns big-endian two's complement into the ordered form of signed values, and back.
pub fn flip_sign<const N: usize>(mut bytes: [u8; N]) -> [u8; N] {
    bytes[0] ^= 0x80;
    bytes
}

impl FromStr for Type {
    type Err = Error;

    /// Reads the types that a table may have.
    fn from_str(text: &str) -> Result<Self> {
        let spelling = text.to_lowercase().replace(' ', "");
        let storable = &NAMES[..NAMES.len() - 2];
        if let Some((_, found)) = storable.iter().find(|(name, _)| *name == spelling) {
            return Ok(*found);
        }
        let arguments = spelling.strip_prefix("decimal(").and_then(|rest| rest.strip_suffix(')'));
        if let Some((precision, scale)) = arguments.and_then(|both| both.split_once(','))
            && let (Ok(precision), Ok(scale)) = (precision.parse(), scale.parse())
        {
            return Self::decimal(precision, scale);
        }
        let names: Vec<_> = storable.iter().map(|(name, _)| *name).collect();
        Err(Error::invalid(format!(
            "unknown type {}; choose one of: {}, decimal(p,s)",
            quoted(text),
            names.join(", ")
        )))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Decimal { precision, scale } = self {
            return write!(f, "decimal({precision},{scale})");
        }
        f.write_str(NAMES.iter().find(|(_, named)| named == self).ok_or(fmt::Error)?.0)
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
