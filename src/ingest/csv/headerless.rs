//! Lays out a file that may have no header, by the option `columns`.
//!
//! A first row is left out only if it names nothing but columns, and is loaded only if a type or
//! the option `skip` vouches that it is a fact. What lies between is refused.

use super::dialect::Dialect;
use super::header::Header;
use super::layout::Layout;
use super::records::Records;
use crate::error::{Error, Result, quoted};
use crate::ingest::Input;
use crate::schema::{Template, Type};

const TABLE_ORDER: &str = "*";
const SAY_WHICH: &str = "to read fields by position, say IGNORE 1 LINES (the option `skip`) for a header, or IGNORE 0 LINES for none";

pub fn layout(
    template: &Template,
    input: &Input,
    columns: &str,
    dialects: &[Dialect],
    header: Option<Header>,
) -> Result<Layout> {
    let names = names(template, columns)?;
    let listed = Layout::new(template, &names, dialects[0], "the column list")?;
    match header.filter(|_| input.options.skip != Some(0)) {
        Some(header) if header.names_only_columns() => {
            if columns != TABLE_ORDER {
                check_agreement(template, &header, &listed)?;
            }
            let layout = header.layout(template)?;
            if columns != TABLE_ORDER && layout.fields != listed.fields {
                return Err(Error::invalid("the column list has names that the header lacks"));
            }
            return Ok(layout);
        }
        Some(header) if header.is_likely() && header.values() > listed.width => {
            return header.layout(template);
        }
        Some(header) if header.is_skipped => check_agreement(template, &header, &listed)?,
        Some(header) if header.is_likely() => {
            return header.layout(template).map_err(|error| advise(error, SAY_WHICH));
        }
        _ => {}
    }
    let mut layout = Layout { dialect: dialect(input, dialects, listed.width)?, ..listed };
    let mut records = layout.rows(input)?;
    // The main pass reports a bad record, with its row.
    let Some(first) = records.next().ok().flatten().filter(|row| row.len() >= layout.width) else {
        return Ok(layout);
    };
    // A name would fail to load in these, and a space before them is no part of a value.
    let typed: Vec<_> = std::iter::zip(&template.columns, &layout.fields)
        .filter_map(|(column, field)| field.filter(|_| column.ty != Type::Text))
        .collect();
    layout.dialect.spaced = typed.iter().any(|&field| field > 0) && first.is_spaced();
    if input.options.skip.is_none() && typed.iter().all(|&field| first.is_empty(field)) {
        let doubt =
            "the first row has only text, and names no columns, so it could be a header or a fact";
        return Err(advise(Error::invalid(doubt), SAY_WHICH));
    }
    Ok(layout)
}

/// A first row that does not fit is often a header with other names.
pub fn explain(error: Error) -> Error {
    if error.row != Some(1) {
        return error;
    }
    advise(error, "if that row is a header, skip it with IGNORE n LINES (the option `skip`)")
}

fn advise(error: Error, advice: &str) -> Error {
    Error { message: format!("{}; {advice}", error.message), ..error }
}

/// `columns` is itself a row of CSV, so that a name can hold a comma.
fn names(template: &Template, columns: &str) -> Result<Vec<String>> {
    if columns == TABLE_ORDER {
        return Ok(template.columns.iter().map(|column| column.name.clone()).collect());
    }
    let mut records = Records::new(columns.as_bytes(), Dialect::STANDARD);
    let row = records.next().map_err(|error| error.within("the column list"))?;
    let names: Vec<_> =
        row.iter().flat_map(|row| row.fields()).map(|name| name.trim().to_owned()).collect();
    if names.is_empty() || names.iter().any(String::is_empty) {
        return Err(Error::invalid("the column list has an empty name"));
    }
    Ok(names)
}

/// Refuses a header that puts a column elsewhere than the list does.
fn check_agreement(template: &Template, header: &Header, listed: &Layout) -> Result<()> {
    for (field, name) in header.names.iter().enumerate() {
        if template.position(name).is_ok_and(|position| listed.fields[position] != Some(field)) {
            return Err(Error::invalid(format!(
                "the header has {} as field {}; give a column list that agrees with it",
                quoted(name),
                field + 1
            )));
        }
    }
    Ok(())
}

/// The one in which the first row has `width` fields. A tab goes first, as it does in MySQL.
fn dialect(input: &Input, dialects: &[Dialect], width: usize) -> Result<Dialect> {
    if let [only] = dialects {
        return Ok(*only);
    }
    let (mut fitting, mut faults) = (Vec::new(), Vec::new());
    for &dialect in dialects {
        let mut records = Records::below(input.options.skip.unwrap_or(0), input.open()?, dialect)?;
        match records.next() {
            Ok(Some(row))
                if row.len() < width || (width..row.len()).any(|at| !row.is_empty(at)) => {}
            Ok(_) => fitting.push(dialect),
            Err(fault) => faults.push(fault),
        }
    }
    match (fitting.iter().find(|dialect| dialect.separator == b'\t'), &fitting[..]) {
        (Some(dialect), _) | (None, [dialect]) => Ok(*dialect),
        _ if faults.len() == dialects.len() => Err(faults.swap_remove(0)),
        _ => Err(Error::invalid(format!(
            "no header names the columns, and {} separator gives the first row {width} fields; give FIELDS TERMINATED BY (the option `delimiter`) or a column list",
            if fitting.is_empty() { "no usual" } else { "more than one" }
        ))),
    }
}
