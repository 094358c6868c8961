//! A commit's content before it is sent: chunks in memory, or in a file once they are large.

use std::io::{Read, Seek, Write};
use std::path::Path;

use alloy::primitives::{B256, Bytes};
use arrow::array::RecordBatch;
use tempfile::SpooledTempFile;

use crate::codec;
use crate::error::Result;
use crate::schema::Column;

const MAX_IN_MEMORY: usize = 8 << 20;

pub struct Draft {
    content: SpooledTempFile,
    chunk_lengths: Vec<usize>,
    pub rows: u64,
    pub claims: Vec<B256>,
}

impl Draft {
    pub fn new(spool: &Path, claims: Vec<B256>) -> Self {
        let content = tempfile::spooled_tempfile_in(MAX_IN_MEMORY, spool);
        Self { content, chunk_lengths: Vec::new(), rows: 0, claims }
    }

    pub fn push(&mut self, columns: &[Column], rows: &RecordBatch) -> Result<()> {
        let chunk = codec::encode(columns, rows)?;
        self.content.write_all(&chunk)?;
        self.chunk_lengths.push(chunk.len());
        self.rows += rows.num_rows() as u64;
        Ok(())
    }

    pub fn chunks(&mut self) -> Result<impl Iterator<Item = Result<Vec<u8>>>> {
        self.parts(self.chunk_lengths.clone())
    }

    /// The content cut into one piece for each transaction. With `by_chunk`, no piece spans chunks.
    pub fn pieces(
        &mut self,
        most: usize,
        by_chunk: bool,
    ) -> Result<impl ExactSizeIterator<Item = Result<Bytes>>> {
        let whole = [self.chunk_lengths.iter().sum()];
        let runs = if by_chunk { &self.chunk_lengths[..] } else { &whole };
        let cut = |&run: &usize| (0..run).step_by(most).map(move |start| most.min(run - start));
        let lengths = runs.iter().flat_map(cut).collect();
        Ok(self.parts(lengths)?.map(|piece| piece.map(Bytes::from)))
    }

    fn parts(
        &mut self,
        lengths: Vec<usize>,
    ) -> Result<impl ExactSizeIterator<Item = Result<Vec<u8>>>> {
        self.content.rewind()?;
        Ok(lengths.into_iter().map(|length| {
            let mut part = vec![0; length];
            self.content.read_exact(&mut part)?;
            Ok(part)
        }))
    }
}
