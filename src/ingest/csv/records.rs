//! Splits CSV text into records. csv-core is used directly because only its field-level interface
//! tells `""` (empty text) from nothing (NULL), and a quote that never closes from the end of a file.

use std::io::BufRead;
use std::sync::mpsc::sync_channel;

use csv_core::ReadFieldResult;

use super::block::{Block, Record};
use super::dialect::Dialect;
use super::parser::Parser;
use super::quotes::Quotes;
use crate::error::{Error, Result};
use crate::ingest::{MAX_ROW_BYTES, row_too_long};

const BLOCK_BYTES: usize = 512 << 10;
/// Enough for splitting to go on while a batch is packed.
const BLOCKS_AHEAD: usize = 4;

pub struct Records<R> {
    input: R,
    parser: Parser,
    dialect: Dialect,
    block: Block,
}

impl<R: BufRead + Send> Records<R> {
    pub fn new(input: R, dialect: Dialect) -> Self {
        Self { input, parser: Parser::new(dialect), dialect, block: Block::new() }
    }

    /// The records below the first `lines`, which need not be CSV.
    pub fn below(lines: u32, mut input: R, dialect: Dialect) -> Result<Self> {
        skip_lines(&mut input, lines)?;
        let mut records = Self::new(input, dialect);
        records.parser.set_line(u64::from(lines) + 1);
        Ok(records)
    }

    /// The next record that is not blank.
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        self.block.clear();
        self.fill(0)?;
        self.block.records().next().transpose()
    }

    /// Visits each record that is not blank. Past the first block, another thread does the splitting.
    pub fn try_for_each(
        mut self,
        mut visit: impl FnMut(Result<Record<'_>>) -> Result<()>,
    ) -> Result<()> {
        self.block.clear();
        let mut next_block = move || {
            let more = self.fill(BLOCK_BYTES);
            (std::mem::replace(&mut self.block, Block::new()), more)
        };
        let mut visit_block = |(block, more): (Block, Result<bool>)| {
            block.records().try_for_each(&mut visit)?;
            more.or_else(|error| visit(Err(error)).map(|()| false))
        };
        if !visit_block(next_block())? {
            return Ok(());
        }
        std::thread::scope(|scope| {
            let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
            scope.spawn(move || while sender.send(next_block()).is_ok() {});
            while visit_block(blocks.recv().map_err(Error::internal)?)? {}
            Ok(())
        })
    }

    /// Adds records until the block is larger than `bytes`. False if the input ends first.
    fn fill(&mut self, bytes: usize) -> Result<bool> {
        while self.block.size() <= bytes {
            let Some(line) = self.read()? else { return Ok(false) };
            self.block.end_record(line);
        }
        Ok(true)
    }

    /// Adds one record's fields to the block, and returns the line that it ends on.
    fn read(&mut self) -> Result<Option<u64>> {
        let block = &mut self.block;
        let (before, mut quotes) = (block.size(), Quotes::new(self.dialect.quote));
        loop {
            let buffered = self.input.fill_buf()?;
            // A made-up line end closes the last record, unless a quote is still open.
            let at_end = buffered.is_empty();
            let input = if at_end { b"\n" } else { buffered };
            let (result, read, written) = self.parser.read_field(input, block.room());
            let terminator = usize::from(matches!(result, ReadFieldResult::Field { .. }));
            quotes.see(&input[..read - terminator], &block.room()[..written]);
            block.advance(written);
            let ended_line = input[..read].ends_with(b"\n");
            self.input.consume(if at_end { 0 } else { read });
            if block.size() - before > MAX_ROW_BYTES {
                return Err(row_too_long());
            }
            match result {
                ReadFieldResult::Field { record_end } => {
                    let quotes = std::mem::replace(&mut quotes, Quotes::new(self.dialect.quote));
                    let line = self.parser.line() - u64::from(ended_line);
                    if quotes.were_used() && !quotes.enclose(block.open_field()) {
                        return Err(Error::invalid(format!(
                            "text follows a closing quote on line {line}; put the whole value in quotes, and double those inside it"
                        )));
                    }
                    block.end_field(quotes.were_used());
                    if record_end {
                        return Ok(Some(line));
                    }
                    while self.dialect.spaced && self.input.fill_buf()?.starts_with(b" ") {
                        self.input.consume(1);
                    }
                }
                ReadFieldResult::OutputFull => block.grow(),
                _ if !at_end => {}
                _ if block.size() == before => return Ok(None),
                _ => return Err(Error::invalid("a quote is opened and never closed")),
            }
        }
    }
}

/// Returns how many bytes the lines had. They end as records do, at LF, CR or both.
pub fn skip_lines(input: &mut impl BufRead, mut lines: u32) -> Result<u64> {
    let mut bytes = 0;
    while lines > 0
        && let Some(&byte) = input.fill_buf()?.first()
    {
        input.consume(1);
        bytes += 1;
        lines -= u32::from(byte == b'\n' || byte == b'\r' && !input.fill_buf()?.starts_with(b"\n"));
    }
    Ok(bytes)
}
