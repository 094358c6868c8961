//! Puts values in place of what DataFusion lacks in clients' catalog queries. Most of it asks after
//! things that no table here has: defaults, sequences, collations, indexes and comments.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    ObjectName, Query, SelectItem, SetExpr, Statement, Value, visit_expressions_mut,
    visit_relations,
};
use datafusion_postgres::pgwire::api::Type as WireType;

use super::mirror::DATABASE;
use crate::error::{Error, Result};
use crate::pgwire::settings::{SERVER_VERSION, Settings};
use crate::sql::Param;

/// DataFusion needs each column's name to be unique. What follows this is there only for that.
pub const HEADING_END: char = '\u{1f}';
const ABSENT_FEATURES: [&str; 3] = ["pg_attrdef", "pg_collation", "pg_sequence"];
/// PostgreSQL's own types have lower OIDs.
const FIRST_FREE_OID: u32 = 10_000;

/// Without `params`, placeholders stay.
pub fn for_datafusion(
    mut statement: Statement,
    params: Option<&[Param]>,
    settings: &Settings,
) -> Result<Statement> {
    if let Statement::Query(query) = &mut statement {
        name_columns(query);
    }
    let visited =
        visit_expressions_mut(&mut statement, |expr| match value_of(expr, params, settings) {
            Ok(value) => {
                value.into_iter().for_each(|value| *expr = value);
                ControlFlow::Continue(())
            }
            Err(error) => ControlFlow::Break(error),
        });
    visited.break_value().map_or(Ok(statement), Err)
}

/// As PostgreSQL does: a call is named after its function.
fn name_columns(query: &mut Query) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    for (at, item) in select.projection.iter_mut().enumerate() {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let name = match &*expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => continue,
            Expr::Function(function) => last_part(&function.name),
            _ => "?column?".into(),
        };
        let alias = Ident::with_quote('"', format!("{name}{HEADING_END}{at}"));
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
    }
}

fn value_of(expr: &Expr, params: Option<&[Param]>, settings: &Settings) -> Result<Option<Expr>> {
    Ok(match expr {
        Expr::Value(literal)
            if let (Value::Placeholder(name), Some(params)) = (&literal.value, params) =>
        {
            Some(Expr::value(bound(name, params)?))
        }
        Expr::Subquery(query) if reads_absent_feature(query) => Some(null(DataType::Text)),
        Expr::Identifier(name) if name.value.eq_ignore_ascii_case("current_schema") => {
            Some(text("public"))
        }
        Expr::Function(function) => result_of(function, settings)?,
        _ => None,
    })
}

fn bound(placeholder: &str, params: &[Param]) -> Result<Value> {
    let at = placeholder[1..].parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    match at.and_then(|at| params.get(at)) {
        Some(Param::Null) => Ok(Value::Null),
        Some(Param::Boolean(value)) => Ok(Value::Boolean(*value)),
        Some(Param::Number(digits)) => Ok(Value::Number(digits.clone(), false)),
        Some(Param::Text(text)) => Ok(Value::SingleQuotedString(text.clone())),
        None => Err(Error::invalid(format!("{placeholder} has no value"))),
    }
}

fn result_of(function: &Function, settings: &Settings) -> Result<Option<Expr>> {
    let argument = first_argument(function);
    Ok(Some(match last_part(&function.name).as_str() {
        "version" => {
            text(&format!("PostgreSQL {SERVER_VERSION} (smartviews {})", env!("CARGO_PKG_VERSION")))
        }
        "current_catalog" => text(DATABASE),
        "current_setting" if let Some(name) = argument.and_then(literal_text) => {
            text(settings.get(name).map_err(|unknown| Error::invalid(unknown.message))?.1)
        }
        "to_regtype" => {
            let name = argument.and_then(literal_text);
            let found = (0..FIRST_FREE_OID)
                .filter_map(WireType::from_oid)
                .find(|ty| Some(ty.name()) == name);
            let oid = found.map_or(Value::Null, |ty| Value::Number(ty.oid().to_string(), false));
            typed(oid, DataType::Int(None))
        }
        "pg_collation_is_visible" | "pg_function_is_visible" | "pg_type_is_visible" => {
            Expr::value(Value::Boolean(true))
        }
        "pg_is_in_recovery" => Expr::value(Value::Boolean(false)),
        "col_description" | "obj_description" | "shobj_description" | "pg_get_indexdef" => {
            null(DataType::Text)
        }
        "unnest" | "generate_subscripts" if argument.is_some_and(is_index_vector) => {
            null(DataType::Int(None))
        }
        _ => return Ok(None),
    }))
}

fn reads_absent_feature(query: &Query) -> bool {
    let SetExpr::Select(select) = &*query.body else { return false };
    let is_absent = |name: &ObjectName| match ABSENT_FEATURES.contains(&last_part(name).as_str()) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    select.from.first().is_some_and(|from| visit_relations(&from.relation, is_absent).is_break())
}

/// The catalog holds these as text, and not as arrays.
fn is_index_vector(expr: &Expr) -> bool {
    matches!(expr, Expr::CompoundIdentifier(parts)
        if parts.last().is_some_and(|name| ["indkey", "indclass"].contains(&name.value.as_str())))
}

fn first_argument(function: &Function) -> Option<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return None };
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = list.args.first()? else { return None };
    Some(expr)
}

fn literal_text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(literal) if let Value::SingleQuotedString(text) = &literal.value => Some(text),
        Expr::Cast { expr, .. } => literal_text(expr),
        _ => None,
    }
}

fn last_part(name: &ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map(|name| name.value.to_lowercase()).unwrap_or_default()
}

fn text(value: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(value.into()))
}

fn null(ty: DataType) -> Expr {
    typed(Value::Null, ty)
}

fn typed(value: Value, data_type: DataType) -> Expr {
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Expr::value(value).into(),
        data_type,
        array: false,
        format: None,
    }
}
