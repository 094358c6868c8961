//! CSV and its kin, in whichever dialect the layout has found.

mod dialect;
mod parser;
mod records;

use std::io::Read;

pub use self::dialect::Dialect;
use self::records::split;
use super::text::{self, skip_lines};
use crate::error::Result;
use crate::ingest::Input;
use crate::ingest::block::{Emit, Piece};

/// The rows below the first `skipped` lines, which need not be CSV.
pub fn pieces(
    input: &Input,
    dialect: Dialect,
    skipped: u64,
    size: usize,
    emit: Emit<'_, '_>,
) -> Result<()> {
    let mut text = input.text()?;
    skip_lines(&mut text, skipped)?;
    pieces_of(text, dialect, skipped, size, emit)
}

/// The rows in the first `skipped` lines.
pub fn skipped_pieces(
    input: &Input,
    dialect: Dialect,
    skipped: u64,
    size: usize,
    emit: Emit<'_, '_>,
) -> Result<()> {
    let bytes = skip_lines(&mut input.text()?, skipped)?;
    pieces_of(input.text()?.take(bytes), dialect, 0, size, emit)
}

fn pieces_of<'a>(
    text: impl Read,
    dialect: Dialect,
    lines_above: u64,
    size: usize,
    emit: Emit<'a, '_>,
) -> Result<()> {
    let cut = |text: &[u8], is_last, lines| {
        let length = if is_last { text.len() } else { dialect.whole_records(text)? };
        let piece = move |text| -> Piece<'a> { Box::new(move || split(text, dialect, lines)) };
        Some((length, piece))
    };
    text::pieces(text, size, lines_above, cut, emit)
}

/// The fields of the first row of `text`.
pub fn first_row(text: &str, dialect: Dialect) -> Result<Vec<String>> {
    let block = split(text.into(), dialect, 0);
    let Some(row) = block.rows.first() else { return Ok(Vec::new()) };
    let fields = block.cells(row).map(|cell| cell.text.to_owned()).collect();
    row.fault.clone().map_or(Ok(fields), |fault| Err(*fault))
}
