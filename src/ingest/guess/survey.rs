//! One pass over a file whose columns are all taken as text.

use super::keys::{Keys, may_be_key};
use super::profile::Profile;
use crate::error::{Error, Result};
use crate::ingest::block::Block;
use crate::ingest::formats::parquet::Wanted;
use crate::ingest::grid::Grid;
use crate::ingest::layout::Source;
use crate::ingest::totals::{self, Ending};

pub struct Findings {
    pub profile: Profile,
    pub keys: Keys,
}

/// Of a block, or of all the blocks so far.
pub struct Survey {
    pub columns: Vec<Findings>,
    pub rows: u64,
    /// Whether some rows are facts or blank, depending on the types.
    pub is_open: bool,
    /// Where the totals are that were left out.
    pub totals_line: Option<u64>,
    first_line: Option<u64>,
    /// That of a row near the end that may be totals.
    doubted_line: Option<u64>,
}

impl Survey {
    pub fn of(mut grid: Grid<'_>) -> Result<Self> {
        // Parquet states its types, so only keys are looked for.
        if let Source::Parquet(fields) = &mut grid.layout.source {
            for (position, field) in fields.iter_mut().filter(|field| field.is_some()).enumerate() {
                let key = field.take().filter(|field| may_be_key(position, &field.column.name));
                *field = key.map(|key| Wanted { as_cells: true, ..key });
            }
        }
        let grid = &grid;
        let (ending, mut whole) = (Ending::new(grid)?, Self::of_block(grid, &Block::default()));
        let work = |mut block| {
            let doubted_line = ending.review(&mut block);
            (Self { doubted_line, ..Self::of_block(grid, &block) }, block.take_faults())
        };
        grid.map(work, |(part, faults)| {
            if let Some((place, line, fault)) = faults.into_iter().next() {
                let may_be_totals = part.doubted_line.is_some_and(|from| line >= from);
                let fault = if may_be_totals { totals::advise(fault) } else { fault };
                return Err(fault.in_row(whole.rows + place, line));
            }
            whole.extend(part);
            Ok(true)
        })?;
        if grid.is_spreadsheet() && grid.input.options.skip.is_none() {
            whole.check_first_row()?;
        }
        if whole.doubted_line.is_some()
            && let Some(fault) = ending.confirm()?
        {
            return Err(fault);
        }
        Ok(Self { totals_line: ending.left_out.map(|found| found.line), ..whole })
    }

    fn of_block(grid: &Grid<'_>, block: &Block) -> Self {
        let mut rows: Vec<_> = block.sound_rows().collect();
        rows.retain(|(_, row)| !grid.is_spreadsheet() || !block.is_blank(row));
        let columns = grid.columns().iter().enumerate().map(|(position, column)| {
            let (field, mut profile) = (grid.field(position), Profile::default());
            let mut keys = Keys::new(may_be_key(position, &column.name));
            for (place, cell) in block.column(&rows, field) {
                profile.see(cell, place as u64 + 1);
                keys.see(cell);
            }
            // Most columns that are no key show it within a block, and need no more memory.
            keys.is_unique();
            Findings { profile, keys }
        });
        Self {
            columns: columns.collect(),
            rows: block.rows.len() as u64,
            is_open: rows.len() < block.rows.len(),
            first_line: block.rows.first().map(|row| row.line),
            totals_line: None,
            doubted_line: None,
        }
    }

    fn extend(&mut self, later: Self) {
        for (so_far, more) in self.columns.iter_mut().zip(later.columns) {
            so_far.profile.extend(more.profile, self.rows);
            so_far.keys.extend(more.keys);
        }
        if later.rows > 0 {
            self.doubted_line = later.doubted_line;
        }
        self.first_line = self.first_line.or(later.first_line);
        self.rows += later.rows;
        self.is_open |= later.is_open;
    }

    /// A row of units below the header would make text of every column that has one.
    fn check_first_row(&self) -> Result<()> {
        let starts = self.columns.iter().filter_map(|each| each.profile.starts_oddly());
        let Some(line) = self.first_line.filter(|_| starts.min() == Some(true)) else {
            return Ok(());
        };
        let (units, fact) = (line.to_string(), 0.to_string());
        let doubt = Error::invalid(format!(
            "it alone has text where the rows below have numbers or dates; set the option `skip` to {units} if it holds units or more names, or to {fact} if it is a fact"
        ));
        Err(doubt.settled_by("skip", [units, fact]).in_row(1, line))
    }
}
