//! `CREATE`, `ALTER` and `DROP`.

use datafusion::sql::sqlparser::ast::{
    self, AlterTableOperation, CreateTableOptions, Expr, ObjectName, ObjectType,
    RenameTableNameKind, SqlOption,
};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::query::key_of;
use super::statement::unknown;
use super::unsupported;
use crate::error::{Error, Result, quoted};
use crate::schema::{Column, Template, ViewQuery, create_table, fold_case};

/// `is_optional` is for `IF EXISTS` and `IF NOT EXISTS`.
pub enum Change {
    CreateTable { template: Template, is_optional: bool },
    RenameTable { table: String, to: String, is_optional: bool },
    AlterTable { table: String, alterations: Vec<Alteration>, is_optional: bool },
    DropTable { table: String, is_optional: bool },
    CreateView { name: String, sql: String, replaces: bool, is_optional: bool },
    DropView { name: String, is_optional: bool },
}

pub enum Alteration {
    AddColumn { column: Column, is_optional: bool },
    RenameColumn { from: String, to: String },
}

impl Change {
    /// `definition` is the text after the statement's first `AS`.
    pub(super) fn read(statement: ast::Statement, definition: Option<&str>) -> Result<Self> {
        match statement {
            ast::Statement::CreateTable(table) => create(table),
            ast::Statement::AlterTable(table) => alter(table),
            ast::Statement::CreateView(view) if view.materialized => {
                if !view.columns.is_empty()
                    || view.options != CreateTableOptions::None
                    || view.temporary
                    || view.to.is_some()
                {
                    return Err(unsupported("a view with options or a list of columns"));
                }
                let sql = definition.unwrap_or_default().into();
                Ok(Self::CreateView {
                    name: name_of(&view.name)?,
                    sql,
                    replaces: view.or_replace,
                    is_optional: view.if_not_exists,
                })
            }
            ast::Statement::Drop { object_type, names, if_exists: is_optional, .. }
                if matches!(
                    object_type,
                    ObjectType::Table | ObjectType::View | ObjectType::MaterializedView
                ) =>
            {
                let [name] = &names[..] else { return Err(Error::invalid("drop one at a time")) };
                Ok(match object_type {
                    ObjectType::Table => Self::DropTable { table: name_of(name)?, is_optional },
                    _ => Self::DropView { name: name_of(name)?, is_optional },
                })
            }
            other => Err(unknown(&other)),
        }
    }

    pub fn command(&self) -> &'static str {
        match self {
            Self::CreateTable { .. } => "CREATE TABLE",
            Self::RenameTable { .. } | Self::AlterTable { .. } => "ALTER TABLE",
            Self::DropTable { .. } => "DROP TABLE",
            Self::CreateView { .. } => "CREATE MATERIALIZED VIEW",
            Self::DropView { .. } => "DROP MATERIALIZED VIEW",
        }
    }
}

impl Alteration {
    pub fn apply(&self, template: &mut Template) -> Result<()> {
        match self {
            Self::AddColumn { column, is_optional: true }
                if template.position(&column.name).is_ok() => {}
            Self::AddColumn { column, .. } => template.columns.push(column.clone()),
            Self::RenameColumn { from, to } => {
                let position = template.position(from)?;
                template.columns[position].name.clone_from(to);
                for view in &mut template.views {
                    let ViewQuery::Declared(view) = &mut view.query else { continue };
                    let names = view.fields.iter_mut().chain(&mut view.column);
                    names
                        .filter(|name| fold_case(name) == fold_case(from))
                        .for_each(|name| name.clone_from(to));
                }
            }
        }
        Ok(())
    }
}

fn create(mut table: ast::CreateTable) -> Result<Change> {
    if table.query.is_some() {
        return Err(Error::invalid(
            "CREATE TABLE AS is not supported; create the table, then INSERT a SELECT",
        ));
    }
    let (name, columns) = (name_of(&table.name)?, create_table::columns(&table)?);
    let mut template = Template::of_columns(name, columns);
    if let CreateTableOptions::With(options) = &table.table_options {
        for option in options {
            let levels = match option {
                SqlOption::KeyValue { key, value: Expr::Value(value) }
                    if fold_case(&key.value) == "hierarchy" =>
                {
                    value.clone().into_string()
                }
                _ => None,
            };
            let levels = levels.ok_or_else(|| {
                Error::invalid("the only option is like WITH (hierarchy = 'city, country')")
            })?;
            template.hierarchies.push(
                levels
                    .split(',')
                    .map(|name| template.position(name.trim()))
                    .collect::<Result<_>>()?,
            );
        }
        table.table_options = CreateTableOptions::None;
    }
    // Whatever is left once the honoured parts are out would be ignored.
    let is_optional = std::mem::take(&mut table.if_not_exists);
    (table.name, table.columns, table.constraints) =
        (ObjectName(Vec::new()), Vec::new(), Vec::new());
    let rest = table.to_string().replace("()", "");
    if rest.trim() != "CREATE TABLE" {
        return Err(unsupported(quoted(&rest.split_whitespace().collect::<Vec<_>>().join(" "))));
    }
    Ok(Change::CreateTable { template: template.checked()?, is_optional })
}

fn alter(statement: ast::AlterTable) -> Result<Change> {
    let (table, is_optional) = (name_of(&statement.name)?, statement.if_exists);
    if let [
        AlterTableOperation::RenameTable {
            table_name: RenameTableNameKind::To(to) | RenameTableNameKind::As(to),
        },
    ] = &statement.operations[..]
    {
        return Ok(Change::RenameTable { table, to: name_of(to)?, is_optional });
    }
    let alteration = |operation: AlterTableOperation| match operation {
        AlterTableOperation::AddColumn {
            column_def, if_not_exists, column_position: None, ..
        } => {
            let column = create_table::column(&column_def)
                .map_err(|error| error.in_column(&column_def.name.value))?;
            Ok(Alteration::AddColumn { column, is_optional: if_not_exists })
        }
        AlterTableOperation::RenameColumn { old_column_name, new_column_name } => {
            Ok(Alteration::RenameColumn { from: old_column_name.value, to: new_column_name.value })
        }
        other => Err(Error::invalid(format!(
            "{} is not supported; ALTER TABLE takes ADD COLUMN and RENAME COLUMN, or RENAME TO alone",
            quoted(&other.to_string())
        ))),
    };
    Ok(Change::AlterTable {
        table,
        alterations: statement.operations.into_iter().map(alteration).collect::<Result<_>>()?,
        is_optional,
    })
}

fn name_of(name: &ObjectName) -> Result<String> {
    let own = name.0.last().and_then(|part| part.as_ident()).map(|part| part.value.clone());
    let is_public = |own: &String| {
        [own.clone(), format!("public.{own}")]
            .iter()
            .any(|each| each.eq_ignore_ascii_case(&key_of(name)))
    };
    own.filter(is_public).ok_or_else(|| {
        Error::invalid(format!("{}: the only schema is public", quoted(&key_of(name))))
    })
}

/// A view is kept as it was typed.
pub(super) fn text_after_as<'a>(sql: &'a str, tokens: &[TokenWithSpan]) -> Option<&'a str> {
    let offset = |Location { line, column }: Location| {
        let start: usize = sql.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        sql[start..].char_indices().nth(column as usize - 1).map_or(sql.len(), |(at, _)| start + at)
    };
    let keyword = tokens
        .iter()
        .position(|each| matches!(&each.token, Token::Word(word) if word.keyword == Keyword::AS))?;
    sql.get(offset(tokens.get(keyword + 1)?.span.start)..offset(tokens.last()?.span.end))
}
