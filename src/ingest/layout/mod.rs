//! What format a file has, where its facts start, and which field holds each column.
//!
//! In CSV and in a workbook, the table's column names are what identify the header, and with it the
//! separator or the sheet.

mod head;
mod header;
mod headerless;
mod names;

pub use self::head::{Head, Heads, Line};
pub use self::header::MAX_TITLE_ROWS;
use self::header::Search;
pub use self::headerless::listed_names;
use self::names::Use;
pub use self::names::{Names, Renames, on_one_line};
use super::formats::csv::Dialect;
use super::formats::parquet::{Parquet, Wanted};
use super::{Format, Input};
use crate::error::{Error, Result};

#[derive(Clone)]
pub enum Source {
    Csv(Dialect),
    Sheet(String),
    Json,
    Ndjson,
    /// With what is wanted of each field.
    Parquet(Vec<Option<Wanted>>),
}

pub struct Layout {
    pub source: Source,
    /// The field of each of the table's columns, if the file has it.
    pub fields: Vec<Option<usize>>,
    /// The number of fields up to the last named one.
    pub width: usize,
    /// The number of fields that the header accounts for. Those after them must be empty.
    pub span: usize,
    /// Fields among those that must be empty too.
    pub unnamed: Vec<usize>,
    pub has_header: bool,
    /// The lines above the facts.
    pub skipped: u64,
}

impl Source {
    pub fn sheet(&self) -> Option<String> {
        if let Self::Sheet(name) = self { Some(name.clone()) } else { None }
    }

    fn spaced_if(&self, spaced: bool) -> Self {
        match *self {
            Self::Csv(dialect) => Self::Csv(Dialect { spaced, ..dialect }),
            _ => self.clone(),
        }
    }
}

impl Layout {
    pub fn find(names: &Names<'_>, input: &Input) -> Result<Self> {
        let keyed = |source| {
            let width = names.template.columns.len();
            let fields = (0..width).map(Some).collect();
            Self {
                source,
                fields,
                width,
                span: width,
                unnamed: Vec::new(),
                has_header: true,
                skipped: 0,
            }
        };
        let heads = match Format::of(input)? {
            Format::Json => return Ok(keyed(Source::Json)),
            Format::Ndjson => return Ok(keyed(Source::Ndjson)),
            Format::Parquet => return Self::of_parquet(names, input),
            Format::Xlsx => Head::of_sheets(input, MAX_TITLE_ROWS + 1)?,
            Format::Csv | Format::Any => Head::of_csv(input, MAX_TITLE_ROWS + 1)?,
        };
        let search = Search::run(names, heads)?;
        let mut layout = match (&input.options.columns, &search.best) {
            (Some(columns), _) => headerless::layout(names, input, columns, &search)?,
            (None, Some(header)) => header.layout(names)?,
            (None, None) => return Err(search.fault().unwrap_or_else(|| no_header(names))),
        };
        layout.skipped = layout.skipped.max(input.options.skip.unwrap_or(0).into());
        Ok(layout)
    }

    fn of_parquet(names: &Names<'_>, input: &Input) -> Result<Self> {
        let header = Parquet::open(input)?.names();
        let layout = Self::new(names, &header, Source::Json, "the file")?;
        if !layout.unnamed.is_empty() {
            return Err(names.unknown(""));
        }
        let mut wanted = vec![None; header.len()];
        for (column, field) in names.template.columns.iter().zip(&layout.fields) {
            let as_cells = input.options.null.is_some();
            field.inspect(|&field| {
                wanted[field] = Some(Wanted { column: column.clone(), as_cells })
            });
        }
        let source = Source::Parquet(wanted);
        Ok(Self { source, has_header: true, ..layout })
    }

    /// Fields with these names, from the first row on. `origin` is where the names are from.
    fn new(names: &Names<'_>, header: &[String], source: Source, origin: &str) -> Result<Self> {
        let (mut fields, mut unnamed) = (vec![None; names.template.columns.len()], Vec::new());
        let mut width = 0;
        for (field, (name, used)) in header.iter().zip(names.uses(header)).enumerate() {
            match used {
                Use::Unknown if name.trim().is_empty() => {
                    unnamed.push(field);
                    continue;
                }
                Use::Unknown => return Err(names.unknown(name)),
                Use::Column(at) if fields[at].replace(field).is_some() => {
                    let twice = Error::invalid(format!("it is in {origin} twice"));
                    return Err(twice.in_column(name.trim()));
                }
                _ => {}
            }
            // A row may stop short of the empty names at a header's end.
            if !name.trim().is_empty() {
                width = field + 1;
            }
        }
        Ok(Self {
            source,
            fields,
            width,
            span: header.len(),
            unnamed,
            has_header: false,
            skipped: 0,
        })
    }
}

fn no_header(names: &Names<'_>) -> Error {
    let columns: Vec<_> = names.template.columns.iter().map(|each| each.name.as_str()).collect();
    Error::invalid(format!(
        "no header row names any of the columns: {}; set the option `delimiter` if it is unusual, or `columns` if there is no header",
        columns.join(", ")
    ))
}
