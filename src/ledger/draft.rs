//! A commit's content before it is sent: chunks in memory, or in a file once they are large.

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use alloy::primitives::{B256, Bytes};
use arrow::array::RecordBatch;
use tempfile::SpooledTempFile;

use crate::codec::retractions::Ids;
use crate::error::Result;
use crate::progress::Progress;
use crate::schema::{Definition, Template};
use crate::{codec, contract};

const MAX_IN_MEMORY: usize = 8 << 20;

pub struct Draft {
    content: SpooledTempFile,
    chunk_lengths: Vec<usize>,
    /// How many of the chunks, from the first, hold no facts.
    leading: usize,
    pub table: Arc<Definition>,
    pub kind: u8,
    pub retracted: Ids,
    /// The history that it was worked out from, if no other commit may come between.
    pub follows: Option<B256>,
    pub rows: u64,
    pub claims: Vec<B256>,
    pub progress: Progress,
}

impl Draft {
    pub fn new(spool: &Path, table: Arc<Definition>, claims: Vec<B256>) -> Self {
        Self {
            content: tempfile::spooled_tempfile_in(MAX_IN_MEMORY, spool),
            chunk_lengths: Vec::new(),
            leading: 0,
            table,
            kind: contract::FACTS,
            retracted: Ids::new(),
            follows: None,
            rows: 0,
            claims,
            progress: Progress::default(),
        }
    }

    /// Makes it a change of definition, which holds nothing else.
    pub fn define(&mut self, template: &Template) -> Result<()> {
        (self.kind, self.leading) = (contract::DEFINITION, 1);
        self.write(&contract::definition(template)?)
    }

    /// Retractions come before any facts.
    pub fn retract(&mut self, ids: Ids) -> Result<()> {
        codec::retractions::encode(&ids)?.iter().try_for_each(|chunk| self.write(chunk))?;
        (self.retracted, self.leading) = (ids, self.chunk_lengths.len());
        Ok(())
    }

    pub fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        self.rows += rows.num_rows() as u64;
        self.write(&codec::encode(&self.table, rows)?)
    }

    fn write(&mut self, chunk: &[u8]) -> Result<()> {
        self.chunk_lengths.push(chunk.len());
        Ok(self.content.write_all(chunk)?)
    }

    /// The facts, with the template's columns at the sorted positions `wanted`.
    pub fn facts(
        &mut self,
        wanted: Vec<usize>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let (table, leading) = (self.table.clone(), self.leading);
        let lengths = if wanted.is_empty() { Vec::new() } else { self.chunk_lengths.clone() };
        let chunks = self.parts(lengths)?.skip(leading);
        Ok(chunks.map(move |chunk| codec::decode(&table, &chunk?, &wanted)))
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
