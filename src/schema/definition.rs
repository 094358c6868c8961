//! A template as it stands at one point in a table's life, and how it may change.

use super::{Column, SYSTEM_COLUMNS, Template};
use crate::error::{Error, Result};

#[derive(Debug)]
pub struct Definition {
    pub template: Template,
    /// Every column that a query may name. The system columns come first, so that adding a column
    /// moves none.
    pub columns: Vec<Column>,
    /// How many columns have been added since the deployment.
    pub version: u16,
}

impl Definition {
    /// Where the template's columns start in `columns`.
    pub const OWN: usize = SYSTEM_COLUMNS.len();

    pub fn new(template: Template, version: u16) -> Self {
        let system =
            SYSTEM_COLUMNS.map(|(name, ty)| Column { not_null: true, ..Column::new(name, ty) });
        Self { columns: [&system, &template.columns[..]].concat(), template, version }
    }

    /// The next definition, if every fact so far is valid under it: names and views may change, and
    /// columns that need no value may be added.
    pub fn change(&self, next: Template) -> Result<Self> {
        let before = &self.template;
        let is_kept = |(old, new): (&Column, &Column)| {
            *old == Column { name: old.name.clone(), ..new.clone() }
        };
        let added = next.columns.get(before.columns.len()..).filter(|_| {
            std::iter::zip(&before.columns, &next.columns).all(is_kept)
                && (&before.name, &before.hierarchies) == (&next.name, &next.hierarchies)
        });
        let added = added.ok_or_else(|| {
            Error::invalid("it changes the table's name, its hierarchies or a column's values")
        })?;
        if let Some(column) = added.iter().find(|column| column.not_null) {
            let rule = "earlier facts have no value for it, so it cannot be NOT NULL or a key";
            return Err(Error::invalid(rule).in_column(&column.name));
        }
        let version = self.version + added.len() as u16;
        Ok(Self::new(next, version))
    }
}
