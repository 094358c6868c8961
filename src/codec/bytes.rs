//! Bounds-checked reading of untrusted bytes.

use crate::error::{Error, Result};

pub fn malformed(why: &str) -> Error {
    Error::invalid(format!("a chunk does not decode: {why}"))
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| malformed("it ends early"))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.as_chunks().0[0])
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn length(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    pub fn end(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(malformed("it has bytes left over")) }
    }
}

/// How many more bytes a chunk may grow into, by inflating or by repeating strings.
pub struct Budget(usize);

impl Budget {
    pub fn for_chunk() -> Self {
        Self(256 << 20)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| malformed("it grows past 256 MiB"))?;
        Ok(())
    }
}
