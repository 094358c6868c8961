//! Reads a DataFusion plan as a [`Query`], from the table upwards.

use std::collections::HashSet;

use arrow::compute::SortOptions;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::{AggregateFunction, AggregateFunctionParams};
use datafusion::logical_expr::{Distinct, Expr, FetchType, LogicalPlan, SkipType};

use super::{Query, unsupported};
use crate::error::{Error, Result, quoted};
use crate::schema::{Column, Grouping, Measure, Operation};

/// The query's outputs are the plan's columns, in order.
pub fn query(plan: &LogicalPlan, columns: &[Column]) -> Result<Query> {
    let [input] = plan.inputs()[..] else {
        return match plan {
            LogicalPlan::TableScan(_) => Ok(Query::of_facts(columns)),
            _ => Err(unsupported("a query that is not over one table")),
        };
    };
    let mut query = self::query(input, columns)?;
    if query.outputs.len() != input.schema().fields().len() {
        return Err(unsupported(quoted(&input.display().to_string())));
    }
    let source = |expr| Ok::<_, Error>(query.outputs[position(expr, input.schema())?]);
    match plan {
        LogicalPlan::Projection(projection) => {
            let kept = projection.expr.iter().map(|expr| position(expr, input.schema()));
            let kept = kept.collect::<Result<Vec<_>>>()?;
            query.outputs = kept.iter().map(|&at| query.outputs[at]).collect();
            query.headings = kept.iter().map(|&at| query.headings[at].clone()).collect();
        }
        LogicalPlan::Aggregate(aggregate) if query.grouping.is_none() => {
            // A key that is given twice is one column of the plan.
            let mut seen = HashSet::new();
            let keys = aggregate
                .group_expr
                .iter()
                .filter(|key| seen.insert(key.schema_name().to_string()));
            let fields = keys.map(source).collect::<Result<_>>()?;
            let measures = aggregate.aggr_expr.iter().map(|expr| measure(expr, source));
            let grouping = Grouping { fields, measures: measures.collect::<Result<_>>()? };
            return Query::of_grouping(grouping, columns);
        }
        LogicalPlan::Distinct(Distinct::All(_)) if query.grouping.is_none() => {
            let grouping = Grouping { fields: query.outputs, measures: Vec::new() };
            return Query::of_grouping(grouping, columns);
        }
        LogicalPlan::Sort(sort) => {
            let keys = sort.expr.iter().map(|key| {
                let options = SortOptions { descending: !key.asc, nulls_first: key.nulls_first };
                Ok((source(&key.expr)?, options))
            });
            query.order = keys.collect::<Result<_>>()?;
        }
        LogicalPlan::Limit(limit) => {
            let (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(fetch))) =
                (limit.get_skip_type(), limit.get_fetch_type())
            else {
                return Err(Error::invalid("LIMIT and OFFSET take whole numbers from 0 up"));
            };
            (query.offset, query.limit) = (skip as u64, fetch.map(|rows| rows as u64));
        }
        LogicalPlan::SubqueryAlias(_) => {}
        other => return Err(unsupported(quoted(&other.display().to_string()))),
    }
    Ok(query)
}

fn position(expr: &Expr, schema: &DFSchema) -> Result<usize> {
    match expr {
        Expr::Alias(alias) => position(&alias.expr, schema),
        Expr::Column(column) => schema.index_of_column(column).map_err(Error::invalid),
        other => Err(unsupported_expression(other)),
    }
}

fn measure<'a>(expr: &'a Expr, source: impl Fn(&'a Expr) -> Result<usize>) -> Result<Measure> {
    match expr {
        Expr::Alias(alias) => measure(&alias.expr, source),
        Expr::AggregateFunction(AggregateFunction {
            func,
            params: AggregateFunctionParams { args, distinct: false, filter: None, .. },
        }) => match (Operation::from_function(func.name()), &args[..]) {
            (Some(Operation::Count), [Expr::Literal(value, _)]) if !value.is_null() => {
                Ok(Measure::Facts)
            }
            (Some(operation), [argument]) => Ok(Measure::Of(operation, source(argument)?)),
            _ => Err(unsupported_expression(expr)),
        },
        other => Err(unsupported_expression(other)),
    }
}

fn unsupported_expression(expr: &Expr) -> Error {
    unsupported(format!("the expression {}", quoted(&expr.human_display().to_string())))
}
