//! The names and types of an answer's columns.

use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use foldhash::HashMap;

use super::{Leaf, Source, TableShape};
use crate::schema::Type;

/// What to call each of a plan's columns, whose names are in lower case or made up.
#[derive(Default)]
pub struct Headings(pub HashMap<String, String>);

impl Headings {
    pub fn of(&self, name: &str) -> String {
        self.0.get(name).map_or(name, String::as_str).into()
    }

    /// `plan` has been analyzed, but not optimized. Values of other types are shown as text.
    pub fn with_types(&self, plan: &LogicalPlan, tables: &[TableShape]) -> Vec<(String, Type)> {
        let fields = plan.schema().fields().iter().enumerate();
        let typed = fields.map(|(at, field)| match Type::of(field.data_type()) {
            Some(Type::Int320) => {
                (self.of(field.name()), narrower_type(plan, at, tables).unwrap_or(Type::Int320))
            }
            ty => (self.of(field.name()), ty.unwrap_or(Type::Text)),
        });
        typed.collect()
    }
}

/// The type of the 256-bit column that a plan's column only passes on values of.
fn narrower_type(plan: &LogicalPlan, column: usize, tables: &[TableShape]) -> Option<Type> {
    let through = |expr: &Expr, input: &LogicalPlan| match expr.clone().unalias_nested().data {
        Expr::Column(name) => {
            narrower_type(input, input.schema().maybe_index_of_column(&name)?, tables)
        }
        Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => {
            narrower_type(
                input,
                input.schema().maybe_index_of_column(call.params.args[0].try_as_col()?)?,
                tables,
            )
        }
        Expr::ScalarFunction(call) => call.name().strip_prefix("to_")?.parse().ok(),
        _ => None,
    };
    match plan {
        LogicalPlan::TableScan(scan) => {
            let leaf = Leaf::behind(scan)?;
            let Source::Facts(positions) = &*leaf.source else { return None };
            Some(tables[leaf.table].definition.columns[positions[column]].ty)
        }
        LogicalPlan::Projection(projection) => through(&projection.expr[column], &projection.input),
        LogicalPlan::Aggregate(aggregate) => {
            let keys = aggregate.schema.fields().len() - aggregate.aggr_expr.len();
            match column.checked_sub(keys) {
                Some(measure) => through(&aggregate.aggr_expr[measure], &aggregate.input),
                None => through(
                    &Expr::Column(plan.schema().columns().swap_remove(column)),
                    &aggregate.input,
                ),
            }
        }
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            through(&distinct.select_expr[column], &distinct.input)
        }
        LogicalPlan::SubqueryAlias(alias) => narrower_type(&alias.input, column, tables),
        LogicalPlan::Union(union) => {
            let types: Vec<_> =
                union.inputs.iter().map(|input| narrower_type(input, column, tables)).collect();
            types[0].filter(|first| types.iter().all(|each| *each == Some(*first)))
        }
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Distinct(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Join(_) => {
            let same = Expr::Column(plan.schema().columns().swap_remove(column));
            plan.inputs().into_iter().find_map(|input| through(&same, input))
        }
        _ => None,
    }
}
