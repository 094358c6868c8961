//! The chunks that name the facts which a commit retracts.
//!
//! ```text
//! body: runs u32, sequence of their first ids, sequence of their lengths
//! ```

use super::bytes::{Reader, malformed};
use super::{HEADER_BYTES, RETRACTIONS_FORMAT, chunk, integers};
use crate::error::Result;

const MAX_RUNS: usize = 1 << 16;

/// Facts, by `_id`.
pub type Ids = rangemap::RangeSet<u64>;

/// How many ids these runs hold.
pub fn count_ids<'a>(runs: impl Iterator<Item = &'a std::ops::Range<u64>>) -> u64 {
    runs.map(|run| run.end - run.start).sum()
}

pub fn encode(ids: &Ids) -> Result<Vec<Vec<u8>>> {
    let (firsts, lengths): (Vec<_>, Vec<_>) =
        ids.iter().map(|run| (run.start as i64, (run.end - run.start) as i64)).unzip();
    let encode = |(firsts, lengths): (&[i64], &[i64])| {
        chunk(RETRACTIONS_FORMAT, 0, |out| {
            out.extend((firsts.len() as u32).to_le_bytes());
            integers::encode(firsts, out);
            integers::encode(lengths, out);
            Ok(())
        })
    };
    firsts.chunks(MAX_RUNS).zip(lengths.chunks(MAX_RUNS)).map(encode).collect()
}

pub fn is_retractions(chunk: &[u8]) -> bool {
    chunk.starts_with(&[RETRACTIONS_FORMAT, 0, 0])
}

/// Adds a chunk's ids to those of the chunks before it. They must rise, and stay below `facts`.
pub fn decode(chunk: &[u8], facts: u64, ids: &mut Ids) -> Result<()> {
    let mut body = Reader::new(&chunk[HEADER_BYTES..]);
    let runs = body.length()?;
    if runs > MAX_RUNS {
        return Err(malformed("it has too many runs of retractions"));
    }
    let (firsts, lengths) =
        (integers::decode(&mut body, runs)?, integers::decode(&mut body, runs)?);
    for (first, length) in std::iter::zip(firsts, lengths) {
        let run = first as u64..(first as u64).saturating_add(length as u64);
        if run.is_empty() || run.end > facts || ids.last().is_some_and(|last| last.end > run.start)
        {
            return Err(malformed(
                "its retractions are out of order, or of facts that do not exist",
            ));
        }
        ids.insert(run);
    }
    body.end()
}
