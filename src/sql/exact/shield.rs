//! Hides from DataFusion's optimizer what it would simplify wrongly.

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Projection, lit};

use super::Tag;

/// It merges lists of values on one column as if neither the column nor a value could be NULL, and
/// takes the pattern `.*` for `IS NOT NULL`.
pub fn shield_nulls(mut expr: Expr) -> Expr {
    let is_list = |side: &Expr| matches!(side, Expr::InList(_));
    let is_choice = |side: &Expr| {
        is_list(side) || matches!(side, Expr::BinaryExpr(inner) if inner.op == Operator::Or)
    };
    match &mut expr {
        Expr::InList(list)
            if list
                .list
                .iter()
                .any(|value| value.as_literal().is_some_and(|value| value.is_null())) =>
        {
            return opaque(expr);
        }
        Expr::BinaryExpr(pair) => match pair.op {
            Operator::And if is_choice(&pair.left) && is_choice(&pair.right) => {
                hide_if_alike(&mut pair.left, &pair.right)
            }
            Operator::Or if is_list(&pair.left) && is_list(&pair.right) => {
                hide_if_alike(&mut pair.left, &pair.right)
            }
            Operator::RegexMatch
            | Operator::RegexIMatch
            | Operator::RegexNotMatch
            | Operator::RegexNotIMatch
                if *pair.right == lit(".*") =>
            {
                *pair.right = lit("(?:.*)");
            }
            _ => {}
        },
        _ => {}
    }
    expr
}

/// It takes a key for unique even after its row has been repeated.
pub fn shield_keys(unnest: LogicalPlan) -> Result<LogicalPlan> {
    let columns = unnest.schema().iter().map(|(table, field)| {
        opaque(Expr::from((table, field))).alias_qualified(table.cloned(), field.name())
    });
    Ok(LogicalPlan::Projection(Projection::try_new(columns.collect(), unnest.into())?))
}

fn hide_if_alike(left: &mut Expr, right: &Expr) {
    if left.column_refs() == right.column_refs() {
        *left = opaque(std::mem::take(left));
    }
}

fn opaque(value: Expr) -> Expr {
    Tag::function("as is").call(vec![value])
}
