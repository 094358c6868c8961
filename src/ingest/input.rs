//! Facts as they arrive: bytes that can be read more than once, and how to read them.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{DateOrder, DecimalMark};
use crate::error::Result;
use crate::json::without_bom;

/// A file format for facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An object, or an array of objects.
    Json,
    /// An object on each line.
    Ndjson,
    /// Rows of separated fields, usually below a header.
    Csv,
}

impl Format {
    const MEDIA_TYPES: [(&str, Self); 4] = [
        ("application/json", Self::Json),
        ("application/x-ndjson", Self::Ndjson),
        ("text/csv", Self::Csv),
        ("text/tab-separated-values", Self::Csv),
    ];

    pub(crate) fn from_media_type(media_type: &str) -> Option<Self> {
        let known =
            Self::MEDIA_TYPES.iter().find(|(name, _)| media_type.eq_ignore_ascii_case(name));
        known.map(|(_, format)| *format)
    }

    pub(crate) fn media_type(self) -> &'static str {
        Self::MEDIA_TYPES[self as usize].0
    }

    /// The format that a file's extension stands for.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "ndjson" | "jsonl" => Some(Self::Ndjson),
            "csv" | "tsv" | "txt" => Some(Self::Csv),
            _ => None,
        }
    }
}

/// Settles what a CSV file leaves ambiguous.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct ReadOptions {
    /// The decimal mark of a CSV file, where 1,234 could be either
    #[arg(long)]
    pub decimal: Option<DecimalMark>,
    /// The order of day and month in a CSV file, where 01/02/2024 could be either
    #[arg(long)]
    pub dates: Option<DateOrder>,
    /// The character between a CSV file's fields, or \t; without it a comma, semicolon, tab or bar
    #[arg(long, value_name = "CHARACTER")]
    pub delimiter: Option<String>,
    /// The character around a CSV file's fields, if not a double quote; empty if there is none
    #[arg(long, value_name = "CHARACTER")]
    pub quote: Option<String>,
    /// How many lines at the top of a CSV file hold no facts
    #[arg(long, value_name = "LINES")]
    pub skip: Option<u32>,
    /// The order of a CSV file that may have no header: names between commas, or * for the table's
    #[arg(long, value_name = "NAMES")]
    pub columns: Option<String>,
    /// One more spelling of NULL in a CSV file, which holds in text columns too
    #[arg(long, value_name = "TEXT")]
    pub null: Option<String>,
}

/// Facts to append.
#[derive(Clone, Debug)]
pub struct Input {
    source: Source,
    pub(super) format: Format,
    pub(super) options: ReadOptions,
}

#[derive(Clone, Debug)]
enum Source {
    Memory(Bytes),
    File(PathBuf),
}

impl Input {
    /// Facts held in memory.
    pub fn bytes(format: Format, bytes: impl Into<Bytes>) -> Self {
        Self { source: Source::Memory(bytes.into()), format, options: ReadOptions::default() }
    }

    /// Facts in a file of any size.
    pub fn file(format: Format, path: impl Into<PathBuf>) -> Self {
        Self { source: Source::File(path.into()), format, options: ReadOptions::default() }
    }

    /// Says how to read ambiguous values.
    #[must_use]
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    pub(crate) fn size(&self) -> Result<u64> {
        Ok(match &self.source {
            Source::Memory(bytes) => bytes.len() as u64,
            Source::File(path) => path.metadata()?.len(),
        })
    }

    /// The bytes as they are.
    pub(crate) fn raw(&self) -> Result<Box<dyn Read + Send + '_>> {
        Ok(match &self.source {
            Source::Memory(bytes) => Box::new(&bytes[..]),
            Source::File(path) => Box::new(File::open(path)?),
        })
    }

    pub(super) fn open(&self) -> Result<impl BufRead + '_> {
        Ok(BufReader::with_capacity(1 << 16, without_bom(self.raw()?)))
    }
}
