//! Expressions in the form in which DataFusion's planner reads them as they are meant.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, UnaryOperator, Value,
};

use super::exact::{Tag, number_type};
use crate::schema::{Type, fold_case};

/// With a number after it, this names the function that reads that number exactly.
pub const NUMBER: &str = "number ";

/// The types that DataFusion does not have.
pub fn own_type(name: &str) -> Option<Type> {
    [Type::Uint256, Type::Int256, Type::Int320, Type::Address, Type::Bytes]
        .into_iter()
        .find(|ty| ty.to_string() == name.replace("bytea", "bytes"))
}

/// Its operands have been respelled.
pub fn respelled(expr: Expr) -> Expr {
    let is_of_literal =
        matches!(&expr, Expr::Cast { expr, .. } if matches!(**expr, Expr::Value(_)));
    match expr {
        Expr::Value(ref literal)
            if let Value::Number(digits, _) = &literal.value
                && is_misread(digits) =>
        {
            call(
                format!("{NUMBER}{digits}"),
                [Expr::value(Value::SingleQuotedString(digits.clone()))],
            )
        }
        Expr::Cast { kind, expr, data_type, .. }
            if let Some(to) = own_type(&fold_case(&data_type.to_string())) =>
        {
            let is_lenient = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
            call(format!("{}to_{to}", if is_lenient { "try_" } else { "" }), [*expr])
        }
        Expr::Cast { ref data_type, ref kind, .. } if !is_of_literal => {
            call(format!("{}{data_type} {kind:?}", Tag::PREFIX), [expr])
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if !matches!(*expr, Expr::Value(_) | Expr::Interval(_)) =>
        {
            call(Tag::NEGATIVE.into(), [*expr])
        }
        Expr::BinaryOp { left, op: BinaryOperator::BitwiseXor, right } => {
            call("power".into(), [*left, *right])
        }
        Expr::Function(Function { ref name, args: FunctionArguments::List(ref list), .. })
            if let [
                FunctionArg::Unnamed(FunctionArgExpr::Expr(left)),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(right)),
            ] = &list.args[..]
                && name.to_string() == "mod" =>
        {
            Expr::BinaryOp {
                left: left.clone().into(),
                op: BinaryOperator::Modulo,
                right: right.clone().into(),
            }
        }
        Expr::AtTimeZone { ref time_zone, .. } => {
            call(format!("{}{time_zone}", Tag::PREFIX), [expr])
        }
        // PostgreSQL's date_trunc(unit, time, zone).
        Expr::Function(mut function) if function.name.to_string() == "date_trunc" => {
            if let FunctionArguments::List(list) = &mut function.args
                && let [
                    _,
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(time)),
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(zone)),
                ] = &mut list.args[..]
            {
                *time = respelled(Expr::AtTimeZone {
                    timestamp: time.clone().into(),
                    time_zone: zone.clone().into(),
                });
                list.args.pop();
            }
            Expr::Function(function)
        }
        other => other,
    }
}

/// Whether DataFusion would take a number for another type than ours, or refuse it.
fn is_misread(digits: &str) -> bool {
    match number_type(digits) {
        None | Some(Type::BigInt) => false,
        Some(Type::Decimal { precision, scale }) => {
            digits.contains(['e', 'E']) || (precision, scale) == (38, 0)
        }
        Some(_) => true,
    }
}

pub fn call<const N: usize>(name: String, arguments: [Expr; N]) -> Expr {
    let args = arguments.map(|each| FunctionArg::Unnamed(FunctionArgExpr::Expr(each))).into();
    Expr::Function(Function {
        name: Ident::with_quote('"', name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
