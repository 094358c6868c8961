//! Reads and makes small pieces of a statement's tree.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, ObjectName, Value,
};

pub fn first_argument(function: &Function) -> Option<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return None };
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = list.args.first()? else { return None };
    Some(expr)
}

pub fn literal_text(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(literal) if let Value::SingleQuotedString(text) = &literal.value => {
            Some(text.clone())
        }
        Expr::Cast { expr, .. } | Expr::Nested(expr) => literal_text(expr),
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => {
            Some(literal_text(left)? + &literal_text(right)?)
        }
        _ => None,
    }
}

pub fn is_null(expr: &Expr) -> bool {
    match expr {
        Expr::Value(literal) => literal.value == Value::Null,
        Expr::Cast { expr, .. } => is_null(expr),
        _ => false,
    }
}

/// The name of a column that is given with its table.
pub fn column_name(expr: &Expr) -> Option<&str> {
    let Expr::CompoundIdentifier(parts) = expr else { return None };
    Some(&parts.last()?.value)
}

pub fn last_part(name: &ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map(|name| name.value.to_lowercase()).unwrap_or_default()
}

pub fn text(value: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(value.into()))
}

pub fn null(ty: DataType) -> Expr {
    typed(Value::Null, ty)
}

pub fn typed(value: Value, data_type: DataType) -> Expr {
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Expr::value(value).into(),
        data_type,
        array: false,
        format: None,
    }
}
