//! Where a CSV file's facts start, and which field holds each column.

use std::io::BufRead;

use super::dialect::Dialect;
use super::header::Search;
use super::headerless;
use super::records::Records;
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::schema::Template;

pub struct Layout {
    pub dialect: Dialect,
    /// The field of each of the table's columns, if the file has it.
    pub fields: Vec<Option<usize>>,
    /// The number of fields up to the last named one.
    pub width: usize,
    pub unnamed: Vec<usize>,
    pub has_header: bool,
    /// The titles and header between the skipped lines and the facts.
    pub leading_rows: usize,
}

impl Layout {
    pub fn find(template: &Template, input: &Input) -> Result<Self> {
        let dialects = Dialect::allowed_by(&input.options)?;
        let Search { best, fault } = Search::run(template, input, &dialects)?;
        if let Some(columns) = &input.options.columns {
            return headerless::layout(template, input, columns, &dialects, best);
        }
        let no_header = || {
            let names: Vec<_> = template.columns.iter().map(|each| each.name.as_str()).collect();
            Error::invalid(format!(
                "no header row names any of the columns: {}; set the option `delimiter` if it is unusual, or `columns` if there is no header",
                names.join(", ")
            ))
        };
        best.ok_or_else(|| fault.unwrap_or_else(no_header))?.layout(template)
    }

    /// Fields with these names, from the first row on. `origin` is where the names are from.
    pub fn new(
        template: &Template,
        names: &[String],
        dialect: Dialect,
        origin: &str,
    ) -> Result<Self> {
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let mut fields = vec![None; template.columns.len()];
        let mut unnamed = Vec::new();
        for (field, name) in names[..width].iter().enumerate() {
            if name.is_empty() {
                unnamed.push(field);
            } else if fields[template.position(name)?].replace(field).is_some() {
                return Err(Error::invalid(format!("it is in {origin} twice")).in_column(name));
            }
        }
        Ok(Self { dialect, fields, width, unnamed, has_header: false, leading_rows: 0 })
    }

    /// The records that hold facts.
    pub fn rows<'a>(&self, input: &'a Input) -> Result<Records<impl BufRead + Send + use<'a>>> {
        let skip = input.options.skip.unwrap_or(0);
        let mut records = Records::below(skip, input.open()?, self.dialect)?;
        for _ in 0..self.leading_rows {
            records.next()?;
        }
        Ok(records)
    }
}
