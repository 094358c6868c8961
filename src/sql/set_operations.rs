//! `EXCEPT ALL` and `INTERSECT ALL`. DataFusion plans them as joins that take no account of how often
//! a row is there, so each copy is given a number, and must match on that too.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{NullEquality, Result};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Join, JoinType, LogicalPlan, LogicalPlanBuilder, ident,
};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub struct NumberCopies;

impl AnalyzerRule for NumberCopies {
    fn name(&self) -> &str {
        "number_copies"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|plan| match plan {
            // Before optimizing, only set operations make such joins.
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::LeftAnti | JoinType::LeftSemi)
                    && join.null_equality == NullEquality::NullEqualsNull
                    && !matches!(*join.left, LogicalPlan::Distinct(_)) =>
            {
                by_copy(join).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(rewritten?.data)
    }
}

fn by_copy(join: Join) -> Result<LogicalPlan> {
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
    let numbered = |side: Arc<LogicalPlan>, keys, name: &str| {
        let copy = row_number().partition_by(keys).build()?.alias(name);
        LogicalPlanBuilder::from(side).window([copy])?.build().map(Arc::new)
    };
    let (left, right) = (
        numbered(join.left, left_keys, "#left copy")?,
        numbered(join.right, right_keys, "#right copy")?,
    );
    let on = join.on.into_iter().chain([(ident("#left copy"), ident("#right copy"))]).collect();
    let matched = Join::try_new(
        left,
        right,
        on,
        join.filter,
        join.join_type,
        join.join_constraint,
        join.null_equality,
        false,
    )?;
    LogicalPlanBuilder::from(LogicalPlan::Join(matched))
        .project(join.schema.columns().into_iter().map(Expr::Column))?
        .build()
}
