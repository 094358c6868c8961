//! Facts as they arrive: bytes that can be read more than once, and how to read them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use bytes::Bytes;
use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;

use super::{Format, ReadOptions};
use crate::error::{Error, Result, quoted};
use crate::json::decoded;
use crate::progress::{Progress, Stage};

/// Before and after gzip is undone.
pub const MAX_INPUT_BYTES: u64 = 64 << 30;
/// A gzipped workbook or Parquet file is not read from start to end, so it is inflated in memory.
const MAX_INFLATED_IN_MEMORY: u64 = 1 << 30;
const GZIP_SIGNATURE: [u8; 2] = [0x1f, 0x8b];

/// Facts to append.
#[derive(Clone, Debug)]
pub struct Input {
    content: Content,
    pub(super) format: Format,
    pub(super) options: ReadOptions,
    pub(crate) progress: Progress,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Memory(Bytes),
    File(PathBuf),
}

impl Input {
    /// Facts held in memory.
    pub fn bytes(format: Format, bytes: impl Into<Bytes>) -> Self {
        Self::new(format, Content::Memory(bytes.into()))
    }

    /// Facts in a file of any size.
    pub fn file(format: Format, path: impl Into<PathBuf>) -> Self {
        Self::new(format, Content::File(path.into()))
    }

    fn new(format: Format, content: Content) -> Self {
        Self { content, format, options: ReadOptions::default(), progress: Progress::default() }
    }

    /// Says how to read ambiguous values.
    #[must_use]
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    pub(crate) fn size(&self) -> Result<u64> {
        Ok(match &self.content {
            Content::Memory(bytes) => bytes.len() as u64,
            Content::File(path) => path.metadata()?.len(),
        })
    }

    /// The bytes as they are.
    pub(crate) fn raw(&self) -> Result<Box<dyn Read + '_>> {
        Ok(match &self.content {
            Content::Memory(bytes) => Box::new(&bytes[..]),
            Content::File(path) => Box::new(File::open(path)?),
        })
    }

    /// Whether it is gzip, Parquet or a workbook.
    pub(crate) fn is_compressed(&self) -> Result<bool> {
        Ok(self.is_gzipped()? || Format::by_signature(self)?.is_some())
    }

    fn is_gzipped(&self) -> Result<bool> {
        Ok(start_of(self.raw()?, GZIP_SIGNATURE.len())? == GZIP_SIGNATURE)
    }

    /// The bytes with gzip undone.
    pub(super) fn inflated(&self) -> Result<Box<dyn Read + '_>> {
        let total = self.size()?;
        let raw = Counted::new(self.raw()?, move |done| {
            self.progress.set(Stage::Checking, done, total);
            Ok(())
        });
        if !self.is_gzipped()? {
            return Ok(Box::new(raw));
        }
        Ok(Box::new(Counted::new(MultiGzDecoder::new(raw), |done| match done {
            ..=MAX_INPUT_BYTES => Ok(()),
            _ => Err(io::ErrorKind::FileTooLarge.into()),
        })))
    }

    /// The text as UTF-8, which is not yet checked.
    pub(super) fn text(&self) -> Result<impl BufRead + '_> {
        let named = |label: &str| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::invalid(format!("no encoding is named {}", quoted(label)))
                    .settled_by("encoding", COMMON_ENCODINGS)
            })
        };
        let encoding = self.options.encoding.as_deref().map(named).transpose()?;
        Ok(BufReader::new(decoded(self.inflated()?, encoding)))
    }

    /// The bytes with gzip undone, for a format that is not read from start to end.
    pub(super) fn seekable(&self) -> Result<Content> {
        if !self.is_gzipped()? {
            return Ok(self.content.clone());
        }
        let bytes = start_of(self.inflated()?, MAX_INFLATED_IN_MEMORY as usize + 1)?;
        if bytes.len() as u64 > MAX_INFLATED_IN_MEMORY {
            return Err(Error::too_large("it inflates to more than 1 GiB; load it without gzip"));
        }
        Ok(Content::Memory(bytes.into()))
    }
}

const COMMON_ENCODINGS: [&str; 10] = [
    "windows-1252",
    "windows-1250",
    "windows-1251",
    "windows-1253",
    "macintosh",
    "shift_jis",
    "gb18030",
    "big5",
    "euc-kr",
    "utf-16le",
];

pub(super) fn not_utf8() -> Error {
    let advice = "save the file as UTF-8, or set the option `encoding`, as to windows-1252";
    Error::invalid(format!("it is not UTF-8; {advice}")).settled_by("encoding", COMMON_ENCODINGS)
}

pub(super) fn start_of(input: impl Read, bytes: usize) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(bytes as u64).read_to_end(&mut start).map_err(unreadable)?;
    Ok(start)
}

/// Tells a fault of the file's from one of the disk's.
pub(super) fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => {
            Error::too_large("it inflates to more than 64 GiB; load it in parts")
        }
        _ if error.raw_os_error().is_some() => error.into(),
        _ => Error::invalid(format!("the gzip file is damaged or cut short: {error}")),
    }
}

/// Reports how many bytes have been read so far.
struct Counted<R, F> {
    input: R,
    done: u64,
    report: F,
}

impl<R, F: Fn(u64) -> io::Result<()>> Counted<R, F> {
    fn new(input: R, report: F) -> Self {
        Self { input, done: 0, report }
    }
}

impl<R: Read, F: Fn(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.done += length as u64;
        (self.report)(self.done).map(|()| length)
    }
}
