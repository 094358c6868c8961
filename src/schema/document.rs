//! A template as JSON: both forms that users write, and the one form that goes on chain.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::template::SYSTEM_COLUMNS;
use super::{
    Column, Declared, Operation, Template, Type, View, ViewQuery, create_table, fold_case,
};
use crate::error::{Error, Result, quoted};

pub const MAX_COLUMNS: usize = 1000;
const MAX_NAME_CHARS: usize = 200;

/// A table's name, columns and named views.
#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = Template)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a template object")]
pub struct Document {
    name: String,
    /// What generated Solidity is named after, if not `name`.
    #[serde(alias = "struct_Name", alias = "struct_name", skip_serializing_if = "Option::is_none")]
    struct_name: Option<String>,
    #[schema(inline)]
    template: Shape,
    /// Lists of columns from the finest up, in which each value decides the next column's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hierarchies: Vec<Vec<String>>,
    #[serde(default)]
    views: Vec<ViewEntry>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object with `properties`")]
struct Shape {
    #[schema(min_items = 1, max_items = 1000)]
    properties: Vec<Property>,
    #[serde(alias = "create_table", skip_serializing)]
    create_table: Option<String>,
    #[serde(rename = "tableName", alias = "table_name", skip_serializing)]
    _table_name: Option<IgnoredAny>,
}

/// A column of a template.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object with a `key`")]
struct Property {
    key: String,
    /// `text` (the default), `boolean`, `int`, `bigint`, `decimal(p,s)`, `double`, `date`, `timestamp`,
    /// `address`, `bytes`, `uint256` or `int256`.
    #[serde(rename = "type")]
    ty: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    primary_key: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    not_null: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_length: Option<u64>,
}

/// A named view. It has either `sql`, or `fields` and an `operation`.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[schema(as = NamedView)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a view object")]
pub struct ViewEntry {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<String>>,
    /// `COUNT` (the default), `SUM`, `MIN`, `MAX` or `AVERAGE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    aggregation_field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sql: Option<String>,
    /// What `sql` calls the view's own table, if not the template's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    /// How often it has been asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    frequency: Option<u64>,
    #[serde(rename = "SQLTable", skip_serializing)]
    _sql_table: Option<IgnoredAny>,
    #[serde(rename = "id", skip_serializing)]
    _id: Option<IgnoredAny>,
}

impl Template {
    /// Reads and checks a template in either form.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let template = crate::json::from_bytes(json).and_then(Document::check);
        template.map_err(|error| error.within("bad template"))
    }

    /// The form that is published on chain: every type explicit, and nothing ignored.
    pub fn to_json(&self) -> serde_json::Value {
        let properties = self.columns.iter().map(|column| Property {
            key: column.name.clone(),
            ty: Some(column.ty.to_string()),
            primary_key: column.primary_key,
            not_null: column.not_null && !column.primary_key,
            max_length: column.max_length,
        });
        serde_json::json!(Document {
            name: self.name.clone(),
            struct_name: self.struct_name.clone(),
            template: Shape {
                properties: properties.collect(),
                create_table: None,
                _table_name: None
            },
            hierarchies: self.hierarchy_names(),
            views: self.views.iter().map(ViewEntry::of).collect(),
        })
    }

    /// Checks a template that was put together in code, as if it had been read.
    pub(crate) fn checked(&self) -> Result<Self> {
        crate::json::from_bytes(self.to_json().to_string().as_bytes()).and_then(Document::check)
    }

    /// Checks a name for a table, column or view.
    pub(crate) fn check_name(name: &str) -> Result<()> {
        let fault = if name.trim().is_empty() {
            "is empty".into()
        } else if name.trim() != name {
            "starts or ends with a space".into()
        } else if name.chars().any(char::is_control) {
            "has a control character".into()
        } else if name == "." || name == ".." {
            "cannot be part of a URL".into()
        } else if name.chars().count() > MAX_NAME_CHARS {
            format!("is longer than {MAX_NAME_CHARS} characters")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the name {} {fault}", quoted(name))))
    }
}

impl Document {
    fn check(self) -> Result<Template> {
        Template::check_name(&self.name)?;
        let properties = &self.template.properties;
        if !(1..=MAX_COLUMNS).contains(&properties.len()) {
            return Err(Error::invalid(format!("`properties` needs 1 to {MAX_COLUMNS} columns")));
        }
        check_names("columns", properties.iter().map(|property| property.key.as_str()))?;
        check_names("views", self.views.iter().map(|view| view.name.as_str()))?;
        let mut template = Template {
            name: self.name,
            struct_name: self.struct_name,
            columns: self.template.columns()?,
            hierarchies: Vec::new(),
            views: Vec::new(),
        };
        for levels in &self.hierarchies {
            let levels =
                hierarchy(levels, &template).map_err(|error| error.within("`hierarchies`"));
            template.hierarchies.push(levels?);
        }
        for entry in self.views {
            let context = format!("view {}", quoted(&entry.name));
            let query = entry.query(&template).map_err(|error| error.within(context))?;
            template.views.push(View { name: entry.name, query, frequency: entry.frequency });
        }
        Ok(template)
    }
}

fn hierarchy(levels: &[String], template: &Template) -> Result<Vec<usize>> {
    if levels.len() < 2 {
        return Err(Error::invalid("each lists two or more columns, the finest first"));
    }
    check_names("levels", levels.iter().map(String::as_str))?;
    levels.iter().map(|name| template.position(name)).collect()
}

fn check_names<'a>(what: &str, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        Template::check_name(name)?;
        if !seen.insert(fold_case(name)) {
            let name = quoted(name);
            return Err(Error::invalid(format!("two {what} are named {name}, letter case aside")));
        }
    }
    Ok(())
}

