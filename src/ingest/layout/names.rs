//! From the names in a file to a table's columns.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::ingest::ReadOptions;
use crate::schema::{SYSTEM_COLUMNS, Template, fold_case};

/// Leaves room, within a column's name, for a number that tells it from another.
const MAX_NAME_CHARS: usize = 190;

/// The option `rename`, by folded name.
pub struct Renames(HashMap<String, Option<String>>);

pub struct Names<'a> {
    pub template: &'a Template,
    positions: HashMap<String, usize>,
    renames: Renames,
}

/// What becomes of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Column(usize),
    LeftOut,
    Unknown,
}

/// Its words, with one space between them.
pub fn on_one_line(name: &str) -> String {
    let words = name.split(|each: char| each.is_whitespace() || each.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Makes a header's names into ones that columns can have: on one line, distinct and not empty.
fn tidy(header: &[String]) -> Vec<String> {
    let mut taken: HashSet<_> = SYSTEM_COLUMNS.iter().map(|(name, _)| (*name).to_owned()).collect();
    taken.extend([".".to_owned(), "..".to_owned()]);
    let tidy = |(field, name): (usize, &String)| {
        let name = on_one_line(name);
        let name = match name.char_indices().nth(MAX_NAME_CHARS) {
            Some((end, _)) => name[..end].trim_end().to_owned(),
            None if name.is_empty() => format!("column {}", field + 1),
            None => name,
        };
        let name = if taken.contains(&fold_case(&name)) {
            format!("{name} ({})", field + 1)
        } else {
            name
        };
        taken.insert(fold_case(&name));
        name
    };
    header.iter().enumerate().map(tidy).collect()
}

impl Renames {
    pub fn of(options: &ReadOptions) -> Result<Self> {
        let Some(json) = &options.rename else { return Ok(Self(HashMap::new())) };
        let renames: HashMap<String, _> =
            crate::json::from_bytes(json.as_bytes()).map_err(|error| {
                let form = r#"write it like {"Unit price": "price", "Notes": null}"#;
                error.within("the option `rename`").advised(form)
            })?;
        Ok(Self(renames.into_iter().map(|(name, new)| (fold_case(name.trim()), new)).collect()))
    }

    /// The column name of each field of a header, unless it is left out. A name counts in its tidy
    /// form, or as it is written if that is no other field's.
    pub fn apply(&self, header: &[String]) -> Vec<Option<String>> {
        let names = tidy(header);
        if self.0.is_empty() {
            return names.into_iter().map(Some).collect();
        }
        let taken: HashSet<_> = names.iter().map(|name| fold_case(name)).collect();
        let renamed = |(name, written): (String, &String)| {
            let written =
                Some(fold_case(written.trim())).filter(|written| !taken.contains(written));
            let new = self.0.get(&fold_case(&name)).or_else(|| self.0.get(&written?));
            new.cloned().unwrap_or(Some(name))
        };
        names.into_iter().zip(header).map(renamed).collect()
    }
}

impl<'a> Names<'a> {
    pub fn new(template: &'a Template, options: &ReadOptions) -> Result<Self> {
        let positions = template.columns.iter().map(|column| fold_case(&column.name)).zip(0..);
        let renames = Renames::of(options)?;
        for name in renames.0.values().flatten() {
            template.position(name).map_err(|error| error.within("the option `rename`"))?;
        }
        Ok(Self { template, positions: positions.collect(), renames })
    }

    /// A table that was not guessed may have a name just as it is written.
    pub fn uses(&self, header: &[String]) -> Vec<Use> {
        let position = |name: &str| self.positions.get(&fold_case(name)).copied();
        let use_of = |(name, written): (Option<String>, &String)| match name {
            Some(name) => position(&name)
                .or_else(|| position(written.trim()))
                .map_or(Use::Unknown, Use::Column),
            None => Use::LeftOut,
        };
        self.renames.apply(header).into_iter().zip(header).map(use_of).collect()
    }

    /// The column of a JSON key, unless it is left out.
    pub fn of_key(&self, key: &str) -> Result<Option<usize>> {
        match self.uses(&[key.to_owned()])[0] {
            Use::Column(position) => Ok(Some(position)),
            Use::LeftOut => Ok(None),
            Use::Unknown => Err(self.unknown(key)),
        }
    }

    pub fn unknown(&self, name: &str) -> Error {
        let error = self.template.position(name.trim()).err();
        error
            .unwrap_or_else(|| Error::invalid("it is unknown").in_column(name))
            .advised("the option `rename` can give it another name, or leave it out")
            .settled_by("rename", [""; 0])
    }
}
