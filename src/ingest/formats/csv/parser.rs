//! Keeps CSV parsers for reuse. Building one takes longer than reading a small input, and finding a
//! header needs several.

use std::ops::{Deref, DerefMut};

use csv_core::{Reader, ReaderBuilder};
use parking_lot::Mutex;

use super::dialect::Dialect;

const MAX_SPARE: usize = 32;

/// The separator, the quote, and whether that counts.
type Settings = (u8, u8, bool);

static SPARE: Mutex<Vec<(Settings, Box<Reader>)>> = Mutex::new(Vec::new());

/// It holds a reader until it is dropped.
pub struct Parser(Settings, Option<Box<Reader>>);

impl Parser {
    pub fn new(Dialect { separator, quote, quoting, .. }: Dialect) -> Self {
        let settings = (separator, quote, quoting);
        let spare = SPARE.lock().extract_if(.., |(each, _)| *each == settings).next();
        let build = || {
            ReaderBuilder::new().delimiter(separator).quote(quote).quoting(quoting).build().into()
        };
        let mut reader: Box<Reader> = spare.map_or_else(build, |(_, reader)| reader);
        // Its first read drops a byte order mark, which past the start of a file is text.
        reader.read_field(b"\n", &mut [0]);
        Self(settings, Some(reader))
    }
}

impl Drop for Parser {
    fn drop(&mut self) {
        self.reset();
        let mut spare = SPARE.lock();
        if spare.len() == MAX_SPARE {
            spare.remove(0);
        }
        spare.extend(self.1.take().map(|reader| (self.0, reader)));
    }
}

impl Deref for Parser {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        self.1.as_ref().expect("it has not been dropped")
    }
}

impl DerefMut for Parser {
    fn deref_mut(&mut self) -> &mut Reader {
        self.1.as_mut().expect("it has not been dropped")
    }
}
