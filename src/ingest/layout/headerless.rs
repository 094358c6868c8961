//! Lays out a file that may have no header, by the option `columns`.
//!
//! A first row is left out only if it names nothing but columns, and is loaded only if a type or
//! the option `skip` vouches that it is a fact. What lies between is refused.

use super::header::{Header, Search};
use super::names::Use;
use super::{Head, Layout, Names, Source};
use crate::error::{Error, Result, quoted};
use crate::ingest::Input;
use crate::ingest::formats::csv::{self, Dialect};
use crate::ingest::formats::xlsx::which_sheet;
use crate::schema::Type;

const TABLE_ORDER: &str = "*";
const SAY_WHICH: &str = "to read fields by position, set the option `skip` to 1 for a header or 0 for none (IGNORE n LINES in LOAD DATA)";

pub fn layout(names: &Names<'_>, input: &Input, columns: &str, search: &Search) -> Result<Layout> {
    let template = names.template;
    let list = match columns {
        TABLE_ORDER => template.columns.iter().map(|column| column.name.clone()).collect(),
        _ => listed_names(columns)?,
    };
    let listed = Layout::new(names, &list, Source::Csv(Dialect::STANDARD), "the column list")?;
    match search.best.as_ref().filter(|_| input.options.skip != Some(0)) {
        Some(header) if header.names_only_columns() => {
            if columns != TABLE_ORDER {
                check_agreement(names, header, &listed)?;
            }
            let layout = header.layout(names)?;
            if columns != TABLE_ORDER && layout.fields != listed.fields {
                return Err(Error::invalid("the column list has names that the header lacks"));
            }
            return Ok(layout);
        }
        Some(header) if header.is_likely() && header.values() > listed.width => {
            return header.layout(names);
        }
        Some(header) if header.is_skipped => check_agreement(names, header, &listed)?,
        Some(header) if header.is_likely() => {
            return header.layout(names).map_err(|error| error.advised(SAY_WHICH));
        }
        _ => {}
    }
    let head = fitting(search, listed.width)?;
    let mut layout = Layout { source: head.source.clone(), ..listed };
    // The main pass reports a bad record, with its row.
    let Some(first) = head.rows.first().filter(|row| row.fault.is_none()) else {
        return Ok(layout);
    };
    // A name would fail to load in these, and a space before them is no part of a value.
    let typed: Vec<_> = std::iter::zip(&template.columns, &layout.fields)
        .filter_map(|(column, field)| field.filter(|_| column.ty != Type::Text))
        .collect();
    layout.source = head.source.spaced_if(typed.iter().any(|&field| field > 0) && first.is_spaced);
    if input.options.skip.is_none() && typed.iter().all(|&field| first.is_empty(field)) {
        let doubt =
            "the first row has only text, and names no columns, so it could be a header or a fact";
        return Err(Error::invalid(doubt).advised(SAY_WHICH).settled_by("skip", ["0", "1"]));
    }
    Ok(layout)
}

/// `columns` is itself a row of CSV, so that a name can hold a comma.
pub fn listed_names(columns: &str) -> Result<Vec<String>> {
    let names = csv::first_row(columns, Dialect::STANDARD);
    let names = names.map_err(|error| error.within("the column list"))?;
    if names.is_empty() || names.iter().any(|name| name.trim().is_empty()) {
        return Err(Error::invalid("the column list has an empty name"));
    }
    Ok(names)
}

/// Refuses a header that puts a column elsewhere than the list does.
fn check_agreement(names: &Names<'_>, header: &Header, listed: &Layout) -> Result<()> {
    for (field, used) in names.uses(&header.line.cells).into_iter().enumerate() {
        if matches!(used, Use::Column(position) if listed.fields[position] != Some(field)) {
            return Err(Error::invalid(format!(
                "the header has {} as field {}; give a column list that agrees with it",
                quoted(header.line.cells[field].trim()),
                field + 1
            )));
        }
    }
    Ok(())
}

/// The only sheet with any rows, or the dialect in which the first row has `width` fields. A tab goes
/// first, as it does in MySQL.
fn fitting(search: &Search, width: usize) -> Result<&Head> {
    let fits = |head: &&Head| match (&head.source, head.rows.first()) {
        (Source::Csv(_), Some(row)) => {
            row.fault.is_none() && row.width >= width && row.extent() <= width
        }
        (source, first) => first.is_some() || matches!(source, Source::Csv(_)),
    };
    let fitting: Vec<_> = search.heads.iter().filter(fits).collect();
    let has_tabs = |head: &&&Head| matches!(head.source, Source::Csv(of) if of.separator == b'\t');
    let sheets: Vec<_> = search.heads.iter().filter_map(|head| head.source.sheet()).collect();
    match (fitting.iter().find(has_tabs), &fitting[..], &search.heads[..]) {
        (Some(head), ..) | (_, [head], _) => Ok(head),
        (.., [only]) => Ok(only),
        _ if !sheets.is_empty() => Err(which_sheet("no header names the columns", sheets)),
        _ => Err(search.fault().unwrap_or_else(|| Error::invalid(format!(
            "no header names the columns, and {} separator gives the first row {width} fields; give a column list, or set the option `delimiter` (FIELDS TERMINATED BY in LOAD DATA)",
            if fitting.is_empty() { "no usual" } else { "more than one" }
        )).settled_by("delimiter", [""; 0]))),
    }
}
