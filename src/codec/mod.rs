//! Rows to chain bytes and back. `docs/formats.md` is the specification.
//!
//! A commit's content is a run of chunks. Any writer can put any bytes on chain, so decoding
//! trusts nothing, and what it accepts is fixed by the ledger's version: every reader must agree.

mod abi;
mod bytes;
mod integers;
mod packed;

use arrow::array::RecordBatch;

use self::bytes::{Budget, Reader, malformed};
use crate::error::Result;
use crate::schema::Column;

const PACKED_FORMAT: u8 = 1;
pub const ABI_FORMAT: u8 = 2;
/// Counts a table's changes of definition.
pub const SCHEMA_VERSION: u16 = 0;

/// Format, schema version and body length.
pub const HEADER_BYTES: usize = 7;
const MAX_BODY_BYTES: usize = 64 << 20;

/// The most rows in one chunk of a table with these columns.
pub fn max_rows(columns: &[Column]) -> usize {
    ((1 << 20) / columns.len()).min(1 << 16)
}

/// Packs at most [`max_rows`] rows into a chunk.
pub fn encode(columns: &[Column], rows: &RecordBatch) -> Result<Vec<u8>> {
    let mut chunk = vec![PACKED_FORMAT];
    chunk.extend(SCHEMA_VERSION.to_be_bytes());
    chunk.extend([0; 4]);
    packed::encode(columns, rows, &mut chunk)?;
    let length = (chunk.len() - HEADER_BYTES) as u32;
    chunk[3..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
    Ok(chunk)
}

/// The length of the whole chunk that starts with `header`.
pub fn chunk_length(header: &[u8; HEADER_BYTES]) -> Result<usize> {
    let [_, _, _, length @ ..] = *header;
    match u32::from_be_bytes(length) as usize {
        length @ ..=MAX_BODY_BYTES => Ok(HEADER_BYTES + length),
        _ => Err(malformed("it is longer than 64 MiB")),
    }
}

/// Decodes the columns at the sorted positions `wanted`. Decoding them all checks every rule.
pub fn decode(columns: &[Column], chunk: &[u8], wanted: &[usize]) -> Result<RecordBatch> {
    let mut reader = Reader::new(chunk);
    let [format, version @ .., _, _, _, _] = reader.array::<HEADER_BYTES>()?;
    if u16::from_be_bytes(version) != SCHEMA_VERSION {
        return Err(malformed("its schema version is unknown"));
    }
    let mut budget = Budget::for_chunk();
    match format {
        PACKED_FORMAT => packed::decode(columns, reader, wanted, &mut budget),
        ABI_FORMAT => Ok(abi::decode(columns, reader.rest(), &mut budget)?.project(wanted)?),
        _ => Err(malformed("its format is unknown")),
    }
}

fn check_row_count(columns: &[Column], rows: usize) -> Result<usize> {
    if rows <= max_rows(columns) { Ok(rows) } else { Err(malformed("it has too many rows")) }
}

#[cfg(test)]
mod tests;
