//! Cuts text into runs of whole rows, and counts its lines.

use std::io::{BufRead, Read};

use memchr::{memchr_iter, memchr2, memrchr2};

use crate::error::Result;
use crate::ingest::block::{Block, Emit, Piece};
use crate::ingest::input::unreadable;
use crate::ingest::{MAX_ROW_BYTES, row_too_long};

/// Emits pieces of about `size` bytes.
///
/// `cut` gets the text that is left so far, whether that is all, and how many lines are above it. It
/// answers with how much of it is whole rows, if any is, and what makes a piece of those bytes.
pub fn pieces<'a, F: FnOnce(Vec<u8>) -> Piece<'a>>(
    mut input: impl Read,
    size: usize,
    mut lines: u64,
    mut cut: impl FnMut(&[u8], bool, u64) -> Option<(usize, F)>,
    emit: Emit<'a, '_>,
) -> Result<()> {
    let mut text = Vec::new();
    loop {
        // Doubling keeps a long row from being searched over and over.
        let wanted = size.max(text.len());
        text.reserve(wanted);
        let read = input.by_ref().take(wanted as u64).read_to_end(&mut text).map_err(unreadable)?;
        let is_last = read < wanted;
        if let Some((length, piece)) = cut(&text, is_last, lines) {
            let rest = text.split_off(length);
            lines += count_lines(&text);
            if !emit(piece(std::mem::replace(&mut text, rest)))? {
                return Ok(());
            }
        } else if text.len() > MAX_ROW_BYTES {
            return emit(Block::broken(lines + 1, row_too_long())).map(drop);
        }
        if is_last {
            return Ok(());
        }
    }
}

/// The length of `text` up to its last line end. A CR at the very end may be half of one.
pub fn whole_lines(text: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map(|end| end + 1)
}

/// Lines end at LF, CR or both.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// The first line without its end, and the text after that.
pub fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) = text.split_at(memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    (line, rest.strip_prefix(b"\r\n").or_else(|| rest.get(1..)).unwrap_or_default())
}

/// Returns how many bytes the lines had.
pub fn skip_lines(input: &mut impl BufRead, mut lines: u64) -> Result<u64> {
    let mut bytes = 0;
    while lines > 0
        && let Some(&byte) = input.fill_buf().map_err(unreadable)?.first()
    {
        input.consume(1);
        bytes += 1;
        let is_half = byte == b'\r' && input.fill_buf().map_err(unreadable)?.starts_with(b"\n");
        lines -= u64::from(matches!(byte, b'\n' | b'\r') && !is_half);
    }
    Ok(bytes)
}
