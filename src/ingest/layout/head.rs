//! The first rows of a CSV file in each dialect that it might have, or of each sheet of a workbook.

use super::Source;
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::ingest::block::{Emit, Kind, Piece};
use crate::ingest::formats::csv::{self, Dialect};
use crate::ingest::formats::xlsx::Workbook;
use crate::schema::MAX_COLUMNS;

/// Small, since most of a piece would be read for nothing.
const PIECE_BYTES: usize = 1024;
/// More than a table can have, with room for some that are left out.
const MAX_FIELDS: usize = 4 * MAX_COLUMNS;

pub struct Head {
    pub source: Source,
    /// Those in the lines that the option `skip` leaves out.
    pub skipped: Vec<Line>,
    pub rows: Vec<Line>,
}

/// A row that is not blank.
#[derive(Clone)]
pub struct Line {
    pub number: u64,
    /// Its first fields, of `width`.
    pub cells: Vec<String>,
    pub width: usize,
    pub fault: Option<Error>,
    /// Whether a space follows each separator.
    pub is_spaced: bool,
}

pub type Heads<'a> = Box<dyn Iterator<Item = Result<Head>> + 'a>;

impl Head {
    /// Each is read only when it is asked for.
    pub fn of_csv(input: &Input, most: usize) -> Result<Heads<'_>> {
        let skip = input.options.skip.unwrap_or(0).into();
        let head = move |dialect| {
            let skipped = |emit: Emit<'_, '_>| match skip {
                0 => Ok(()),
                _ => csv::skipped_pieces(input, dialect, skip, PIECE_BYTES, emit),
            };
            let read =
                |dialect| lines(most, |emit| csv::pieces(input, dialect, skip, PIECE_BYTES, emit));
            let mut rows = read(dialect)?;
            // Where spaces follow the separators, a quote may follow them.
            let has_quote = |line: &Line| {
                line.cells.iter().any(|cell| cell.as_bytes().get(1) == Some(&dialect.quote))
            };
            if rows.iter().any(|line| line.is_spaced && has_quote(line)) {
                for spaced in read(Dialect { spaced: true, ..dialect })? {
                    let same =
                        rows.iter_mut().find(|line| line.is_spaced && line.number == spaced.number);
                    same.into_iter()
                        .for_each(|line| *line = Line { is_spaced: true, ..spaced.clone() });
                }
            }
            Ok(Self { source: Source::Csv(dialect), skipped: lines(most, skipped)?, rows })
        };
        Ok(Box::new(Dialect::allowed_by(&input.options)?.into_iter().map(head)))
    }

    pub fn of_sheets(input: &Input, rows: usize) -> Result<Heads<'_>> {
        let (mut workbook, skip) = (Workbook::open(input)?, input.options.skip.unwrap_or(0).into());
        let names = workbook.sheets(input.options.sheet.as_deref())?;
        let head = move |name: String| {
            let mut below = |skip, rows| {
                lines(rows, |emit| workbook.pieces(input, &name, skip, &[], PIECE_BYTES, emit))
            };
            let mut skipped = if skip == 0 { Vec::new() } else { below(0, rows)? };
            skipped.retain(|line| line.number <= skip);
            Ok(Self { skipped, rows: below(skip, rows)?, source: Source::Sheet(name) })
        };
        Ok(Box::new(names.into_iter().map(head)))
    }
}

fn lines<'a>(most: usize, produce: impl FnOnce(Emit<'a, '_>) -> Result<()>) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    produce(&mut |piece: Piece<'a>| {
        let block = piece();
        lines.extend(block.rows.iter().take(most - lines.len()).map(|row| {
            Line {
                number: row.line,
                cells: block.cells(row).take(MAX_FIELDS).map(|cell| cell.text.to_owned()).collect(),
                width: row.width as usize,
                fault: row
                    .fault
                    .clone()
                    .map(|fault| fault.within(format_args!("line {}", row.line))),
                is_spaced: row.width > 1
                    && (block.cells(row).skip(1))
                        .all(|cell| cell.kind == Kind::Typed && cell.text.starts_with(' ')),
            }
        }));
        Ok(lines.len() < most)
    })?;
    Ok(lines)
}

impl Line {
    pub fn is_empty(&self, field: usize) -> bool {
        self.cells.get(field).is_none_or(|cell| cell.trim().is_empty())
    }

    pub fn values(&self) -> usize {
        (0..self.cells.len()).filter(|&field| !self.is_empty(field)).count()
    }

    /// The number of fields up to its last value.
    pub fn extent(&self) -> usize {
        (0..self.cells.len()).rfind(|&field| !self.is_empty(field)).map_or(0, |last| last + 1)
    }

    /// As a header. A sheet's row ends at its last value, where the rows below it need not.
    pub fn names(&self, source: &Source) -> Vec<String> {
        let mut names = self.cells.clone();
        if matches!(source, Source::Sheet(_)) {
            names.resize(names.len().max(MAX_COLUMNS), String::new());
        }
        names
    }
}