impl Shape {
    fn columns(&self) -> Result<Vec<Column>> {
        let declared = self.create_table.as_deref().map(create_table::columns_in).transpose();
        let declared = declared.map_err(|error| error.within("`createTable`"))?;
        let has_property = |column: &&Column| {
            self.properties.iter().any(|each| fold_case(&each.key) == fold_case(&column.name))
        };
        if let Some(extra) = declared.iter().flatten().find(|column| !has_property(column)) {
            let error = Error::invalid("it is in `createTable` but not in `properties`");
            return Err(error.in_column(&extra.name));
        }
        let column = |property: &Property| {
            property.column(declared.as_deref()).map_err(|error| error.in_column(&property.key))
        };
        self.properties.iter().map(column).collect()
    }
}

impl Property {
    fn column(&self, declared: Option<&[Column]>) -> Result<Column> {
        let folded = fold_case(&self.key);
        if SYSTEM_COLUMNS.iter().any(|(name, _)| *name == folded) {
            return Err(Error::invalid("every table has a system column of that name"));
        }
        let sql = declared.into_iter().flatten().find(|column| fold_case(&column.name) == folded);
        let ty = match (&self.ty, sql) {
            (Some(ty), _) => ty.parse()?,
            (None, Some(sql)) => sql.ty,
            (None, None) if declared.is_none() => Type::Text,
            (None, None) => {
                return Err(Error::invalid("it has no `type` and is not in `createTable`"));
            }
        };
        if self.max_length.is_some() && ty != Type::Text {
            return Err(Error::invalid("`maxLength` is for text columns"));
        }
        let primary_key = self.primary_key || sql.is_some_and(|sql| sql.primary_key);
        let sql_length = sql.filter(|_| ty == Type::Text).and_then(|sql| sql.max_length);
        Ok(Column {
            name: self.key.clone(),
            ty,
            not_null: primary_key || self.not_null || sql.is_some_and(|sql| sql.not_null),
            primary_key,
            max_length: self.max_length.or(sql_length),
        })
    }
}

impl ViewEntry {
    fn query(&self, template: &Template) -> Result<ViewQuery> {
        if let Some(sql) = &self.sql {
            if self.fields.is_some() || self.operation.is_some() || self.aggregation_field.is_some()
            {
                return Err(Error::invalid("give either `sql`, or `fields` and `operation`"));
            }
            return Ok(ViewQuery::Sql { sql: sql.clone(), table: self.table.clone() });
        }
        if self.table.is_some() {
            return Err(Error::invalid("`table` goes only with `sql`"));
        }
        let spelling = self.operation.as_deref().unwrap_or("COUNT");
        let named = |each: &Operation| {
            spelling.eq_ignore_ascii_case(&each.to_string())
                || spelling.eq_ignore_ascii_case(each.function())
        };
        let operation = Operation::ALL.into_iter().find(named).ok_or_else(|| {
            let choices = "choose one of: COUNT, SUM, MIN, MAX, AVERAGE";
            Error::invalid(format!("unknown operation {}; {choices}", quoted(spelling)))
        })?;
        let column = self.aggregation_field.clone().filter(|name| name != "*");
        let declared =
            Declared { fields: self.fields.clone().unwrap_or_default(), operation, column };
        declared.positions(template)?;
        Ok(ViewQuery::Declared(declared))
    }

    fn of(view: &View) -> Self {
        let named = Self { name: view.name.clone(), frequency: view.frequency, ..Self::default() };
        match view.query.clone() {
            ViewQuery::Sql { sql, table } => Self { sql: Some(sql), table, ..named },
            ViewQuery::Declared(Declared { fields, operation, column }) => Self {
                fields: Some(fields),
                operation: Some(operation.to_string()),
                aggregation_field: column,
                ..named
            },
        }
    }
}
