//! The characters that shape a CSV file.

use crate::error::{Error, Result, quoted};
use crate::ingest::ReadOptions;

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
