//! Text, bytes, addresses and 256-bit words, as a dictionary and codes.
//!
//! ```text
//! entries u32, sequence of their lengths, their bytes, sequence of codes
//! ```
//!
//! Entries are in order of first use, so the codes of distinct values rise and take no space.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringArray, UInt32Array};
use arrow::compute::{CastOptions, cast_with_options, take};
use foldhash::HashMap;

use crate::codec::bytes::{Budget, Reader, malformed};
use crate::codec::integers;
use crate::error::Result;
use crate::schema::{Column, Type, byte_values};

/// `array` has no NULLs.
pub fn encode(array: &ArrayRef, out: &mut Vec<u8>) {
    let mut known = HashMap::default();
    let (mut lengths, mut bytes) = (Vec::new(), Vec::new());
    let code = |value| {
        *known.entry(value).or_insert_with_key(|value: &&[u8]| {
            bytes.extend_from_slice(value);
            lengths.push(value.len() as i64);
            lengths.len() as i64 - 1
        })
    };
    let codes: Vec<_> = (0..array.len()).map(byte_values(array)).map(code).collect();
    out.extend((lengths.len() as u32).to_le_bytes());
    integers::encode(&lengths, out);
    out.extend(bytes);
    integers::encode(&codes, out);
}

pub fn decode(
    column: &Column,
    reader: &mut Reader<'_>,
    count: usize,
    budget: &mut Budget,
) -> Result<ArrayRef> {
    let size = reader.length()?;
    if size > count {
        return Err(malformed("a dictionary has more entries than rows"));
    }
    let entries = integers::decode(reader, size)?
        .into_iter()
        .map(|length| reader.take(length as usize))
        .collect::<Result<Vec<_>>>()?;
    let codes = integers::decode(reader, count)?;
    let unknown = || malformed("a code is not in its dictionary");
    for &code in &codes {
        budget.spend(entries.get(code as usize).ok_or_else(unknown)?.len())?;
    }
    let codes = UInt32Array::from_iter_values(codes.into_iter().map(|code| code as u32));
    Ok(take(&dictionary(column, entries)?, &codes, None)?)
}

fn dictionary(column: &Column, entries: Vec<&[u8]>) -> Result<ArrayRef> {
    let entries = BinaryArray::from_iter_values(entries);
    if column.ty == Type::Text {
        let text =
            StringArray::try_from_binary(entries).map_err(|_| malformed("text is not UTF-8"))?;
        text.iter().flatten().try_for_each(|value| column.check_length(value))?;
        return Ok(Arc::new(text));
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(&entries, &column.ty.arrow(), &strict)
        .map_err(|_| malformed("a value has the wrong length"))
}
