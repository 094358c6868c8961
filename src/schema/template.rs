//! A checked template: a table's name, columns and named views.

use std::fmt;

use serde::Serialize;

use super::Type;
use crate::error::{Error, ErrorKind, Result, quoted};

/// What every fact has beside its own values: its position, its commit's time and its writer.
pub(super) const SYSTEM_COLUMNS: [(&str, Type); 3] =
    [("_id", Type::BigInt), ("_time", Type::Timestamp), ("_writer", Type::Address)];

/// A table's definition. Read one with [`Template::from_json`].
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub(crate) name: String,
    /// What generated Solidity is named after, if not `name`.
    pub(crate) struct_name: Option<String>,
    pub(crate) columns: Vec<Column>,
    pub(crate) views: Vec<View>,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    /// The name, in the letter case of the template.
    pub name: String,
    /// The type of its values.
    #[serde(rename = "type")]
    pub ty: Type,
    /// Whether every fact needs a value.
    pub not_null: bool,
    /// Whether it is part of the primary key.
    pub primary_key: bool,
    /// The most characters of a text value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_length: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub name: String,
    pub query: ViewQuery,
    /// How often the view had been asked for when the template was written.
    pub frequency: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ViewQuery {
    Declared(Declared),
    Sql(String),
}

/// A view of one measure, with its columns spelled as its template has them.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub fields: Vec<String>,
    pub operation: Operation,
    /// Absent for a count of facts.
    pub column: Option<String>,
}

/// `SELECT fields, measures GROUP BY fields`, with columns given by position.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    pub fields: Vec<usize>,
    pub measures: Vec<Measure>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// `count(*)`.
    Facts,
    Of(Operation, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Count,
    Sum,
    Min,
    Max,
    Average,
}

/// The form in which names are compared.
pub fn fold_case(name: &str) -> String {
    name.to_lowercase()
}

impl Template {
    /// The table's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The table's columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Finds a column's position by its name in any letter case.
    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let folded = fold_case(name);
        self.columns.iter().position(|column| fold_case(&column.name) == folded).ok_or_else(|| {
            let known: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
            let message =
                format!("unknown column {}; the columns are: {}", quoted(name), known.join(", "));
            Error { column: Some(name.to_owned()), ..Error::invalid(message) }
        })
    }

    pub(crate) fn view_position(&self, name: &str) -> Result<usize> {
        let exact = self.views.iter().position(|view| view.name == name);
        let loose = || self.views.iter().position(|view| fold_case(&view.name) == fold_case(name));
        exact.or_else(loose).ok_or_else(|| {
            let known: Vec<_> = self.views.iter().map(|view| view.name.as_str()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            let message = format!("no view is named {}; the table has: {known}", quoted(name));
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// Every column that a query may name.
    pub(crate) fn with_system_columns(&self) -> Vec<Column> {
        let system = SYSTEM_COLUMNS.map(|(name, ty)| Column {
            name: name.into(),
            ty,
            not_null: true,
            primary_key: false,
            max_length: None,
        });
        [&self.columns[..], &system].concat()
    }

    pub(crate) fn primary_key(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&index| self.columns[index].primary_key).collect()
    }
}

impl Declared {
    pub fn grouping(&self, template: &Template) -> Result<Grouping> {
        let mut fields = Vec::new();
        for name in &self.fields {
            let field = template.position(name)?;
            if fields.contains(&field) {
                return Err(Error::invalid("it is in `fields` twice").in_column(name));
            }
            fields.push(field);
        }
        let measure = match (self.operation, &self.column) {
            (Operation::Count, None) => Measure::Facts,
            (operation, Some(name)) => Measure::Of(operation, template.position(name)?),
            (operation, None) => {
                return Err(Error::invalid(format!("{operation} needs `aggregationField`")));
            }
        };
        measure.result_type(&template.columns)?;
        Ok(Grouping { fields, measures: vec![measure] })
    }
}

impl Measure {
    /// The measure's column name in an answer, such as `sum_value`.
    pub fn name(self, columns: &[Column]) -> String {
        match self {
            Self::Facts => "count".into(),
            Self::Of(operation, column) => {
                format!("{}_{}", operation.function(), columns[column].name)
            }
        }
    }

    pub fn result_type(self, columns: &[Column]) -> Result<Type> {
        let Self::Of(operation, column) = self else { return Ok(Type::BigInt) };
        let Column { name, ty, .. } = &columns[column];
        match (operation, ty.sum()) {
            (Operation::Count, _) => Ok(Type::BigInt),
            (Operation::Min | Operation::Max, _) => Ok(*ty),
            (Operation::Sum, Some(sum)) => Ok(sum),
            (Operation::Average, Some(_)) => Ok(Type::Double),
            (_, None) => {
                Err(Error::invalid(format!("{operation} needs numbers, not {ty}")).in_column(name))
            }
        }
    }
}

impl Operation {
    pub const ALL: [Self; 5] = [Self::Count, Self::Sum, Self::Min, Self::Max, Self::Average];

    /// The name in SQL.
    pub fn function(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Average => "avg",
        }
    }

    pub fn from_function(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.function() == name)
    }
}

/// The name in templates.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Average => f.write_str("AVERAGE"),
            _ => f.write_str(&self.function().to_uppercase()),
        }
    }
}
