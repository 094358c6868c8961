//! A checked template: a table's name, columns and named views.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use super::Type;
use crate::error::{Error, ErrorKind, Result, quoted, suggestion};

/// What every fact has beside its own values: its position, its commit's time and its writer.
pub const SYSTEM_COLUMNS: [(&str, Type); 3] =
    [("_id", Type::BigInt), ("_time", Type::Timestamp), ("_writer", Type::Address)];

/// A table's definition. Read one with [`Template::from_json`].
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub(crate) name: String,
    /// What generated Solidity is named after, if not `name`.
    pub(crate) struct_name: Option<String>,
    pub(crate) columns: Vec<Column>,
    /// Runs of columns in which each value decides the next column's, such as city and country.
    pub(crate) hierarchies: Vec<Vec<usize>>,
    pub(crate) views: Vec<View>,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    /// The name, in the letter case of the template.
    pub name: String,
    /// The type of its values.
    #[serde(rename = "type")]
    #[schema(value_type = String, example = "decimal(12,2)")]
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
    /// `table` is what the statement calls the view's own table, if not the template's name.
    Sql {
        sql: String,
        table: Option<String>,
    },
}

/// A view of one measure, with its columns spelled as its template has them.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub fields: Vec<String>,
    pub operation: Operation,
    /// Absent for a count of facts.
    pub column: Option<String>,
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
    /// One with no views or hierarchies, which is not yet checked.
    pub(crate) fn of_columns(name: String, columns: Vec<Column>) -> Self {
        Self { name, struct_name: None, columns, hierarchies: Vec::new(), views: Vec::new() }
    }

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
            let (hint, known) = (suggestion(name, &known), known.join(", "));
            let message =
                format!("unknown column {}{hint}; the columns are: {known}", quoted(name));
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

    pub(crate) fn hierarchy_names(&self) -> Vec<Vec<String>> {
        let names =
            |levels: &Vec<usize>| levels.iter().map(|&at| self.columns[at].name.clone()).collect();
        self.hierarchies.iter().map(names).collect()
    }

    /// Each column of a hierarchy, with the next one, which it decides.
    pub(crate) fn links(&self) -> impl Iterator<Item = (usize, usize)> {
        self.hierarchies.iter().flat_map(|levels| levels.windows(2).map(|pair| (pair[0], pair[1])))
    }

    /// The columns in the primary key or a hierarchy, whose values depend on other facts'.
    pub(crate) fn ruled_columns(&self) -> Vec<usize> {
        let is_ruled = |at: &usize| {
            self.columns[*at].primary_key || self.hierarchies.iter().any(|each| each.contains(at))
        };
        (0..self.columns.len()).filter(is_ruled).collect()
    }

    pub(crate) fn primary_key(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&index| self.columns[index].primary_key).collect()
    }
}

impl Column {
    /// A column that may hold any value of its type, or none.
    pub(crate) fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), ty, not_null: false, primary_key: false, max_length: None }
    }
}

impl View {
    /// Its statement, in which its table has the template's name unless it says otherwise.
    pub fn sql(&self, template: &Template) -> String {
        match &self.query {
            ViewQuery::Sql { sql, .. } => sql.clone(),
            ViewQuery::Declared(view) => view.sql(&template.name, &[view.operation]),
        }
    }
}

impl Declared {
    /// A statement that gives each of `operations` where the view has its own.
    pub fn sql(&self, table: &str, operations: &[Operation]) -> String {
        let quote = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let argument = self.column.as_deref().map_or("*".into(), quote);
        let measures = operations.iter().map(|each| format!("{}({argument})", each.function()));
        let outputs: Vec<_> =
            self.fields.iter().map(|field| quote(field)).chain(measures).collect();
        format!("SELECT {} FROM {} GROUP BY ALL", outputs.join(", "), quote(table))
    }

    /// The positions of the fields, and of the column that is measured.
    pub fn positions(&self, template: &Template) -> Result<(Vec<usize>, Option<usize>)> {
        let mut fields = Vec::new();
        for name in &self.fields {
            let field = template.position(name)?;
            if fields.contains(&field) {
                return Err(Error::invalid("it is in `fields` twice").in_column(name));
            }
            fields.push(field);
        }
        let measured = self.column.as_ref().map(|name| template.position(name)).transpose()?;
        let operation = self.operation;
        match measured.map(|at| &template.columns[at]) {
            None if operation != Operation::Count => {
                Err(Error::invalid(format!("{operation} needs `aggregationField`")))
            }
            Some(Column { name, ty, .. }) if operation.result_type(*ty).is_none() => {
                Err(Error::invalid(format!("{operation} needs numbers, not {ty}")).in_column(name))
            }
            _ => Ok((fields, measured)),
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

    /// None if it cannot be done on such values.
    pub fn result_type(self, input: Type) -> Option<Type> {
        match self {
            Self::Count => Some(Type::BigInt),
            Self::Min | Self::Max => Some(input),
            Self::Sum => input.sum(),
            Self::Average => input.sum().map(|_| Type::Double),
        }
    }

    /// The heading of its result in an answer, such as `sum_value`.
    pub fn heading(self, column: Option<&str>) -> String {
        let function = self.function();
        column.map_or(function.into(), |column| format!("{function}_{column}"))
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
