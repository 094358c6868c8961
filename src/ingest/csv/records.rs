//! Splits CSV text into records. csv-core is used directly because only its field-level interface
//! tells `""` (empty text) from nothing (NULL), and a quote that never closes from the end of a file.

use std::io::BufRead;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::error::{Error, Result};
use crate::ingest::{MAX_ROW_BYTES, row_too_long};

pub struct Records<R> {
    input: R,
    parser: Reader,
    text: Vec<u8>,
    /// Where each field starts, then where the last one ends.
    bounds: Vec<usize>,
    quoted_empty: Vec<usize>,
}

pub struct Record<'a> {
    text: &'a str,
    bounds: &'a [usize],
    quoted_empty: &'a [usize],
    /// The line that it ends on.
    pub line: u64,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { input, parser, text: vec![0; 4096], bounds: Vec::new(), quoted_empty: Vec::new() }
    }

    /// The next record that is not blank.
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        loop {
            let Some(line) = self.read()? else { return Ok(None) };
            let length = self.bounds[self.bounds.len() - 1];
            let lone_empty_text = self.bounds.len() == 2 && !self.quoted_empty.is_empty();
            if self.text[..length].trim_ascii().is_empty() && !lone_empty_text {
                continue;
            }
            let text = str::from_utf8(&self.text[..length]).ok();
            let text = text.filter(|text| self.bounds.iter().all(|&at| text.is_char_boundary(at)));
            let text = text.ok_or_else(|| {
                Error::invalid(format!("line {line} is not UTF-8; save the file as UTF-8"))
            })?;
            let (bounds, quoted_empty) = (&self.bounds, &self.quoted_empty);
            return Ok(Some(Record { text, bounds, quoted_empty, line }));
        }
    }

    fn read(&mut self) -> Result<Option<u64>> {
        self.bounds.clear();
        self.bounds.push(0);
        self.quoted_empty.clear();
        let (mut length, mut start, mut quoted) = (0, 0, false);
        loop {
            let buffered = self.input.fill_buf()?;
            // A made-up line end closes the last record, unless a quote is still open.
            let at_end = buffered.is_empty();
            let input = if at_end { b"\n" } else { buffered };
            let (result, read, written) = self.parser.read_field(input, &mut self.text[length..]);
            length += written;
            quoted |= length == start && input[..read].contains(&b'"');
            let ended_line = input[..read].ends_with(b"\n");
            self.input.consume(if at_end { 0 } else { read });
            if length + self.bounds.len() > MAX_ROW_BYTES {
                return Err(row_too_long());
            }
            match result {
                ReadFieldResult::Field { record_end } => {
                    if quoted && length == start {
                        self.quoted_empty.push(self.bounds.len() - 1);
                    }
                    self.bounds.push(length);
                    (start, quoted) = (length, false);
                    if record_end {
                        return Ok(Some(self.parser.line() - u64::from(ended_line)));
                    }
                }
                ReadFieldResult::OutputFull => self.text.resize(2 * self.text.len(), 0),
                _ if !at_end => {}
                _ if length == 0 => return Ok(None),
                _ => return Err(Error::invalid("a quote is opened and never closed")),
            }
        }
    }
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn field(&self, index: usize) -> &'a str {
        &self.text[self.bounds[index]..self.bounds[index + 1]]
    }

    pub fn fields(&self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(|index| self.field(index))
    }

    pub fn is_empty(&self, index: usize) -> bool {
        self.field(index).trim().is_empty()
    }

    pub fn is_quoted_empty(&self, index: usize) -> bool {
        self.quoted_empty.contains(&index)
    }
}
