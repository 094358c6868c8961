//! The Arrow forms that values have inside a query, where an array's type must say what it holds.
//!
//! `uint256` and `int256` share one layout, so both become `int320`, and can then be compared and
//! joined as bytes. `decimal(38,0)` has the layout of `integer`, so it is held in 256 bits.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;

use super::{Type, flip_sign};
use crate::error::Result;

pub type I320 = alloy::primitives::Signed<320, 5>;

impl Type {
    pub(crate) fn in_queries(self) -> DataType {
        match self {
            Self::Uint256 | Self::Int256 => Self::Int320.arrow(),
            Self::Decimal { precision: 38, scale: 0 } => DataType::Decimal256(38, 0),
            _ => self.arrow(),
        }
    }

    /// The type that holds the values of such an array, if one does.
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        use DataType as Arrow;
        Some(match *data_type {
            Arrow::Boolean => Self::Boolean,
            Arrow::Int8 | Arrow::Int16 | Arrow::Int32 | Arrow::UInt8 | Arrow::UInt16 => Self::Int,
            Arrow::Int64 | Arrow::UInt32 | Arrow::UInt64 => Self::BigInt,
            Arrow::Decimal128(38, 0) => Self::Integer,
            Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision, scale) => Self::Decimal {
                precision: (precision + scale.min(0).unsigned_abs()).min(76),
                scale: scale.max(0).unsigned_abs(),
            },
            Arrow::Float16 | Arrow::Float32 | Arrow::Float64 => Self::Double,
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Self::Text,
            Arrow::Date32 | Arrow::Date64 => Self::Date,
            Arrow::Timestamp(..) => Self::Timestamp,
            Arrow::FixedSizeBinary(20) => Self::Address,
            Arrow::FixedSizeBinary(40) => Self::Int320,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
                Self::Bytes
            }
            _ => return None,
        })
    }

    /// Turns stored values of this type into their form in queries.
    pub(crate) fn widen(self, values: &ArrayRef) -> Result<ArrayRef> {
        if !matches!(self, Self::Uint256 | Self::Int256) {
            return cast(values, &self.in_queries());
        }
        let words = values.as_fixed_size_binary();
        let mut bytes = Vec::with_capacity(words.len() * 40);
        for row in 0..words.len() {
            let mut word: [u8; 32] = words.value(row).as_chunks().0[0];
            if self == Self::Int256 {
                word = flip_sign(word);
            }
            let is_negative = self == Self::Int256 && word[0] >= 0x80;
            bytes.extend(flip_sign([if is_negative { 0xff } else { 0 }; 8]));
            bytes.extend(word);
        }
        Ok(Arc::new(FixedSizeBinaryArray::try_new(40, bytes.into(), words.nulls().cloned())?))
    }

    /// The reverse of `widen`. The values must fit the type.
    pub(crate) fn narrow(self, values: &ArrayRef) -> Result<ArrayRef> {
        if !matches!(self, Self::Uint256 | Self::Int256) {
            return cast(values, &self.arrow());
        }
        let words = values.as_fixed_size_binary().iter().map(|wide| {
            let word: [u8; 32] = wide?[8..].as_chunks().0[0];
            Some(if self == Self::Int256 { flip_sign(word) } else { word })
        });
        Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(words, 32)?))
    }
}

/// A value that does not fit is an error, where Arrow's default makes it NULL.
pub fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if values.data_type() == to {
        return Ok(values.clone());
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, to, &strict).map_err(crate::Error::invalid)
}

pub fn int320_values(array: &dyn Array) -> impl Iterator<Item = Option<I320>> {
    let value = |word: &[u8]| I320::from_be_bytes(flip_sign::<40>(word.as_chunks().0[0]));
    array.as_fixed_size_binary().iter().map(move |word| word.map(value))
}

pub fn int320_array(values: impl IntoIterator<Item = Option<I320>>) -> Result<ArrayRef> {
    let words = values.into_iter().map(|value| Some(flip_sign(value?.to_be_bytes::<40>())));
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(words, 40)?))
}
