//! The characters that shape a CSV file.

use memchr::memchr_iter;

use crate::error::{Error, Result, quoted};
use crate::ingest::ReadOptions;
use crate::ingest::formats::text::whole_lines;

const USUAL_SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    pub quote: u8,
    /// Whether `quote` has any meaning.
    pub quoting: bool,
    /// Whether spaces after a separator belong to it.
    pub spaced: bool,
}

impl Dialect {
    pub const STANDARD: Self = Self { separator: b',', quote: b'"', quoting: true, spaced: false };

    /// Those that the options leave possible: at least one.
    pub fn allowed_by(options: &ReadOptions) -> Result<Vec<Self>> {
        let base = match options.quote.as_deref() {
            None => Self::STANDARD,
            Some("") => Self { quoting: false, ..Self::STANDARD },
            Some(quote) => Self { quote: character("quote", quote)?, ..Self::STANDARD },
        };
        let mut separators = match &options.delimiter {
            Some(delimiter) => vec![character("delimiter", delimiter)?],
            None => USUAL_SEPARATORS.to_vec(),
        };
        separators.retain(|&separator| !base.quoting || separator != base.quote);
        if separators.is_empty() {
            return Err(Error::invalid("the delimiter and the quote must differ"));
        }
        Ok(separators.into_iter().map(|separator| Self { separator, ..base }).collect())
    }

    /// How many spaces at the start of `text` belong to the separator before it.
    #[inline]
    pub fn padding(self, text: &[u8]) -> usize {
        if self.spaced { text.iter().take_while(|&&byte| byte == b' ').count() } else { 0 }
    }

    /// The length of `text` up to its last line end that is not between quotes. Only the quotes are
    /// looked at, so that the splitting itself can be left to other threads.
    pub fn whole_records(self, text: &[u8]) -> Option<usize> {
        let mut quotes = memchr_iter(self.quote, if self.quoting { text } else { &[] }).peekable();
        // Each with the quote that ends it, so that a CR before that is a whole line end.
        let mut unquoted = Vec::new();
        let mut start = Some(0);
        while let Some(opening) = quotes.next() {
            if !self.starts_field(&text[..opening]) {
                continue;
            }
            unquoted.extend(start.take().map(|start| start..opening + 1));
            while let Some(closing) = quotes.next() {
                if quotes.next_if_eq(&(closing + 1)).is_none() {
                    start = Some(closing + 1);
                    break;
                }
            }
        }
        unquoted.extend(start.map(|start| start..text.len()));
        unquoted.into_iter().rev().find_map(|run| Some(run.start + whole_lines(&text[run])?))
    }

    /// Whether a field starts after `text`. A quote anywhere else is an ordinary character.
    fn starts_field(self, text: &[u8]) -> bool {
        let spaces = text.iter().rev().take_while(|&&byte| self.spaced && byte == b' ').count();
        let unpadded = &text[..text.len() - spaces];
        text.last().is_none_or(|&last| matches!(last, b'\n' | b'\r') || last == self.separator)
            || unpadded.last() == Some(&self.separator)
    }
}

fn character(option: &str, text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'\r' | b'\n') => Ok(byte),
        _ => Err(Error::invalid(format!(
            "the {option} must be one ASCII character that does not end a line, not {}",
            quoted(text)
        ))),
    }
}
