//! Some CSV records' fields, unquoted and end to end.

use crate::error::{Error, Result};

pub struct Block {
    /// Filled up to `length`.
    text: Vec<u8>,
    length: usize,
    /// Where each field starts, then where the last one ends.
    bounds: Vec<u32>,
    /// The fields with nothing but spaces between their quotes, in order.
    quoted_blank: Vec<usize>,
    /// For each record, the number of fields up to its end, and the line that it ends on.
    ends: Vec<(usize, u64)>,
}

pub struct Record<'a> {
    text: &'a str,
    bounds: &'a [u32],
    first_field: usize,
    quoted_blank: &'a [usize],
    /// The line that it ends on.
    pub line: u64,
}

impl Block {
    pub fn new() -> Self {
        Self {
            text: vec![0; 4096],
            length: 0,
            bounds: vec![0],
            quoted_blank: Vec::new(),
            ends: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.ends.clear();
        self.keep_fields(0);
    }

    /// About the bytes of CSV that it holds.
    pub fn size(&self) -> usize {
        self.length + self.bounds.len() - 1
    }

    /// Where the open field goes on.
    pub fn room(&mut self) -> &mut [u8] {
        &mut self.text[self.length..]
    }

    pub fn grow(&mut self) {
        self.text.resize(2 * self.text.len(), 0);
    }

    pub fn advance(&mut self, bytes: usize) {
        self.length += bytes;
    }

    pub fn open_field(&self) -> &[u8] {
        &self.text[self.bounds[self.bounds.len() - 1] as usize..self.length]
    }

    #[inline]
    pub fn end_field(&mut self, quoted: bool) {
        if quoted && self.open_field().trim_ascii_start().is_empty() {
            self.quoted_blank.push(self.bounds.len() - 1);
        }
        self.bounds.push(self.length as u32);
    }

    /// Drops the record if it is blank.
    #[inline]
    pub fn end_record(&mut self, line: u64) {
        let (first, end) = (self.ends.last().map_or(0, |&(end, _)| end), self.bounds.len() - 1);
        let has_text = self.quoted_blank.last().is_some_and(|&field| field >= first);
        let text = &self.text[self.bounds[first] as usize..self.length];
        if text.trim_ascii_start().is_empty() && !has_text {
            self.keep_fields(first);
        } else {
            self.ends.push((end, line));
        }
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record<'_>>> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, line)| {
            let first_field = std::mem::replace(&mut start, end);
            let bounds = &self.bounds[first_field..=end];
            let bytes = &self.text[bounds[0] as usize..self.bounds[end] as usize];
            let splits_well = |text: &&str| {
                bounds.iter().all(|at| text.is_char_boundary((at - bounds[0]) as usize))
            };
            let text = str::from_utf8(bytes).ok().filter(splits_well).ok_or_else(|| {
                Error::invalid(format!("line {line} is not UTF-8; save the file as UTF-8"))
            })?;
            Ok(Record { text, bounds, first_field, quoted_blank: &self.quoted_blank, line })
        })
    }

    fn keep_fields(&mut self, count: usize) {
        self.bounds.truncate(count + 1);
        self.length = self.bounds[count] as usize;
        self.quoted_blank.truncate(self.quoted_blank.partition_point(|&field| field < count));
    }
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn field(&self, index: usize) -> &'a str {
        let offset = |index: usize| (self.bounds[index] - self.bounds[0]) as usize;
        &self.text[offset(index)..offset(index + 1)]
    }

    pub fn fields(&self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(|index| self.field(index))
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.text.trim_ascii_start().is_empty()
    }

    /// Whether a space follows each separator.
    pub fn is_spaced(&self) -> bool {
        self.fields().skip(1).all(|field| field.starts_with(' '))
    }

    pub fn is_empty(&self, index: usize) -> bool {
        self.field(index).trim().is_empty()
    }

    pub fn is_quoted_blank(&self, index: usize) -> bool {
        self.quoted_blank.binary_search(&(self.first_field + index)).is_ok()
    }
}
