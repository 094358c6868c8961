//! A parsed `SELECT`, and the values that are bound to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::sql::parser::Statement as Planned;
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, SelectItem, SetExpr, TableFactor, Value, Visit, Visitor,
};
use datafusion::sql::sqlparser::tokenizer::Location;
use foldhash::HashMap;

use super::exact::number_type;
use super::{Kind, Statement};
use crate::error::{Error, Result, quoted};
use crate::schema::syntax::with_deep_stack;

/// Every name in it is in lower case.
pub struct Query {
    pub(super) ast: Box<ast::Query>,
    /// Words as they were typed, by where they start.
    pub(super) spellings: Arc<HashMap<Location, String>>,
}

/// The value of a placeholder. It counts as a literal would, so text can stand for a date, an
/// address or a number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are JSON's kinds of value")]
pub enum Param {
    Null,
    Boolean(bool),
    /// As it is written, so that no digit is lost.
    Number(String),
    Text(String),
}

impl Clone for Query {
    fn clone(&self) -> Self {
        Self { ast: with_deep_stack(|| self.ast.clone()), spellings: self.spellings.clone() }
    }
}

impl Query {
    pub fn parse(sql: &str) -> Result<Self> {
        match Statement::parse(sql)? {
            Statement { kind: Kind::Query(query), params: 0 } => Ok(query),
            _ => Err(Error::invalid("a view must be a SELECT without parameters")),
        }
    }

    /// The tables and views that it reads, in the order in which they are first named.
    pub fn relations(&self) -> Result<Vec<String>> {
        with_deep_stack(|| {
            let statement = Planned::Statement(ast::Statement::Query(self.ast.clone()).into());
            let (names, _) = resolve_table_references(&statement, true)?;
            let mut unlisted: BTreeSet<_> =
                names.iter().map(|name| relation_key(name.schema(), name.table())).collect();
            let mut named = Named::default();
            _ = self.ast.visit(&mut named);
            Ok(named.0.into_iter().filter(|name| unlisted.remove(name)).collect())
        })
    }

    /// The same query of other values. They get names that no `ORDER BY` can mean.
    pub(super) fn selecting(&self, values: Vec<Expr>) -> Self {
        let mut ast = self.ast.clone();
        if let SetExpr::Select(select) = &mut *ast.body {
            let named = |(at, expr)| SelectItem::ExprWithAlias {
                expr,
                alias: Ident::with_quote('"', format!("#value {at}")),
            };
            select.projection = values.into_iter().enumerate().map(named).collect();
        }
        Self { ast, spellings: Arc::default() }
    }

    pub fn is_ordered(&self) -> bool {
        self.ast.order_by.is_some()
    }
}

/// Tables are in the schema `public`, which need not be said.
pub fn relation_key(schema: Option<&str>, table: &str) -> String {
    match schema {
        None | Some("public") => table.into(),
        Some(schema) => format!("{schema}.{table}"),
    }
}

pub fn key_of(name: &ast::ObjectName) -> String {
    let mut parts = name.0.iter().rev().filter_map(|part| Some(part.as_ident()?.value.as_str()));
    let table = parts.next().unwrap_or_default();
    relation_key(parts.next(), table)
}

#[derive(Default)]
struct Named(Vec<String>);

impl Visitor for Named {
    type Break = ();

    fn pre_visit_table_factor(&mut self, relation: &TableFactor) -> std::ops::ControlFlow<()> {
        if let TableFactor::Table { name, args: None, .. } = relation {
            self.0.push(key_of(name));
        }
        std::ops::ControlFlow::Continue(())
    }
}

impl Param {
    /// The literal for the placeholder `$n`.
    pub(crate) fn bound_to(placeholder: &str, params: &[Self]) -> Result<Value> {
        let number = placeholder.strip_prefix('$').and_then(|number| number.parse::<usize>().ok());
        let param = number.and_then(|number| params.get(number.checked_sub(1)?));
        let unbound = || {
            Error::invalid(format!(
                "{} has no value; parameters are $1, $2 and so on, or ?",
                quoted(placeholder)
            ))
        };
        Ok(match param.ok_or_else(unbound)? {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Boolean(*value),
            Self::Text(text) => Value::SingleQuotedString(text.clone()),
            Self::Number(text) if number_type(text).is_some() => Value::Number(text.clone(), false),
            Self::Number(text) => {
                return Err(Error::invalid(format!(
                    "{placeholder}: {} is not a number",
                    quoted(text)
                )));
            }
        })
    }
}
