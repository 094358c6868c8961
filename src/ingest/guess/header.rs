//! Finds the names of a file's columns when there is no table to recognise them by.

use std::collections::HashSet;

use super::profile::is_value;
use crate::error::{Error, Result, quoted};
use crate::ingest::block::{Cell, Kind};
use crate::ingest::formats::json::{self, Wanted};
use crate::ingest::formats::xlsx::which_sheet;
use crate::ingest::grid::PIECE_BYTES;
use crate::ingest::input::not_utf8;
use crate::ingest::layout::{Head, Heads, Line, MAX_TITLE_ROWS, Source, listed_names, on_one_line};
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
    let (place, options) = (header_row(&head.rows), &input.options);
    let mut header = &head.rows[place];
    // As in a load, a header among the skipped lines counts, unless the values show one below them.
    if !is_vouched_for(&head.rows, place) {
        let is_names = |row: &&Line| row.values() >= header.values() && data_in(row).is_none();
        header = head.skipped.iter().find(is_names).unwrap_or(header);
    }
    if header
        .cells
        .first()
        .is_some_and(|first| first.trim_start().to_lowercase().starts_with("<html"))
    {
        return Err(Error::invalid(
            "it is a web page; open it in a spreadsheet and save it as xlsx",
        ));
    }
    if header.cells.iter().any(|name| name.contains('\0')) {
        return Err(not_utf8());
    }
    if let Some(fault) = header.fault.clone() {
        return Err(fault);
    }
    let line = header.number;
    if let Some(value) = data_in(header).filter(|_| options.skip.is_none()) {
        let (value, above) = (quoted(value), line - 1);
        return Err(Error::invalid(format!(
            "line {line} has {value}, so it looks like a fact and not a header; name the columns with the option `columns`, set `skip` to {above} if it is the header, or set `delimiter` if the file is split wrongly"
        ))
        .settled_by("columns", [""; 0]));
    }
    let is_word =
        |row: &Line| matches!(&row.cells[..], [only] if only.chars().all(char::is_alphanumeric));
    if (place, line, options.skip, &options.delimiter) == (1, 2, None, &None)
        && matches!(head.source, Source::Csv(_))
        && is_word(&head.rows[0])
        && !is_vouched_for(&head.rows, place)
    {
        return Err(Error::invalid(
            "line 1 could be a title, or the header of a single column; set the option `skip` to 1 for a title, or `delimiter` to a character that the file lacks",
        )
        .settled_by("skip", ["1"]));
    }
    if line > 1 && (place > 0 || !head.skipped.is_empty()) {
        notes.push(format!("The header is on line {line}. What stands above it is left out."));
    }
    let mut names = header.names(&head.source);
    names.truncate(head.rows[place..].iter().chain([header]).map(Line::extent).max().unwrap_or(0));
    Ok(names)
}

/// The separator under which the most rows have the same number of fields, more than one.
fn by_separator(heads: &[Head]) -> &Head {
    let score = |head: &&Head| {
        let mut widths: Vec<_> = head.rows.iter().map(|row| row.width).collect();
        widths.retain(|&width| width > 1);
        widths.sort_unstable();
        let commonest = widths.chunk_by(usize::eq).map(|run| (run.len(), run[0])).max();
        // Decimal commas can make more fields than the true separator does, but no header.
        let header = &head.rows[header_row(&head.rows)];
        let has_header = header.width > 1 && data_in(header).is_none();
        commonest.filter(|(rows, _)| 2 * rows >= head.rows.len()).map(|found| (has_header, found))
    };
    heads.iter().rev().max_by_key(score).unwrap_or(&heads[0])
}

/// The one sheet with a table on it. A column of notes is no table, while another sheet has one.
fn by_sheet<'a>(heads: &'a [Head], notes: &mut Vec<String>) -> Result<&'a Head> {
    let has_table = |head: &&Head| {
        let rows = |wanted: fn(&&Line) -> bool| head.rows.iter().filter(wanted).count();
        rows(|row| row.values() > 1) > 1 || rows(|row| data_in(row).is_some()) > 2
    };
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

/// The first row that is as full as any, a row index aside, if the values below show it to be names.
/// Otherwise the top of the table that it is in, since a header may have gaps.
fn header_row(rows: &[Line]) -> usize {
    let mut counts: Vec<_> = rows.iter().map(Line::values).collect();
    counts.sort_unstable();
    let (usual, fullest) = (counts[counts.len() / 2], counts[counts.len() - 1]);
    let has_index = rows.last().is_some_and(|last| !last.is_empty(0));
    let filled = |row: &Line| row.values() + usize::from(has_index && row.is_empty(0));
    let last = (rows.len() - 1).min(MAX_TITLE_ROWS);
    let full = (0..=last).find(|&at| filled(&rows[at]) >= fullest).unwrap_or(last);
    if is_vouched_for(rows, full) {
        return full;
    }
    let line_ends =
        |row: &Line| row.cells.iter().map(|cell| cell.matches('\n').count() as u64).sum::<u64>();
    let is_joined =
        |at: usize| rows[at].number + line_ends(&rows[at + 1]) + 1 >= rows[at + 1].number;
    // A blank line sets names apart from a preamble, but not facts from their header.
    let is_apart = |at: usize| !is_joined(at) && data_in(&rows[at + 1]).is_none();
    (0..full)
        .rev()
        .take_while(|&at| 2 * filled(&rows[at]) > usual && !is_apart(at))
        .last()
        .unwrap_or(full)
}

/// Whether a row has only names, and one of them stands above a number or date.
fn is_vouched_for(rows: &[Line], at: usize) -> bool {
    let is_mark =
        |cell: &String| !cell.trim().is_empty() && Cell::new(Kind::Typed, cell).is_missing();
    data_in(&rows[at]).is_none()
        && !rows[at].cells.iter().any(is_mark)
        && rows[at + 1..].iter().any(|row| data_in(row).is_some())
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
        |block| block,
        |mut block| {
            if let Some((place, line, fault)) = block.take_faults().into_iter().next() {
                return Err(fault.in_row(rows + place, line));
            }
            rows += block.rows.len() as u64;
            for key in block.rows.iter().flat_map(|row| block.cells(row)) {
                if !keys.contains(key.text) && keys.insert(key.text.to_owned()) {
                    let folded_key = fold_case(&on_one_line(key.text));
                    names.extend(folded.insert(folded_key).then(|| key.text.to_owned()));
                }
            }
            Ok((of_all_rows || names.is_empty()) && names.len() <= MAX_COLUMNS)
        },
    )?;
    Ok(names)
}
