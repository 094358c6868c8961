//! A row of totals below the facts, which as one more fact would double every sum.

use super::block::{Block, Cell, Row};
use super::grid::Grid;
use super::{DecimalMark, Totals, numbers};
use crate::error::{Error, Result};

const LABELS: [&str; 22] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "totale",
    "totaal",
    "eindtotaal",
    "totaux",
    "suma",
    "итого",
    "общий итог",
    "σύνολο",
    "合计",
    "总计",
    "合計",
    "総計",
    "합계",
    "총합계",
];
/// The row of totals, and the lines of a footer below it.
const LAST_ROWS: usize = 4;

/// Follows a pass over a file, to see whether it ends in totals.
pub struct Ending<'a> {
    grid: &'a Grid<'a>,
    /// Where the rows start that the option `totals` leaves out.
    pub left_out: Option<Found>,
}

/// A labelled row with nothing but a footer below it.
#[derive(Clone)]
pub struct Found {
    row: u64,
    pub line: u64,
    is_only_label: bool,
    /// Each field's number with either decimal mark, and their sums in the rows above.
    numbers: Vec<Option<f64>>,
    sums: Vec<f64>,
}

impl<'a> Ending<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Result<Self> {
        let mut ending = Self { grid, left_out: None };
        if grid.is_spreadsheet() && grid.input.options.totals == Some(Totals::Skip) {
            let found = ending.find()?;
            if let Some(found) = found.as_ref().filter(|found| found.has_subtotals()) {
                return Err(found.fault());
            }
            ending.left_out = found.filter(|found| found.is_only_label || found.adds_up(1.0));
        }
        Ok(ending)
    }

    /// Takes the totals out of the block, if that is asked for. Otherwise returns the line from which
    /// its rows are in doubt, should the file end here.
    pub fn review(&self, block: &mut Block) -> Option<u64> {
        if let Some(found) = &self.left_out {
            block.rows.retain(|row| row.line < found.line);
        }
        let is_open = self.grid.is_spreadsheet() && self.grid.input.options.totals.is_none();
        let mut last = block.rows.iter().rev().take(if is_open { LAST_ROWS } else { 0 });
        let row = last.find(|row| !is_footer(block, row))?;
        label(block, row).map(|_| row.line)
    }

    /// For a file that ends in doubt: the fault, if that row has a sum of the rows above it.
    pub fn confirm(&self) -> Result<Option<Error>> {
        let is_totals = |found: &Found| found.adds_up(1.0) || found.has_subtotals();
        Ok(self.find()?.filter(is_totals).map(|found| found.fault()))
    }

    fn find(&self) -> Result<Option<Found>> {
        let (mut found, mut sums, mut rows) = (None::<Found>, Vec::<f64>::new(), 0);
        self.grid.visit(|block| {
            for row in &block.rows {
                rows += 1;
                if is_footer(block, row) {
                    found = found.take().filter(|found| rows - found.row < LAST_ROWS as u64);
                    continue;
                }
                let numbers: Vec<_> = block.cells(row).flat_map(readings).collect();
                sums.resize(sums.len().max(numbers.len()), 0.0);
                found = label(block, row).map(|is_only_label| Found {
                    row: rows,
                    line: row.line,
                    is_only_label,
                    numbers: numbers.clone(),
                    sums: sums.clone(),
                });
                sums.iter_mut().zip(numbers).for_each(|(sum, value)| *sum += value.unwrap_or(0.0));
            }
            true
        })?;
        Ok(found)
    }
}

impl Found {
    /// Whether the rows above come to one of its numbers, this many times.
    fn adds_up(&self, times: f64) -> bool {
        // A format may have rounded each of them.
        let is_near = |(total, sum): (&Option<f64>, &f64)| {
            total.is_some_and(|total| (sum - times * total).abs() <= total.abs() / 200.0 + 1e-6)
        };
        self.row > 2 && self.numbers.iter().zip(&self.sums).any(is_near)
    }

    fn has_subtotals(&self) -> bool {
        self.row > 4 && self.adds_up(2.0) && !self.adds_up(1.0)
    }

    fn fault(&self) -> Error {
        let fault = match self.has_subtotals() {
            true => Error::invalid("it looks like a grand total below subtotals; take them all out of the file, or set the option `totals` to keep")
                .settled_by("totals", ["keep"]),
            false => Error::invalid("it looks like a row of totals; set the option `totals` to skip or keep")
                .settled_by("totals", ["skip", "keep"]),
        };
        fault.in_row(self.row, self.line)
    }
}

/// For a labelled row that is no fact in any case, or its footer.
pub fn advise(fault: Error) -> Error {
    let advice = "if the file ends in a row of totals, set the option `totals` to skip";
    fault.advised(advice).settled_by("totals", ["skip"])
}

fn readings(cell: Cell<'_>) -> [Option<f64>; 2] {
    let bare = numbers::undress(cell.text.trim()).0;
    let marks =
        [DecimalMark::Point, if cell.is_local() { DecimalMark::Comma } else { DecimalMark::Point }];
    marks.map(|mark| mark.plain(&bare)?.parse().ok())
}

/// Such as `Source: the ledger`.
fn is_footer(block: &Block, row: &Row) -> bool {
    let mut values = block.cells(row).filter(|cell| !cell.is_blank());
    values.next().is_none_or(|first| readings(first) == [None; 2]) && values.next().is_none()
}

/// If its first text starts with a word for a total: whether that is all of it.
fn label(block: &Block, row: &Row) -> Option<bool> {
    let starts_with_letter = |text: &&str| text.starts_with(char::is_alphabetic);
    let first = block.cells(row).map(|cell| cell.text.trim()).find(starts_with_letter)?;
    let first: String = first.chars().take(40).flat_map(char::to_lowercase).collect();
    let rests = LABELS.iter().filter_map(|label| first.strip_prefix(label));
    let rests = rests.filter(|rest| !rest.starts_with(char::is_alphabetic));
    rests.map(|rest| !rest.contains(char::is_alphanumeric)).max()
}
