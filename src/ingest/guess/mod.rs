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
use self::profile::Profile;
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

/// A field of the file that may become a column.
struct Field {
    name: String,
    /// Whether the name is the file's own.
    is_named: bool,
    /// The type that the file gives it.
    declared: Option<Type>,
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
    let mut notes = Vec::new();
    let fields = fields(input, format, finds_all_keys, &mut notes)?;
    let texts = fields.iter().map(|field| Column::new(&field.name, Type::Text)).collect();
    let mut template = Template::of_columns(table_name(file_name), texts).checked()?;

    // A table of texts cannot tell whether a file has a header. The last pass, with the types, can.
    let mut options = input.options.clone();
    if options.columns.is_some() && Grid::open(&template, input).is_err() {
        options.skip.get_or_insert(0);
    }
    let mut survey = Survey::of(Grid::open(&template, &input.clone().with_options(options))?)?;
    notes.extend(survey.totals_line.map(|line| format!("The totals on line {line} are left out.")));

    let (mark, is_set) =
        (decimal_mark(&template, input, &survey)?, input.options.decimal.is_some());
    let (mut reads_all, mut unique) = (survey.is_open || is_set, Vec::new());
    template.columns.clear();
    for (Field { name, is_named, declared }, findings) in
        fields.into_iter().zip(&mut survey.columns)
    {
        // An empty margin of a sheet is no column.
        if !is_named && declared.is_none() && findings.profile.is_empty() {
            continue;
        }
        let (ty, note) =
            declared.map_or_else(|| findings.profile.ty(mark, is_set), |ty| (ty, None));
        notes.extend(note.map(|note| format!("The column {} {note}.", quoted(&name))));
        reads_all |= declared.is_some() || ty != Type::Text && findings.profile.is_open;
        let is_unique = survey.rows > 0 && findings.keys.is_unique();
        let primary_key =
            is_unique && is_own_key(&name, &template.name) && template.primary_key().is_empty();
        template.columns.push(Column {
            primary_key,
            not_null: primary_key,
            ..Column::new(&name, ty)
        });
        unique.extend(is_unique.then_some(name));
    }

    // What rests on conventions is read to the end, as the load will read it.
    let mut preview = Preview::new(&template.columns);
    let take = |facts| Ok(preview.add(&facts) || reads_all);
    let (read, witnesses) =
        read_while(&Grid::open(&template, input)?, take, &mut |fault, _| Err(fault))?;
    notes.extend(
        witnesses.iter().filter_map(|witness| convention_note(&template, witness, &witnesses)),
    );
    let rows = if reads_all { read } else { survey.rows };
    Ok(Guess { rows, notes, unique, preview, template: template.checked()? })
}

/// Those that the option `rename` does not leave out.
fn fields(
    input: &Input,
    format: Format,
    finds_all_keys: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>> {
    let mut parquet = None;
    let header = match format {
        Format::Json | Format::Ndjson => header::of_json(input, format, finds_all_keys)?,
        Format::Parquet => parquet.insert(Parquet::open(input)?).names(),
        Format::Xlsx => header::of_table(input, Head::of_sheets(input, SAMPLE_ROWS)?, notes)?,
        _ => header::of_table(input, Head::of_csv(input, SAMPLE_ROWS)?, notes)?,
    };
    let renames = Renames::of(&input.options)?;
    let names = match format {
        // A key has no place in a row.
        Format::Json | Format::Ndjson => {
            header.chunks(1).flat_map(|key| renames.apply(key)).collect()
        }
        _ => renames.apply(&header),
    };
    let field = |(at, name): (usize, Option<String>)| {
        let declared = parquet.as_ref().map(|file| file.type_of(at));
        Some(Field { name: name?, is_named: !header[at].trim().is_empty(), declared })
    };
    let fields: Vec<_> = names.into_iter().enumerate().filter_map(field).collect();
    if fields.is_empty() { Err(Error::invalid("the file has no columns")) } else { Ok(fields) }
}

/// The mark of the numbers that could have either. If nothing settles it, the last pass says so, and where.
fn decimal_mark(texts: &Template, input: &Input, survey: &Survey) -> Result<DecimalMark> {
    let profiles = survey.columns.iter().map(|each| &each.profile);
    let mark = match (input.options.decimal, profiles.clone().filter_map(Profile::doubt).max()) {
        (None, Some(has_comma)) => {
            let mut typed = texts.clone();
            for (column, profile) in typed.columns.iter_mut().zip(profiles) {
                column.ty = profile.ty(DecimalMark::Point, false).0;
            }
            Conventions::new(&Grid::open(&typed, input)?).decimal_mark(has_comma).ok()
        }
        (set, _) => set,
    };
    Ok(mark.unwrap_or(DecimalMark::Point))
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
