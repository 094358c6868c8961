//! DataFusion computes a value for every row, even those that a condition beside it leaves out. These
//! keep such rows from failing the query.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, when};

use super::Exact;
use super::arithmetic::Arithmetic;

/// For `sum(a / b) FILTER (WHERE b <> 0)`.
pub fn guard_argument(call: &mut AggregateFunction) -> Result<()> {
    let can_fail = |part: &Expr| {
        Ok(matches!(part, Expr::ScalarFunction(_))
            && Arithmetic::behind(part).is_none_or(Arithmetic::divides))
    };
    if let (Some(_), Some(filter), [value]) =
        (Exact::function_of(&call.func), &call.params.filter, &mut call.params.args[..])
        && value.exists(can_fail)?
    {
        *value = when(*filter.clone(), std::mem::take(value)).end()?;
    }
    Ok(())
}

/// For `b <> 0 AND a / b > 1`, and `b = 0 OR a / b > 1`.
pub fn guard_divisors(BinaryExpr { left, op, right }: &mut BinaryExpr) -> Result<()> {
    let divides = |part: &Expr| Ok(Arithmetic::behind(part).is_some_and(Arithmetic::divides));
    if !right.exists(divides)? {
        return Ok(());
    }
    let mut conditions = split_binary(left, *op);
    conditions.retain(|each| {
        !each.is_volatile()
            && each
                .exists(|part| {
                    Ok(divides(part)?
                        || matches!(
                            part,
                            Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_)
                        ))
                })
                .is_ok_and(|found| !found)
    });
    let guard = |divisor: Expr| {
        let columns = divisor.column_refs();
        let relevant = conditions.iter().filter(|each| !each.column_refs().is_disjoint(&columns));
        let undecided = relevant.map(|&each| {
            if *op == Operator::And {
                each.clone().is_not_false()
            } else {
                each.clone().is_not_true()
            }
        });
        undecided
            .reduce(Expr::and)
            .map_or(Ok(divisor.clone()), |undecided| when(undecided, divisor.clone()).end())
    };
    let guarded = std::mem::take(&mut **right).transform_up(|mut part| {
        let divisors = Arithmetic::behind(&part).map_or_else(Vec::new, Arithmetic::divisors);
        if let Expr::ScalarFunction(call) = &mut part {
            for at in divisors {
                call.args[at] = guard(std::mem::take(&mut call.args[at]))?;
            }
        }
        Ok(Transformed::yes(part))
    });
    **right = guarded?.data;
    Ok(())
}
