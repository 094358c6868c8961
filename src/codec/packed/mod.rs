//! The packed format: each column apart, so that a scan reads only those it needs.
//!
//! ```text
//! body:   rows u32, column*
//! column: length u32, then  0, block  |  1, inflated length u32, zstd(block)
//! block:  0, values  |  1, bitmap of the rows that are not NULL, their values
//! ```

mod numbers;
mod strings;

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::{filter, take};

use super::bytes::{Budget, Reader, malformed};
use super::check_row_count;
use crate::error::Result;
use crate::schema::{Column, Type, batch_of};

const ZSTD_LEVEL: i32 = 3;
/// Below this, zstd's own header eats what it could save.
const SMALLEST_TO_COMPRESS: usize = 160;

pub fn encode(columns: &[Column], rows: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    out.extend((rows.num_rows() as u32).to_le_bytes());
    for (column, array) in columns.iter().zip(rows.columns()) {
        let block = encode_block(column.ty, array)?;
        // Inflating slows every scan, so it has to save a good part.
        let compressed = (block.len() >= SMALLEST_TO_COMPRESS)
            .then(|| zstd::bulk::compress(&block, ZSTD_LEVEL))
            .transpose()?
            .filter(|compressed| compressed.len() < block.len() / 8 * 7);
        let stored = match compressed {
            Some(bytes) => [&[1][..], &(block.len() as u32).to_le_bytes(), &bytes].concat(),
            None => [&[0][..], &block].concat(),
        };
        out.extend((stored.len() as u32).to_le_bytes());
        out.extend(stored);
    }
    Ok(())
}

pub fn decode(
    columns: &[Column],
    mut body: Reader<'_>,
    wanted: &[usize],
    budget: &mut Budget,
) -> Result<RecordBatch> {
    let rows = check_row_count(columns, body.length()?)?;
    let mut arrays = Vec::with_capacity(wanted.len());
    for (position, column) in columns.iter().enumerate() {
        let length = body.length()?;
        let stored = Reader::new(body.take(length)?);
        if wanted.get(arrays.len()) == Some(&position) {
            let array = inflate(stored, budget)
                .and_then(|block| decode_block(column, Reader::new(&block), rows, budget));
            arrays.push(array.map_err(|error| error.in_column(&column.name))?);
        }
    }
    body.end()?;
    batch_of(arrays, rows)
}

fn inflate<'a>(mut stored: Reader<'a>, budget: &mut Budget) -> Result<Cow<'a, [u8]>> {
    match stored.byte()? {
        0 => Ok(stored.rest().into()),
        1 => {
            let length = stored.length()?;
            budget.spend(length)?;
            let block = zstd::bulk::decompress(stored.rest(), length).ok();
            let block = block.filter(|block| block.len() == length);
            Ok(block.ok_or_else(|| malformed("it does not inflate to its stated length"))?.into())
        }
        _ => Err(malformed("its compression is unknown")),
    }
}

fn is_string(ty: Type) -> bool {
    matches!(ty, Type::Text | Type::Bytes | Type::Address | Type::Uint256 | Type::Int256)
}

fn encode_block(ty: Type, array: &ArrayRef) -> Result<Vec<u8>> {
    let mut block = vec![u8::from(array.null_count() > 0)];
    let present = match array.nulls().filter(|_| array.null_count() > 0) {
        Some(bitmap) => {
            block.extend(&bitmap.inner().sliced()[..array.len().div_ceil(8)]);
            filter(array, &BooleanArray::new(bitmap.inner().clone(), None))?
        }
        None => array.clone(),
    };
    if is_string(ty) {
        strings::encode(&present, &mut block);
    } else {
        numbers::encode(ty, &present, &mut block);
    }
    Ok(block)
}

fn decode_block(
    column: &Column,
    mut block: Reader<'_>,
    rows: usize,
    budget: &mut Budget,
) -> Result<ArrayRef> {
    let bitmap = match block.byte()? {
        0 => None,
        1 if column.not_null => return Err(malformed("it has NULLs where a value is required")),
        1 => {
            let bytes = Buffer::from(block.take(rows.div_ceil(8))?);
            Some(NullBuffer::new(BooleanBuffer::new(bytes, 0, rows)))
        }
        _ => return Err(malformed("its NULL marker is unknown")),
    };
    let count = rows - bitmap.as_ref().map_or(0, NullBuffer::null_count);
    let present = if is_string(column.ty) {
        strings::decode(column, &mut block, count, budget)?
    } else {
        numbers::decode(column.ty, &mut block, count)?
    };
    block.end()?;
    let Some(bitmap) = bitmap else { return Ok(present) };
    let mut sources = vec![0; rows];
    for (source, row) in (0..).zip(bitmap.valid_indices()) {
        sources[row] = source;
    }
    Ok(take(&present, &UInt32Array::new(sources.into(), Some(bitmap)), None)?)
}
