//! Reads a whole file: numbers its rows, weighs what its blocks say together, and gathers batches.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::concat_batches;

use super::grid::Grid;
use super::spelling::{Conventions, Evidence, Witness};
use super::totals::{self, Ending};
use super::typing::{self, Typed};
use super::{BATCH_TEXT_BYTES, Input};
use crate::error::{Error, Result, quoted};
use crate::schema::Template;

/// A first row that does not fit is often a header with other names.
const MAY_BE_HEADER: &str =
    "if that row is a header, set the option `skip` to 1 (IGNORE 1 LINES in LOAD DATA)";

type Batches<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<()>;

/// Gives the input's facts to `emit` in batches of at most `batch_rows`. Stops at the first bad row.
/// A fault may show only after its row was given, so nothing counts until this returns.
pub fn read(
    template: &Template,
    input: &Input,
    batch_rows: usize,
    emit: Batches<'_>,
) -> Result<()> {
    read_past_faults(template, input, batch_rows, emit, &mut |fault, _| Err(fault)).map(drop)
}

/// Like [`read`], but gives each bad row's fault to `refuse`, with whether the row is left out of the
/// batches, and goes on. Returns the number of rows.
pub fn read_past_faults(
    template: &Template,
    input: &Input,
    batch_rows: usize,
    emit: Batches<'_>,
    refuse: &mut dyn FnMut(Error, bool) -> Result<()>,
) -> Result<u64> {
    let mut gathered = Gathered { parts: Vec::new(), rows: 0, text_bytes: 0, batch_rows, emit };
    let add = |facts| gathered.add(facts).map(|()| true);
    let (rows, _) = read_while(&Grid::open(template, input)?, add, refuse)?;
    gathered.flush().map(|()| rows)
}

/// Reads for as long as `take` answers true. Returns the number of rows, and their conventions.
pub(super) fn read_while(
    grid: &Grid<'_>,
    mut take: impl FnMut(RecordBatch) -> Result<bool>,
    refuse: &mut dyn FnMut(Error, bool) -> Result<()>,
) -> Result<(u64, Vec<Witness>)> {
    let (conventions, ending) = (Conventions::new(grid), Ending::new(grid)?);
    let (mut above, mut evidence, mut doubted_line) = (0, Evidence::default(), None);
    let work = |mut block| {
        let doubted = ending.review(&mut block);
        (typing::apply(grid, &conventions, &mut block), doubted)
    };
    grid.map(work, |(typed, doubted): (Result<Typed>, _)| {
        let Typed { facts, rows, faults, witnesses } = typed?;
        if rows > 0 {
            doubted_line = doubted;
        }
        for (place, line, mut fault) in faults {
            if doubted.is_some_and(|from| line >= from) {
                doubted_line = None;
                fault = totals::advise(fault);
            } else if above + place == 1 && !grid.layout.has_header {
                fault = fault.advised(MAY_BE_HEADER);
            }
            refuse(fault.in_row(above + place, line), true)?;
        }
        for witness in witnesses {
            if let Some((value, fault)) =
                evidence.add(Witness { row: above + witness.row, ..witness })
            {
                let fault = fault.within(quoted(&value.text));
                let column = &grid.columns()[value.column].name;
                refuse(fault.in_column(column).in_row(value.row, value.line), false)?;
            }
        }
        above += rows;
        let wants_more = take(facts)?;
        doubted_line = doubted_line.filter(|_| wants_more);
        Ok(wants_more)
    })?;
    if doubted_line.is_some()
        && let Some(fault) = ending.confirm()?
    {
        refuse(fault, false)?;
    }
    Ok((above, evidence.0))
}

/// Makes full batches of blocks of any size: a larger chunk costs less gas a fact, and scans faster.
struct Gathered<'a> {
    parts: Vec<RecordBatch>,
    rows: usize,
    text_bytes: usize,
    batch_rows: usize,
    emit: Batches<'a>,
}

impl Gathered<'_> {
    fn add(&mut self, mut facts: RecordBatch) -> Result<()> {
        while facts.num_rows() > 0 {
            let rows = facts.num_rows().min(self.batch_rows - self.rows);
            let part = facts.slice(0, rows);
            facts = facts.slice(rows, facts.num_rows() - rows);
            self.rows += rows;
            self.text_bytes += part.columns().iter().map(|array| text_bytes(array)).sum::<usize>();
            self.parts.push(part);
            if self.rows == self.batch_rows || self.text_bytes >= BATCH_TEXT_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        (self.rows, self.text_bytes) = (0, 0);
        match &std::mem::take(&mut self.parts)[..] {
            [] => Ok(()),
            parts => (self.emit)(concat_batches(parts[0].schema_ref(), parts)?),
        }
    }
}

fn text_bytes(array: &dyn Array) -> usize {
    let text = array.as_string_opt::<i32>().map(|text| text.value_offsets());
    let offsets = text.or_else(|| array.as_binary_opt::<i32>().map(|bytes| bytes.value_offsets()));
    offsets.map_or(0, |offsets| (offsets[offsets.len() - 1] - offsets[0]) as usize)
}
