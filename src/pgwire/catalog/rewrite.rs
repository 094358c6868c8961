//! Makes a catalog query one that DataFusion can run: values take the place of its parameters and of
//! the functions that DataFusion lacks.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    DataType, Expr, Function, Ident, Query, Select, SelectItem, SetExpr, Statement, Value,
    VisitMut, VisitorMut,
};
use datafusion_postgres::pgwire::api::Type as WireType;

use super::absent;
use super::expressions::{column_name, first_argument, last_part, literal_text, text, typed};
use crate::error::{Error, Result};
use crate::pgwire::settings::{SERVER_VERSION, Settings};
use crate::sql::Param;

/// DataFusion needs each column's name to be unique. What follows this is there only for that.
pub const HEADING_END: char = '\u{1f}';
/// PostgreSQL's own types have lower OIDs.
const FIRST_FREE_OID: u32 = 10_000;

struct Rewriter<'a> {
    params: Option<&'a [Param]>,
    settings: &'a Settings,
}

/// Without `params`, placeholders stay.
pub fn for_datafusion(
    mut statement: Statement,
    params: Option<&[Param]>,
    settings: &Settings,
) -> Result<Statement> {
    if let Statement::Query(query) = &mut statement {
        name_columns(query);
    }
    let visited = statement.visit(&mut Rewriter { params, settings });
    visited.break_value().map_or(Ok(statement), Err)
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        absent::empty_index_listing(select);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        escape_with_backslash(expr);
        match self.value_of(expr) {
            Ok(value) => value
                .or_else(|| absent::replacement(expr))
                .into_iter()
                .for_each(|value| *expr = value),
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }
}

impl Rewriter<'_> {
    fn value_of(&self, expr: &Expr) -> Result<Option<Expr>> {
        Ok(match expr {
            Expr::Value(literal)
                if let (Value::Placeholder(name), Some(params)) = (&literal.value, self.params) =>
            {
                Some(Expr::value(Param::bound_to(name, params)?))
            }
            Expr::Identifier(name) if name.value.eq_ignore_ascii_case("current_schema") => {
                Some(text("public"))
            }
            Expr::Function(function) => self.result_of(function)?,
            _ => None,
        })
    }

    fn result_of(&self, function: &Function) -> Result<Option<Expr>> {
        let argument = first_argument(function).and_then(literal_text);
        Ok(Some(match last_part(&function.name).as_str() {
            "version" => text(&format!(
                "PostgreSQL {SERVER_VERSION} (smartviews {})",
                env!("CARGO_PKG_VERSION")
            )),
            "current_setting" if let Some(name) = &argument => {
                text(self.settings.get(name).map_err(|unknown| Error::invalid(unknown.message))?.1)
            }
            "to_regtype" => {
                let mut known = (0..FIRST_FREE_OID).filter_map(WireType::from_oid);
                let found = known.find(|ty| Some(ty.name()) == argument.as_deref());
                let oid =
                    found.map_or(Value::Null, |ty| Value::Number(ty.oid().to_string(), false));
                typed(oid, DataType::Int(None))
            }
            "pg_collation_is_visible" | "pg_function_is_visible" | "pg_type_is_visible" => {
                Expr::value(Value::Boolean(true))
            }
            "pg_is_in_recovery" => Expr::value(Value::Boolean(false)),
            _ => return Ok(None),
        }))
    }
}

/// As PostgreSQL does: a call is named after its function.
fn name_columns(query: &mut Query) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    for (at, item) in select.projection.iter_mut().enumerate() {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let name = match &*expr {
            column if absent::is_absent_column(column) => {
                column_name(column).unwrap_or_default().into()
            }
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => continue,
            Expr::Function(function) => last_part(&function.name),
            _ => "?column?".into(),
        };
        let alias = Ident::with_quote('"', format!("{name}{HEADING_END}{at}"));
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
    }
}

/// DataFusion's LIKE knows no other escape character.
fn escape_with_backslash(expr: &mut Expr) {
    let Expr::Like { pattern, escape_char, .. } = expr else { return };
    let escape = escape_char.clone().and_then(|escape| escape.into_string()?.parse::<char>().ok());
    let (Some(escape), Some(old)) = (escape, literal_text(pattern)) else { return };
    let (mut letters, mut new) = (old.chars(), String::new());
    while let Some(letter) = letters.next() {
        match letter {
            _ if letter == escape => new.extend(['\\'].into_iter().chain(letters.next())),
            '\\' => new.push_str(r"\\"),
            _ => new.push(letter),
        }
    }
    (**pattern, *escape_char) = (text(&new), None);
}
