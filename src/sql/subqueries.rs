//! Subqueries that DataFusion would turn into joins wrongly, or not at all.
//!
//! It gives `IN` the right NULL logic only as a whole condition of `WHERE`, and takes `EXISTS` nowhere
//! but there. Elsewhere they are spelled out, with subqueries that it does get right.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DataFusionError, Result, ScalarValue};
use datafusion::functions_aggregate::count::count_all;
use datafusion::functions_aggregate::min_max::min;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::expr_fn::{exists, scalar_subquery};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, merge_schema, split_conjunction_owned};
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, ExprSchemable, Filter, LogicalPlan, LogicalPlanBuilder,
    Projection, SkipType, Volatility, create_udf, ident, lit, when,
};
use datafusion::optimizer::AnalyzerRule;

use super::unsupported;
use crate::error::Error;

#[derive(Debug)]
pub struct SpellOutSubqueries;

impl AnalyzerRule for SpellOutSubqueries {
    fn name(&self) -> &str {
        "spell_out_subqueries"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_up_with_subqueries(spell_out_node)?.data)
    }
}

fn spell_out_node(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let has_subquery = |expr: &Expr| {
        expr.exists(|part| {
            Ok(matches!(part, Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_)))
        })
    };
    if !plan.expressions().iter().any(|expr| has_subquery(expr).unwrap_or(true)) {
        return Ok(Transformed::no(plan));
    }
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    match plan {
        LogicalPlan::Filter(Filter { predicate, input, .. }) => {
            let condition = |condition: Expr| match &condition {
                Expr::InSubquery(test)
                    if !test.negated || test.subquery.outer_ref_columns.is_empty() =>
                {
                    check_correlation(&test.subquery.subquery, Use::Values).map(|()| condition)
                }
                _ => Ok(condition.transform_up(|part| spell_out(part, &schema, true))?.data),
            };
            let conditions = split_conjunction_owned(predicate)
                .into_iter()
                .map(condition)
                .collect::<Result<Vec<_>>>()?;
            Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(
                conjunction(conditions).unwrap_or(lit(true)),
                input,
            )?)))
        }
        // It decorrelates only in filters and projections.
        LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. }) => {
            let mut columns: Vec<_> =
                input.schema().columns().into_iter().map(Expr::Column).collect();
            let mut lift = |expr: Expr| {
                let name = names.save(&expr);
                let lifted = expr.transform_down(|part| match part {
                    Expr::ScalarSubquery(ref subquery) if subquery.outer_ref_columns.is_empty() => {
                        Ok(Transformed::no(part))
                    }
                    Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) => {
                        let name = format!("#subquery {}", columns.len());
                        columns.push(
                            part.transform_up(|part| spell_out(part, &schema, false))?
                                .data
                                .alias(&name),
                        );
                        Ok(Transformed::yes(ident(name)))
                    }
                    _ => Ok(Transformed::no(part)),
                });
                Ok(lifted?
                    .map_data(|expr| {
                        Ok(if matches!(expr, Expr::GroupingSet(_)) {
                            expr
                        } else {
                            name.restore(expr)
                        })
                    })?
                    .data)
            };
            let keys = group_expr.into_iter().map(&mut lift).collect::<Result<_>>()?;
            let calls = aggr_expr.into_iter().map(&mut lift).collect::<Result<_>>()?;
            let input = LogicalPlan::Projection(Projection::try_new(columns, input)?);
            Ok(Transformed::yes(LogicalPlan::Aggregate(Aggregate::try_new(
                input.into(),
                keys,
                calls,
            )?)))
        }
        other => other.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr
                .transform_up(|part| spell_out(part, &schema, false))?
                .update_data(|expr| name.restore(expr)))
        }),
    }
}

