//! Finds the names of a file's columns when there is no table to recognise them by.

use std::collections::HashSet;

use super::profile::is_value;
use crate::error::{Error, Result, quoted};
use crate::ingest::formats::json::{self, Wanted};
use crate::ingest::formats::xlsx::which_sheet;
use crate::ingest::grid::PIECE_BYTES;
use crate::ingest::input::not_utf8;
use crate::ingest::layout::{Head, Heads, Line, MAX_TITLE_ROWS, Source, listed_names, tidy};
use crate::ingest::{Format, Input, parallel};
use crate::schema::{MAX_COLUMNS, fold_case};

/// Enough that the rows of the table outnumber any titles.
pub const SAMPLE_ROWS: usize = 5 * MAX_TITLE_ROWS;

/// The header of a CSV file or workbook. What is passed over goes into `notes`.
pub fn of_table(input: &Input, heads: Heads<'_>, notes: &mut Vec<String>) -> Result<Vec<String>> {
    if let Some(list) = input.options.columns.as_deref().filter(|list| *list != "*") {
        return listed_names(list);
    }
    let mut heads = heads.collect::<Result<Vec<_>>>()?;
    heads.retain(|head| !head.rows.is_empty());
    let head = match heads.first().map(|head| &head.source) {
        None => return Err(Error::invalid("the file is empty")),
        Some(Source::Csv(_)) => by_separator(&heads),
        Some(_) => by_sheet(&heads, notes)?,
    };
    let place = header_row(&head.rows);
    let mut header = &head.rows[place];
    if data_in(header).is_some() {
        let is_names = |row: &&Line| row.values() >= header.values() && data_in(row).is_none();
        header = head.skipped.iter().find(is_names).unwrap_or(header);
    }
    if header.cells.iter().any(|name| name.contains('\0')) {
        return Err(not_utf8());
    }
    if let Some(fault) =
        header.fault.clone().filter(|fault| !header.is_spaced || fault.option.is_some())
    {
        return Err(fault);
    }
    if let Some(value) = data_in(header).filter(|_| input.options.skip.is_none()) {
        let (line, value) = (header.number, quoted(value));
        return Err(Error::invalid(format!(
            "line {line} has {value}, so it looks like a fact and not a header; name the columns with the option `columns`, or set `skip` to {} if it is the header",
            line - 1
        ))
        .settled_by("columns", [""; 0]));
    }
    if place > 0 {
        let line = header.number;
        notes.push(format!("The header is on line {line}. What stands above it is left out."));
    }
    Ok(header.names(&head.source))
}

/// The separator under which the most rows have the same number of fields, more than one.
fn by_separator(heads: &[Head]) -> &Head {
    let score = |head: &&Head| {
        let mut widths: Vec<_> = head.rows.iter().map(|row| row.cells.len()).collect();
        widths.retain(|&width| width > 1);
        widths.sort_unstable();
        let commonest = widths.chunk_by(usize::eq).map(|run| (run.len(), run[0])).max();
        // Decimal commas can make more fields than the true separator does, but no header.
        let header = &head.rows[header_row(&head.rows)];
        let has_header = header.cells.len() > 1 && data_in(header).is_none();
        commonest.filter(|(rows, _)| 2 * rows >= head.rows.len()).map(|found| (has_header, found))
    };
    heads.iter().rev().max_by_key(score).unwrap_or(&heads[0])
}

/// The one sheet with a table on it. A column of notes is no table, while another sheet has one.
fn by_sheet<'a>(heads: &'a [Head], notes: &mut Vec<String>) -> Result<&'a Head> {
    let has_table = |head: &&Head| head.rows.iter().filter(|row| row.values() > 1).count() > 1;
    let mut tables: Vec<_> = heads.iter().filter(has_table).collect();
    if tables.is_empty() {
        tables = heads.iter().collect();
    }
    let names: Vec<_> = tables.iter().filter_map(|head| head.source.sheet()).collect();
    if tables.len() > 1 {
        return Err(which_sheet("several sheets have a table", names));
    }
    if heads.len() > 1 {
        notes.push(format!("Only the sheet {} is read.", quoted(&names[0])));
    }
    Ok(tables[0])
}

/// The first row that is as full as any, a row index aside. If values come before that or in it,
/// the header is the first row of names that is more than half full.
fn header_row(rows: &[Line]) -> usize {
    let fullest = rows.iter().map(Line::values).max().unwrap_or(0);
    let has_index = rows.last().is_some_and(|last| !last.is_empty(0));
    let filled = |row: &Line| row.values() + usize::from(has_index && row.is_empty(0));
    let rows = &rows[..rows.len().min(MAX_TITLE_ROWS + 1)];
    let full = rows.iter().position(|row| filled(row) >= fullest).unwrap_or(rows.len() - 1);
    let mut wide = (0..=full).filter(|&at| 2 * filled(&rows[at]) > fullest);
    let names = wide.clone().find(|&at| data_in(&rows[at]).is_none());
    match wide.find(|&at| data_in(&rows[at]).is_some()) {
        None if names.is_some() => full,
        values => names.or(values).unwrap_or(0),
    }
}

/// A number or date in a row, other than a year, which often heads a column.
fn data_in(row: &Line) -> Option<&str> {
    let is_year =
        |text: &str| text.len() == 4 && text.parse().is_ok_and(|year| (1900..2100).contains(&year));
    let cells = || row.cells.iter().map(|cell| cell.trim());
    let has_years = cells().filter(|cell| is_year(cell)).count() > 1;
    cells().find(|cell| is_value(cell) && !(has_years && is_year(cell)))
}

/// The keys of a JSON file, or of its first rows, in the order in which they appear.
pub fn of_json(input: &Input, format: Format, of_all_rows: bool) -> Result<Vec<String>> {
    let (mut names, mut keys, mut folded, mut rows) =
        (Vec::new(), HashSet::new(), HashSet::new(), 0);
    let pieces = if format == Format::Json { json::document_pieces } else { json::line_pieces };
    parallel::in_order(
        |emit| pieces(input, Wanted::Keys, PIECE_BYTES, emit),
        |_, block| block,
        |mut block| {
            if let Some((place, line, fault)) = block.take_faults().into_iter().next() {
                return Err(fault.in_row(rows + place, line));
            }
            rows += block.rows.len() as u64;
            for key in block.rows.iter().flat_map(|row| block.cells(row)) {
                if !keys.contains(key.text) && keys.insert(key.text.to_owned()) {
                    let name = tidy(&[key.text.to_owned()]).remove(0);
                    names.extend(folded.insert(fold_case(&name)).then_some(name));
                }
            }
            Ok((of_all_rows || names.is_empty()) && names.len() <= MAX_COLUMNS)
        },
    )?;
    Ok(names)
}
