//! Guesses a template from every row of a file.
//!
//! The names make a table of text columns, which the file is read into as any other would be. So the
//! load that the guess is for finds its header by those names, and has the same rows.

mod header;
mod keys;
mod profile;
mod survey;

use std::path::Path;

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use self::header::SAMPLE_ROWS;
use self::keys::is_own_key;
use self::survey::Survey;
use super::formats::parquet::Parquet;
use super::grid::Grid;
use super::layout::{Head, Renames};
use super::reader::read_while;
use super::spelling::{Convention, Conventions, Witness};
use super::{DateOrder, DecimalMark, Format, Input, Preview};
use crate::error::{Error, Result, quoted};
use crate::schema::{Column, Document, Template, Type};

/// A template that a file loads into.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Guess {
    /// Its types hold every value of the file, with room for more.
    #[serde(serialize_with = "as_document")]
    #[schema(value_type = Document)]
    pub template: Template,
    /// How many facts the file has.
    pub rows: u64,
    /// The choices that a person should look over, as sentences.
    pub notes: Vec<String>,
    /// The columns that could be the primary key, among the first and those named like one.
    pub unique: Vec<String>,
    /// The first facts.
    pub preview: Preview,
}

fn as_document<S: Serializer>(template: &Template, serializer: S) -> Result<S::Ok, S::Error> {
    template.to_json().serialize(serializer)
}

/// Guesses a template, named after `file_name`. A file that a load would refuse as ambiguous is
/// refused here in the same way.
pub fn guess(file_name: &Path, input: &Input) -> Result<Guess> {
    let format = Format::of(input)?;
    // The first rows of JSON nearly always have all its keys, which spares a pass.
    match attempt(file_name, input, format, false) {
        Err(error)
            if error.option == Some("rename")
                && matches!(format, Format::Json | Format::Ndjson) =>
        {
            attempt(file_name, input, format, true)
        }
        outcome => outcome,
    }
}

