//! CSV as people save it. The table's column names are what identify the header and the separator.

mod block;
mod dialect;
mod header;
mod headerless;
mod layout;
mod parser;
mod quotes;
mod records;
mod spelling;

use self::block::Record;
use self::layout::Layout;
use self::spelling::FileSpelling;
use super::{Input, Sink, values};
use crate::error::{Error, Result};
use crate::schema::{Template, Type, Value};

/// What R, spreadsheets and databases write for a missing value. In a text column they are text.
const MISSING: [&str; 6] = ["", "NA", "N/A", "#N/A", "NULL", "\\N"];

pub fn read(template: &Template, input: &Input, sink: &mut Sink<'_>) -> Result<()> {
    let layout = Layout::find(template, input)?;
    let mut spelling = FileSpelling::new(template, input, &layout);
    let null = input.options.null.as_deref();
    let read = layout.rows(input)?.try_for_each(|record| {
        let record = record.map_err(|error| sink.locate(error, None))?;
        if is_quoted_blank_row(template, &layout, &record) {
            return Ok(());
        }
        let line = Some(record.line);
        check_shape(&layout, &record).map_err(|error| sink.locate(error, line))?;
        sink.add_row(line, |batch, position, column| {
            let Some(field) = layout.fields[position] else {
                return batch.push(position, Value::Null);
            };
            let text = record.field(field);
            let missing = match column.ty {
                Type::Text => text.is_empty() && !record.is_quoted_blank(field),
                _ => is_missing(text),
            };
            if missing || null == Some(text) {
                return batch.push(position, Value::Null);
            }
            spelling.column = position;
            values::push(batch, position, column.ty, text, &mut spelling)
        })
    });
    read.map_err(|error| if layout.has_header { error } else { headerless::explain(error) })
}

#[inline]
fn is_missing(text: &str) -> bool {
    !text.as_bytes().first().is_some_and(u8::is_ascii_digit)
        && MISSING.iter().any(|missing| text.trim().eq_ignore_ascii_case(missing))
}

/// A row of `""` is a fact of empty texts, unless the file quotes what is not text, or has no such width.
fn is_quoted_blank_row(template: &Template, layout: &Layout, record: &Record<'_>) -> bool {
    let quotes_everything = || {
        let mut columns = std::iter::zip(&template.columns, &layout.fields);
        columns.any(|(column, field)| {
            column.ty != Type::Text && field.is_some_and(|at| record.is_quoted_blank(at))
        })
    };
    record.is_blank() && (record.len() < layout.width || quotes_everything())
}

/// Fields outside the named columns are allowed only while they are empty.
fn check_shape(layout: &Layout, record: &Record<'_>) -> Result<()> {
    if let Some(field) =
        layout.unnamed.iter().find(|&&at| at < record.len() && !record.is_empty(at))
    {
        let advice = "name that column, or leave it out if it is a row index";
        return Err(Error::invalid(format!(
            "field {} has a value but no name in the header; {advice}",
            field + 1
        )));
    }
    if record.len() < layout.width || (layout.width..record.len()).any(|at| !record.is_empty(at)) {
        let named = layout.width - layout.unnamed.len();
        let fields = record.len();
        let expected = if layout.has_header { "the header names" } else { "should have" };
        return Err(Error::invalid(format!("it has {fields} fields, and {expected} {named}")));
    }
    Ok(())
}
