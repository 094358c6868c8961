//! The file formats: how each is recognised, and cut into pieces that become blocks.

pub mod csv;
pub mod json;
pub mod parquet;
mod text;
pub mod xlsx;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use serde::de::IgnoredAny;

use super::input::{Input, start_of};
use crate::error::{Error, Result};

/// A file format for facts. Whichever is named, gzip, Parquet and xlsx are known by their signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An object, or an array of objects.
    Json,
    /// An object on each line.
    Ndjson,
    /// Rows of separated fields, usually below a header.
    Csv,
    /// Apache Parquet.
    Parquet,
    /// A sheet of an Excel workbook.
    Xlsx,
    /// Whichever of these the content is.
    Any,
}

impl Format {
    /// Each format is sent as the first that it has.
    pub(crate) const MEDIA_TYPES: [(&str, Self); 10] = [
        ("application/json", Self::Json),
        ("application/x-ndjson", Self::Ndjson),
        ("text/csv", Self::Csv),
        ("application/vnd.apache.parquet", Self::Parquet),
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", Self::Xlsx),
        ("application/octet-stream", Self::Any),
        ("text/tab-separated-values", Self::Csv),
        ("application/gzip", Self::Any),
        ("application/x-gzip", Self::Any),
        // What browsers on Windows call a CSV file.
        ("application/vnd.ms-excel", Self::Any),
    ];

    pub(crate) fn from_media_type(media_type: &str) -> Option<Self> {
        let known =
            Self::MEDIA_TYPES.iter().find(|(name, _)| media_type.eq_ignore_ascii_case(name));
        known.map(|(_, format)| *format)
    }

    pub(crate) fn media_type(self) -> &'static str {
        Self::MEDIA_TYPES.iter().find(|(_, format)| *format == self).map_or("", |(name, _)| name)
    }

    /// The format that a file's extension stands for, `.gz` aside.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "ndjson" | "jsonl" => Some(Self::Ndjson),
            "csv" | "tsv" | "txt" => Some(Self::Csv),
            "parquet" => Some(Self::Parquet),
            "xlsx" | "xlsm" => Some(Self::Xlsx),
            "gz" => Self::from_path(path.file_stem()?.as_ref()),
            _ => None,
        }
    }

    /// The binary format that the input starts as, if any.
    pub(super) fn by_signature(input: &Input) -> Result<Option<Self>> {
        match &start_of(input.inflated()?, 5)?[..] {
            // A header of text cannot go on with the control character that starts a page.
            b"PAR1\x15" => Ok(Some(Self::Parquet)),
            [b'P', b'K', 3, 4, _] => Ok(Some(Self::Xlsx)),
            [0xd0, 0xcf, 0x11, 0xe0, _] => Err(Error::invalid(
                "it is an .xls workbook, or one with a password; save it as .xlsx without one",
            )),
            _ => Ok(None),
        }
    }

    /// What the input really is: never `Any`.
    pub(super) fn of(input: &Input) -> Result<Self> {
        let named = Some(input.format).filter(|format| !matches!(format, Self::Any | Self::Ndjson));
        if let Some(format) = Self::by_signature(input)?.or(named) {
            return Ok(format);
        }
        let start = start_of(input.text()?, 1 << 16)?;
        let start = start.trim_ascii_start();
        let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let second = start.get(1..).and_then(|rest| rest.trim_ascii_start().first());
        Ok(match (start.first(), second) {
            (Some(b'['), Some(b'{' | b']')) => Self::Json,
            _ if input.format == Self::Ndjson => Self::Ndjson,
            (Some(b'{'), _) if serde_json::from_slice::<IgnoredAny>(first_line).is_ok() => {
                Self::Ndjson
            }
            (Some(b'{'), Some(b'"')) => Self::Json,
            _ => Self::Csv,
        })
    }
}

/// Calls the decoder of a binary format. A damaged file makes some of them panic.
fn decoding<T, E: Display>(format: &str, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let damaged =
        |cause: &dyn Display| Error::invalid(format!("it cannot be read as {format}: {cause}"));
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(decoded) => decoded.map_err(|error| damaged(&error)),
        Err(_) => Err(damaged(&"it is damaged")),
    }
}

fn nested() -> Error {
    let advice =
        "give each fact as one flat object, or leave this column out with the option `rename`";
    Error::invalid(format!("an object or array is not a value of any type; {advice}"))
}
