//! Gives a block's cells the types of their columns, one column at a time.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;

use super::block::{Block, Cell, Kind, Row};
use super::grid::Grid;
use super::numbers;
use super::spelling::{ColumnSpelling, Conventions, Witness};
use super::values::{self, Standard};
use crate::error::{Error, Result, quoted};
use crate::schema::{BatchBuilder, Type, Value};

/// What became of a block. Its rows are counted from 1 within it.
pub struct Typed {
    /// The rows that have no fault.
    pub facts: RecordBatch,
    pub rows: u64,
    /// In order: the row, its line and its first fault.
    pub faults: Vec<(u64, u64, Error)>,
    pub witnesses: Vec<Witness>,
}

pub fn apply(grid: &Grid<'_>, conventions: &Conventions<'_>, block: &mut Block) -> Result<Typed> {
    let sound: Vec<_> = block.sound_rows().collect();
    let mut batch = BatchBuilder::with_capacity(grid.columns(), sound.len());
    let (mut misfits, mut witnesses) = (vec![None; sound.len()], Vec::new());
    for (position, column) in grid.columns().iter().enumerate() {
        let (mut spelling, mut witnessed) = (conventions.for_column(), 0);
        for (&(place, row), misfit) in sound.iter().zip(&mut misfits) {
            let cell = grid.cell(block, row, position);
            let pushed = match column.ty {
                Type::Text => batch.push(position, text(grid, block, row, cell)),
                ty => push(&mut batch, position, ty, cell, &mut spelling),
            };
            if let Err(error) = pushed {
                batch.push_gap(position);
                misfit.get_or_insert_with(|| Box::new(error.in_column(&column.name)));
            }
            while let Some(&usage) = spelling.usages.get(witnessed) {
                let (text, line, row) = (cell.text.to_owned(), row.line, place as u64 + 1);
                witnesses.push(Witness { usage, column: position, row, line, text });
                witnessed += 1;
            }
        }
    }
    batch.end_rows(sound.len());
    let mut facts = batch.finish()?;
    if misfits.iter().any(Option::is_some) {
        let kept: BooleanArray = misfits.iter().map(|misfit| Some(misfit.is_none())).collect();
        facts = filter_record_batch(&facts, &kept)?;
        let sound = block.rows.iter_mut().filter(|row| row.fault.is_none());
        sound.zip(misfits).for_each(|(row, misfit)| row.fault = misfit);
    }
    witnesses.sort_by_key(|witness| witness.row);
    Ok(Typed { facts, rows: block.rows.len() as u64, faults: block.take_faults(), witnesses })
}

/// Everything stays as it is written, marks for missing values included.
#[inline(always)]
fn text<'a>(grid: &Grid<'_>, block: &Block, row: &Row, cell: Cell<'a>) -> Value<'a> {
    match cell.kind {
        _ if !cell.text.is_empty() => Value::Text(cell.text),
        Kind::Literal => Value::Text(""),
        Kind::Quoted if !grid.quotes_everything(block, row) => Value::Text(""),
        _ => Value::Null,
    }
}

#[inline(always)]
fn push(
    batch: &mut BatchBuilder<'_>,
    position: usize,
    ty: Type,
    cell: Cell<'_>,
    spelling: &mut ColumnSpelling<'_>,
) -> Result<()> {
    if cell.is_missing() {
        return batch.push(position, Value::Null);
    }
    if cell.is_local() {
        spelling.allows_dress = cell.kind != Kind::Literal;
        return values::push(batch, position, ty, cell.text, spelling);
    }
    push_exact(batch, position, ty, cell)
}

fn push_exact(
    batch: &mut BatchBuilder<'_>,
    position: usize,
    ty: Type,
    cell: Cell<'_>,
) -> Result<()> {
    if cell.kind != Kind::Float || ty == Type::Double {
        return values::push(batch, position, ty, cell.text, &mut Standard);
    }
    let shown = numbers::as_shown(cell.text).ok_or_else(|| {
        let cause = "has more digits than a spreadsheet keeps in a number; store it as text there";
        Error::invalid(format!("{} {cause}", quoted(cell.text)))
    })?;
    values::push(batch, position, ty, &shown, &mut Standard)
}
