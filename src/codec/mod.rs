//! Rows to chain bytes and back. `docs/formats.md` is the specification.
//!
//! A commit's content is a run of chunks. Any writer can put any bytes on chain, so decoding
//! trusts nothing, and what it accepts is fixed by the ledger's version: every reader must agree.

mod abi;
mod bytes;
mod integers;
mod packed;
pub mod retractions;

use arrow::array::{RecordBatch, new_null_array};

use self::bytes::{Budget, Reader, malformed};
use crate::error::Result;
use crate::schema::{Column, Definition, batch_of};

const PACKED_FORMAT: u8 = 1;
pub const ABI_FORMAT: u8 = 2;
const RETRACTIONS_FORMAT: u8 = 3;

/// Format, schema version and body length.
pub const HEADER_BYTES: usize = 7;
const MAX_BODY_BYTES: usize = 64 << 20;

/// The most rows in one chunk of a table with these columns.
pub fn max_rows(columns: &[Column]) -> usize {
    ((1 << 20) / columns.len()).min(1 << 16)
}

/// Packs at most [`max_rows`] rows into a chunk.
pub fn encode(table: &Definition, rows: &RecordBatch) -> Result<Vec<u8>> {
    chunk(PACKED_FORMAT, table.version, |out| packed::encode(&table.template.columns, rows, out))
}

fn chunk(
    format: u8,
    version: u16,
    body: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut chunk = [&[format][..], &version.to_be_bytes(), &[0; 4]].concat();
    body(&mut chunk)?;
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

/// Decodes the template's columns at the sorted positions `wanted`. Those that were added after the
/// chunk was written are NULL. Decoding them all checks every rule.
pub fn decode(table: &Definition, chunk: &[u8], wanted: &[usize]) -> Result<RecordBatch> {
    let mut reader = Reader::new(chunk);
    let [format, version @ .., _, _, _, _] = reader.array::<HEADER_BYTES>()?;
    let added = table.version.checked_sub(u16::from_be_bytes(version));
    let added = added.ok_or_else(|| malformed("its schema version is unknown"))?;
    let all = &table.template.columns;
    let columns = &all[..all.len() - usize::from(added)];
    let (held, later) = wanted.split_at(wanted.partition_point(|&at| at < columns.len()));
    let mut budget = Budget::for_chunk();
    let decoded = match format {
        PACKED_FORMAT => packed::decode(columns, reader, held, &mut budget)?,
        ABI_FORMAT => abi::decode(columns, reader.rest(), &mut budget)?.project(held)?,
        RETRACTIONS_FORMAT => return Err(malformed("its retractions come after facts")),
        _ => return Err(malformed("its format is unknown")),
    };
    let (_, mut arrays, rows) = decoded.into_parts();
    arrays.extend(later.iter().map(|&at| new_null_array(&all[at].ty.arrow(), rows)));
    batch_of(arrays, rows)
}

fn check_row_count(columns: &[Column], rows: usize) -> Result<usize> {
    if rows <= max_rows(columns) { Ok(rows) } else { Err(malformed("it has too many rows")) }
}

#[cfg(test)]
mod tests;