fn attempt(file_name: &Path, input: &Input, format: Format, finds_all_keys: bool) -> Result<Guess> {
    let (mut notes, mut parquet) = (Vec::new(), None);
    let header = match format {
        Format::Json | Format::Ndjson => header::of_json(input, format, finds_all_keys)?,
        Format::Parquet => parquet.insert(Parquet::open(input)?).names(),
        Format::Xlsx => header::of_table(input, Head::of_sheets(input, SAMPLE_ROWS)?, &mut notes)?,
        _ => header::of_table(input, Head::of_csv(input, SAMPLE_ROWS)?, &mut notes)?,
    };
    let renames = Renames::of(&input.options)?;
    let names = match format {
        // A key has no place in a row.
        Format::Json | Format::Ndjson => {
            header.chunks(1).flat_map(|key| renames.apply(key)).collect()
        }
        _ => renames.apply(&header),
    };
    let kept = names.iter().enumerate().filter_map(|(at, name)| Some((at, name.as_ref()?)));
    let (fields, columns): (Vec<_>, Vec<_>) =
        kept.map(|(field, name)| (field, Column::new(name, Type::Text))).unzip();
    if columns.is_empty() {
        return Err(Error::invalid("the file has no columns"));
    }
    let texts = Template::of_columns(table_name(file_name), columns).checked()?;

    // A table of texts cannot tell whether a file has a header. The last pass, with the types, can.
    let mut options = input.options.clone();
    if options.columns.is_some() && Grid::open(&texts, input).is_err() {
        options.skip.get_or_insert(0);
    }
    let Survey { columns: mut findings, rows, mut is_open, totals_line, .. } =
        Survey::of(Grid::open(&texts, &input.clone().with_options(options))?)?;
    notes.extend(totals_line.map(|line| format!("The totals on line {line} are left out.")));

    let mut template = texts.clone();
    let declared = |at: usize| parquet.as_ref().map(|file| (file.type_of(fields[at]), None));
    let type_of = |at: usize, mark| {
        declared(at)
            .unwrap_or_else(|| findings[at].profile.ty(mark, input.options.decimal.is_some()))
    };
    for (at, column) in template.columns.iter_mut().enumerate() {
        column.ty = type_of(at, DecimalMark::Point).0;
    }
    let doubts =
        findings.iter().filter_map(|each| each.profile.doubt()).filter(|_| parquet.is_none());
    // If nothing settles it, the pass below says so, and where.
    let mark = match (input.options.decimal, doubts.max()) {
        (None, Some(has_comma)) => {
            Conventions::new(&Grid::open(&template, input)?).decimal_mark(has_comma).ok()
        }
        (set, _) => set,
    };
    let mut columns = Vec::new();
    for (at, column) in template.columns.iter().enumerate() {
        // An empty margin of a sheet is no column.
        if parquet.is_some()
            || !header[fields[at]].trim().is_empty()
            || !findings[at].profile.is_empty()
        {
            let (ty, note) = type_of(at, mark.unwrap_or(DecimalMark::Point));
            notes.extend(note.map(|note| format!("The column {} {note}.", quoted(&column.name))));
            is_open |= parquet.is_some() || ty != Type::Text && findings[at].profile.is_open;
            columns.push((at, Column { ty, ..column.clone() }));
        }
    }

    let mut unique = Vec::new();
    for (at, column) in &mut columns {
        if rows > 0 && findings[*at].keys.is_unique() {
            column.primary_key = unique.iter().all(|name: &String| !is_own_key(name, &texts.name))
                && is_own_key(&column.name, &texts.name);
            column.not_null = column.primary_key;
            unique.push(column.name.clone());
        }
    }
    template.columns = columns.into_iter().map(|(_, column)| column).collect();

    let mut preview = Preview::new(&template.columns);
    let reads_all = is_open || input.options.decimal.is_some();
    let take = |facts| Ok(preview.add(&facts) || reads_all);
    let grid = Grid::open(&template, input)?;
    let (read, witnesses) = read_while(&grid, take, &mut |fault, _| Err(fault))?;
    notes.extend(
        witnesses.iter().filter_map(|witness| convention_note(&template, witness, &witnesses)),
    );
    Ok(Guess {
        rows: if reads_all { read } else { rows },
        notes,
        unique,
        preview,
        template: template.checked()?,
    })
}

/// Once for each convention of a column that is not the standard one.
fn convention_note(template: &Template, witness: &Witness, all: &[Witness]) -> Option<String> {
    let is_like = |other: &&Witness| {
        other.column == witness.column && other.usage.convention == witness.usage.convention
    };
    let first = all.iter().find(is_like).filter(|first| first.usage == witness.usage)?;
    let reading = match first.usage.convention {
        Convention::Mark(DecimalMark::Point) if !first.text.contains(',') => return None,
        Convention::Mark(DecimalMark::Point) => "commas between thousands".into(),
        Convention::Mark(DecimalMark::Comma) => "a decimal comma".into(),
        Convention::Order(DateOrder::Dmy) => "the day before the month".into(),
        Convention::Order(DateOrder::Mdy) => "the month before the day".into(),
        Convention::Percent(_) => return None,
        Convention::Unit('%') => "100% as 1".into(),
        Convention::Unit(sign) => format!("the sign {sign} left out"),
    };
    let (column, example) = (quoted(&template.columns[first.column].name), quoted(&first.text));
    Some(format!("The column {column} is read with {reading}, as in {example}."))
}

/// A name that needs no quotes in SQL.
fn table_name(file: &Path) -> String {
    let mut stem = Path::new(file.file_name().unwrap_or_default());
    while Format::from_path(stem).is_some() {
        stem = stem.file_stem().unwrap_or_default().as_ref();
    }
    let stem = stem.to_string_lossy().to_lowercase();
    let words = stem.split(|each: char| !each.is_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("_").chars().take(60).collect();
    match name.chars().next() {
        Some(first) if !first.is_numeric() => name,
        Some(_) => format!("facts_{name}"),
        None => "facts".into(),
    }
}
