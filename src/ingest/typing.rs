//! Gives a block's cells the types of their columns, one column at a time.

use std::slice;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;

use super::block::{Block, Cell, Kind, Row};
use super::grid::Grid;
use super::spelling::{ColumnSpelling, Conventions, Witness};
use super::values::{self, Standard};
use super::{numbers, plain};
use crate::error::{Error, Result, quoted};
use crate::schema::{BatchBuilder, Type, Value, batch_of};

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
    let (mut arrays, mut misfits, mut witnesses) = (Vec::new(), Vec::new(), Vec::new());
    for (position, column) in grid.columns().iter().enumerate() {
        let (field, mut spelling) = (grid.field(position), conventions.for_column());
        let cells = block.column(&sound, field);
        let ready = block.ready.get(field).cloned().flatten();
        arrays.push(match ready.or_else(|| plain::column(column, cells.clone(), &mut spelling)) {
            Some(values) => values,
            None => {
                let mut batch = BatchBuilder::with_capacity(slice::from_ref(column), sound.len());
                for (place, cell) in cells {
                    spelling.place = place;
                    let pushed = match column.ty {
                        Type::Text if cell.kind == Kind::Float => batch.push(
                            0,
                            Value::Text(&numbers::as_shown(cell.text).unwrap_or(cell.text.into())),
                        ),
                        Type::Text => batch.push(0, text(grid, block, &block.rows[place], cell)),
                        ty => push(&mut batch, ty, cell, &mut spelling),
                    };
                    if let Err(error) = pushed {
                        batch.push_gap(0);
                        misfits.push((place, error.in_column(&column.name)));
                    }
                    batch.end_row();
                }
                batch.finish()?.column(0).clone()
            }
        });
        witnesses.extend(spelling.usages.into_iter().map(|(usage, place)| {
            let row = &block.rows[place];
            let (line, text) = (row.line, block.cell(row, field).text.to_owned());
            Witness { usage, column: position, row: place as u64 + 1, line, text }
        }));
    }
    let mut facts = batch_of(arrays, sound.len())?;
    if !misfits.is_empty() {
        let places: Vec<_> = sound.iter().map(|&(place, _)| place).collect();
        for (place, misfit) in misfits {
            block.rows[place].fault.get_or_insert_with(|| misfit.into());
        }
        let kept = places.into_iter().map(|place| Some(block.rows[place].fault.is_none()));
        facts = filter_record_batch(&facts, &kept.collect::<BooleanArray>())?;
    }
    witnesses.sort_by_key(|witness| witness.row);
    Ok(Typed { facts, rows: block.rows.len() as u64, faults: block.take_faults(), witnesses })
}

/// Everything stays as it is written, marks for missing values included.
fn text<'a>(grid: &Grid<'_>, block: &Block, row: &Row, cell: Cell<'a>) -> Value<'a> {
    match cell.kind {
        Kind::Null => Value::Null,
        _ if !cell.text.is_empty() => Value::Text(cell.text),
        Kind::Literal => Value::Text(""),
        Kind::Quoted if !grid.quotes_numbers(block, row) => Value::Text(""),
        _ => Value::Null,
    }
}

fn push(
    batch: &mut BatchBuilder<'_>,
    ty: Type,
    cell: Cell<'_>,
    spelling: &mut ColumnSpelling<'_>,
) -> Result<()> {
    if cell.is_missing() {
        return batch.push(0, Value::Null);
    }
    if cell.is_local() {
        spelling.allows_dress = cell.kind != Kind::Literal;
        return values::push(batch, 0, ty, cell.text, spelling);
    }
    push_exact(batch, ty, cell)
}

fn push_exact(batch: &mut BatchBuilder<'_>, ty: Type, cell: Cell<'_>) -> Result<()> {
    if cell.kind != Kind::Float || ty == Type::Double {
        return values::push(batch, 0, ty, cell.text, &mut Standard);
    }
    let shown = numbers::as_shown(cell.text).ok_or_else(|| {
        let cause = "has more digits than a spreadsheet keeps in a number; store it as text there";
        Error::invalid(format!("{} {cause}", quoted(cell.text)))
    })?;
    values::push(batch, 0, ty, &shown, &mut Standard)
}
