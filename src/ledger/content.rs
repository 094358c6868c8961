//! One commit's content, as its pieces are written to a file.

use std::fs::File;
use std::os::unix::fs::FileExt;

use alloy::primitives::B256;

use crate::codec;
use crate::contract::with_piece;
use crate::error::{Error, Result};

pub struct Content<'a> {
    file: &'a File,
    start: u64,
    pub length: u64,
    pub hash: B256,
    /// The length of each.
    pub pieces: Vec<u32>,
}

impl<'a> Content<'a> {
    pub fn at(file: &'a File, start: u64) -> Self {
        Self { file, start, length: 0, hash: B256::ZERO, pieces: Vec::new() }
    }

    pub fn push(&mut self, piece: &[u8]) -> Result<()> {
        self.file.write_all_at(piece, self.start + self.length)?;
        self.length += piece.len() as u64;
        self.hash = with_piece(self.hash, piece);
        self.pieces.push(piece.len() as u32);
        Ok(())
    }

    /// The chunk at `offset`, which is moved past it.
    pub fn chunk(&self, offset: &mut u64) -> Result<Vec<u8>> {
        let header = self.read(*offset, codec::HEADER_BYTES)?;
        let chunk = self.read(*offset, codec::chunk_length(&header.as_chunks().0[0])?)?;
        *offset += chunk.len() as u64;
        Ok(chunk)
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        if offset + length as u64 > self.length {
            return Err(Error::invalid("its content ends inside a chunk"));
        }
        read_at(self.file, self.start + offset, length)
    }
}

pub fn read_at(file: &File, offset: u64, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}
