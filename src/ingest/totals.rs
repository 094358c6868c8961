//! A row of totals below the facts, which as one more fact would double every sum.

use super::block::{Block, Row};
use super::grid::Grid;
use super::{DecimalMark, Totals, numbers};
use crate::error::{Error, Result};

const LABELS: [&str; 14] = [
    "total",
    "totals",
    "grand",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "totaux",
    "итого",
    "σύνολο",
    "合计",
    "合計",
    "합계",
];

/// Follows a pass over a file, to see whether it ends in a row that is labelled as a total.
pub struct Ending<'a> {
    grid: &'a Grid<'a>,
    /// The block whose last row the option `totals` leaves out.
    left_out: Option<usize>,
}

impl<'a> Ending<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Result<Self> {
        let (mut left_out, mut number) = (None, 0);
        if grid.is_spreadsheet() && grid.input.options.totals == Some(Totals::Skip) {
            grid.visit(|block| {
                if let Some(last) = block.rows.last() {
                    left_out = is_labelled(block, last).then_some(number);
                }
                number += 1;
                true
            })?;
        }
        Ok(Self { grid, left_out })
    }

    /// Takes the totals out of the block, if that is asked for. Otherwise returns its last row's line,
    /// if that row is in doubt.
    pub fn review(&self, number: usize, block: &mut Block) -> Option<u64> {
        if self.left_out == Some(number) {
            block.rows.pop();
        }
        let is_open = self.grid.is_spreadsheet() && self.grid.input.options.totals.is_none();
        block.rows.last().filter(|last| is_open && is_labelled(block, last)).map(|last| last.line)
    }

    /// The fault of the file's last row, if that is in doubt and has a sum of the rows above it.
    pub fn confirm(&self, rows: u64, doubted_line: Option<u64>) -> Result<Option<Error>> {
        let Some(line) = doubted_line.filter(|_| rows > 2) else { return Ok(None) };
        let marks = [DecimalMark::Point, DecimalMark::Comma];
        let (mut sums, mut last) = (Vec::<f64>::new(), Vec::new());
        self.grid.visit(|block| {
            for row in &block.rows {
                sums.resize(sums.len().max(last.len()), 0.0);
                sums.iter_mut().zip(&last).for_each(|(sum, value)| *sum += value);
                let values = block.cells(row).flat_map(|cell| {
                    let bare = numbers::undress(cell.text.trim()).0;
                    let mark = |mark| if cell.is_local() { mark } else { DecimalMark::Point };
                    marks.map(|each| mark(each).plain(&bare).and_then(|plain| plain.parse().ok()))
                });
                last = values.map(Option::unwrap_or_default).collect();
            }
            true
        })?;
        // A format may have rounded each of them.
        let is_near = |(sum, total): (&f64, &f64)| (sum - total).abs() < total.abs() / 200.0;
        let doubt = || {
            Error::invalid("it looks like a row of totals; set the option `totals` to skip or keep")
                .settled_by("totals", ["skip", "keep"])
                .in_row(rows, line)
        };
        Ok(sums.iter().zip(&last).any(is_near).then(doubt))
    }
}

/// For a labelled row that is no fact in any case.
pub fn advise(fault: Error) -> Error {
    let advice = "if it is a last row of totals, set the option `totals` to skip";
    fault.advised(advice).settled_by("totals", ["skip"])
}

/// Whether its first value starts with a word for a total.
fn is_labelled(block: &Block, row: &Row) -> bool {
    let first = block.cells(row).find(|cell| !cell.is_blank()).map_or("", |cell| cell.text.trim());
    let word = first.split(|each: char| !each.is_alphabetic()).next().unwrap_or_default();
    word.len() <= 12 && LABELS.contains(&word.to_lowercase().as_str())
}
