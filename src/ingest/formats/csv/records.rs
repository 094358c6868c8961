//! Splits CSV text into cells with csv-core, and recovers what that does not tell: which fields were
//! quoted (`""` is empty text, nothing is NULL), and where a stray quote has swallowed rows.

use csv_core::ReadRecordResult;
use memchr::{memchr3, memmem};

use super::dialect::Dialect;
use super::parser::Parser;
use crate::error::Error;
use crate::ingest::block::{Block, Kind};
use crate::ingest::formats::text::count_lines;
use crate::ingest::input::not_utf8;
use crate::ingest::{MAX_ROW_BYTES, row_too_long};

/// `text` starts with a record, below `line` lines.
pub fn split(text: Vec<u8>, dialect: Dialect, mut line: u64) -> Block {
    let (mut text, is_utf8) = match String::from_utf8(text) {
        Ok(text) => (text, true),
        Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), false),
    };
    // This closes the last record, unless a quote is still open.
    text.push('\n');
    let mut parser = Parser::new(dialect);
    let (mut block, mut fields, mut filled) = (Block::default(), vec![0; text.len()], 0);
    block.bounds.reserve(text.len() / 4);
    let (mut rest, mut ends) = (text.as_bytes(), vec![0; 64]);
    while let [first, after @ ..] = rest {
        if matches!(first, b'\n' | b'\r') {
            line += u64::from(*first == b'\n' || !after.starts_with(b"\n"));
            rest = after;
            continue;
        }
        let Some((length, width)) =
            read(&mut parser, dialect, rest, &mut fields[filled..], &mut ends)
        else {
            block.end_row(line + 1, Some(Error::invalid("a quote is opened and never closed")));
            break;
        };
        let (record, ends) = (&rest[..length], &ends[..width]);
        block.bounds.extend(ends.iter().map(|end| (filled + end) as u32));
        let values = &fields[filled..filled + ends[width - 1]];
        let mut fault = None;
        if length == values.len() + width - 1 {
            block.kinds.resize(block.kinds.len() + width, Kind::Typed);
        } else {
            let is_simple = memchr3(dialect.quote, b'\n', b'\r', values).is_none();
            line += if is_simple { 0 } else { count_lines(record) };
            if mark_quoted(dialect, record, values, is_simple, ends, &mut block.kinds).is_none() {
                block.kinds.resize(block.bounds.len() - 1, Kind::Typed);
                fault = Some(Error::invalid(
                    "text follows a closing quote; put the whole value in quotes, and double those inside it",
                ));
            }
        }
        if length > MAX_ROW_BYTES {
            fault = Some(row_too_long());
        } else if !is_utf8 && memmem::find(record, "\u{fffd}".as_bytes()).is_some() {
            fault = Some(not_utf8());
        }
        block.end_row(line + 1, fault);
        (filled, rest) = (filled + values.len(), &rest[length..]);
    }
    fields.truncate(filled);
    block.text = String::from_utf8(fields).expect("only ASCII was taken out of UTF-8");
    block.without_blank_rows()
}

/// Reads a record's fields end to end, with where each ends. Returns the record's length without its
/// line end, and its width.
#[inline]
fn read(
    parser: &mut Parser,
    dialect: Dialect,
    text: &[u8],
    fields: &mut [u8],
    ends: &mut Vec<usize>,
) -> Option<(usize, usize)> {
    let (mut taken, mut filled, mut width) = (0, 0, 0);
    while taken < text.len() {
        let mut part = &text[taken..];
        // The parser cannot skip the spaces after a separator, so it has to stop at each.
        if dialect.spaced
            && let Some(stop) = memchr3(dialect.separator, b'\n', b'\r', part)
        {
            part = &part[..=stop];
        }
        let (result, read, written, ended) =
            parser.read_record(part, &mut fields[filled..], &mut ends[width..]);
        (taken, filled, width) = (taken + read, filled + written, width + ended);
        match result {
            ReadRecordResult::Record => return Some((taken - 1, width)),
            ReadRecordResult::OutputEndsFull => ends.resize(2 * width, 0),
            _ => {}
        }
        if ended > 0 {
            taken += dialect.padding(&text[taken..]);
        }
    }
    None
}

/// Follows a record's text beside its values. `None` if a quoted value is not the whole of its field.
/// `is_simple` says that no value has a quote.
fn mark_quoted(
    dialect: Dialect,
    record: &[u8],
    values: &[u8],
    is_simple: bool,
    ends: &[usize],
    kinds: &mut Vec<Kind>,
) -> Option<()> {
    let (mut at, mut start) = (0, 0);
    for &end in ends {
        let value = &values[std::mem::replace(&mut start, end)..end];
        if dialect.quoting && record.get(at) == Some(&dialect.quote) {
            let doubled = || value.iter().filter(|&&byte| byte == dialect.quote).count();
            at += value.len() + if is_simple { 0 } else { doubled() } + 2;
            record.get(at - 1).filter(|&&last| last == dialect.quote)?;
            kinds.push(Kind::Quoted);
        } else {
            at += value.len();
            kinds.push(Kind::Typed);
        }
        if record.get(at).is_some_and(|&next| next != dialect.separator) {
            return None;
        }
        at += 1 + dialect.padding(record.get(at + 1..).unwrap_or_default());
    }
    Some(())
}