fn spell_out(expr: Expr, schema: &DFSchema, is_in_where: bool) -> Result<Transformed<Expr>> {
    let has_rows = |rows: LogicalPlanBuilder| -> Result<Expr> {
        if is_in_where && is_correlated(rows.plan()) {
            return Ok(exists(rows.build()?.into()));
        }
        Ok(scalar_subquery(rows.aggregate(Vec::<Expr>::new(), [count_all()])?.build()?.into())
            .gt(lit(0_i64)))
    };
    let (holds, negated) = match expr {
        Expr::Exists(Exists { subquery, negated }) => {
            let rows = without_limit(subquery.subquery.clone());
            check_correlation(&rows, Use::Values)?;
            if is_in_where {
                return Ok(Transformed::no(Expr::Exists(Exists { subquery, negated })));
            }
            (has_rows(rows.into())?, negated)
        }
        Expr::InSubquery(InSubquery { expr: value, subquery, negated })
            if subquery.subquery.schema().fields().len() == 1 =>
        {
            check_correlation(&subquery.subquery, Use::Values)?;
            let column = Expr::Column(subquery.subquery.schema().columns().swap_remove(0));
            let values =
                LogicalPlanBuilder::from(subquery.subquery).project([column.alias("#value")])?;
            let outer = value.clone().transform_up(|part| match part {
                Expr::Column(column) => Ok(Transformed::yes(Expr::OuterReferenceColumn(
                    Expr::Column(column.clone()).to_field(schema)?.1,
                    column,
                ))),
                other => Ok(Transformed::no(other)),
            });
            let is_found = has_rows(values.clone().filter(ident("#value").eq(outer?.data))?)?;
            let has_null = has_rows(values.clone().filter(ident("#value").is_null())?)?;
            let is_unknown = has_null.or(value.is_null().and(has_rows(values)?));
            (
                when(is_found, lit(true))
                    .when(is_unknown, lit(ScalarValue::Boolean(None)))
                    .otherwise(lit(false))?,
                negated,
            )
        }
        Expr::ScalarSubquery(ref subquery) => {
            let rows = without_limit(subquery.subquery.clone());
            check_correlation(&rows, Use::Scalar)?;
            let is_total = rows.max_rows().is_some_and(|most| most <= 1)
                || rows.exists(|node| Ok(matches!(node, LogicalPlan::Aggregate(_))))?;
            if is_total || !is_correlated(&rows) || rows.schema().fields().len() != 1 {
                return Ok(Transformed::no(expr));
            }
            return only_value(&rows, subquery.subquery.max_rows() == Some(1))
                .map(Transformed::yes);
        }
        other => return Ok(Transformed::no(other)),
    };
    Ok(Transformed::yes(if negated { !holds } else { holds }))
}

/// The value of a subquery that finds a row for each outer one, as aggregates. With `takes_any`, it
/// may find several.
fn only_value(rows: &Arc<LogicalPlan>, takes_any: bool) -> Result<Expr> {
    if matches!(**rows, LogicalPlan::Sort(_))
        || rows.inputs().iter().any(|input| matches!(input, LogicalPlan::Sort(_)))
    {
        return Err(
            unsupported("ORDER BY in a subquery that reads the outer query's columns").into()
        );
    }
    let total = |call| {
        Ok::<_, DataFusionError>(scalar_subquery(
            LogicalPlanBuilder::from(rows.clone())
                .aggregate(Vec::<Expr>::new(), [call])?
                .build()?
                .into(),
        ))
    };
    let value = total(min(Expr::Column(rows.schema().columns().swap_remove(0))))?;
    let check = |counts: &[ColumnarValue]| match counts[0]
        .to_array(1)?
        .as_primitive::<Int64Type>()
        .iter()
        .flatten()
        .any(|count| count > 1)
    {
        true => {
            Err(Error::invalid("a subquery that stands for one value gave several rows").into())
        }
        false => Ok(ColumnarValue::Scalar(true.into())),
    };
    let is_single = create_udf(
        "is_single",
        vec![DataType::Int64],
        DataType::Boolean,
        Volatility::Immutable,
        Arc::new(check),
    );
    if takes_any { Ok(value) } else { when(is_single.call(vec![total(count_all())?]), value).end() }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Scalar,
    Values,
}

/// A `LIMIT` of one or more changes nothing under `EXISTS`.
fn without_limit(plan: Arc<LogicalPlan>) -> Arc<LogicalPlan> {
    match &*plan {
        LogicalPlan::Limit(limit)
            if matches!(limit.get_skip_type(), Ok(SkipType::Literal(0)))
                && limit.fetch.as_deref() != Some(&lit(0_i64)) =>
        {
            limit.input.clone()
        }
        _ => plan,
    }
}

/// These steps would be applied to all of the outer rows' matches together, not to each one's.
fn check_correlation(subquery: &LogicalPlan, used_as: Use) -> Result<()> {
    let is_misplaced = |node: &LogicalPlan| match node {
        LogicalPlan::Window(_) | LogicalPlan::Limit(_) => true,
        LogicalPlan::Aggregate(aggregate) => {
            used_as == Use::Values && aggregate.group_expr.is_empty()
        }
        _ => false,
    };
    if subquery.exists(|node| Ok(is_misplaced(node) && is_correlated(node)))? {
        let what = "a subquery that reads the outer query's columns below a window, a LIMIT or, under IN or EXISTS, a total";
        return Err(unsupported(what).into());
    }
    Ok(())
}

fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}
