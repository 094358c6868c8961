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

/// Makes a header's names into ones that columns can have: on one line, distinct and not empty.
pub fn tidy(header: &[String]) -> Vec<String> {
    let mut taken: HashSet<_> = SYSTEM_COLUMNS.iter().map(|(name, _)| (*name).to_owned()).collect();
    taken.extend([".".to_owned(), "..".to_owned()]);
    let tidy = |(field, name): (usize, &String)| {
        let words = name.split(|each: char| each.is_whitespace() || each.is_control());
        let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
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

    /// `None` if it is left out.
    pub fn apply<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.0.get(&fold_case(name)).map_or(Some(name), Option::as_deref)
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

    /// A name counts in its tidy form, or else as it is written.
    pub fn uses(&self, header: &[String]) -> Vec<Use> {
        let use_of = |name: &str| match self.renames.apply(name) {
            Some(name) => {
                self.positions.get(&fold_case(name)).map_or(Use::Unknown, |&at| Use::Column(at))
            }
            None => Use::LeftOut,
        };
        let either = |(tidy, written): (String, &String)| match use_of(&tidy) {
            Use::Unknown => use_of(written.trim()),
            found => found,
        };
        tidy(header).into_iter().zip(header).map(either).collect()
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
