//! A query to a plan whose leaves are facts and cuboids.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};

use super::collecting::COLLECTING;
use super::context::logical_plan;
use super::execute::{Operators, beyond_the_engine};
use super::rewrite::Rewriter;
use super::session::SESSION;
use super::{Leaf, Param, Query, Scope, Source, TableShape};
use crate::error::{Error, Result};
use crate::schema::Type;
use crate::schema::syntax::with_deep_stack;

/// A `WITH` or a view that is read twice counts twice, so a short statement can have a huge plan.
const MAX_OPERATORS: usize = 5000;

/// Which aggregates are served from cuboids.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewrites {
    All,
    /// Those that only group by columns, which a cuboid does fastest even if it is not cached.
    Plain,
    None,
}

pub struct Planned {
    pub headings: Vec<(String, Type)>,
    /// Cuboids first.
    pub leaves: Vec<Leaf>,
    /// Why each aggregate that runs on the facts does.
    pub refusals: Vec<String>,
    /// Whether it must be planned again to run again, as when the time of planning is part of it.
    pub runs_once: bool,
    /// Whether a cuboid is computed from facts that the query itself might never get to, or has more
    /// groups than the query. It may then fail where the query would not.
    pub is_eager: bool,
    pub is_ordered: bool,
    pub(super) operators: Operators,
}

impl Planned {
    pub fn new(
        query: &Query,
        params: &[Param],
        scope: &Scope,
        tables: &[TableShape],
        rewrites: Rewrites,
    ) -> Result<Self> {
        guarded(|| {
            let (plan, headings) = logical_plan(query, Some(params), scope, tables)?;
            let runs_once = survey(&plan)?;
            let mut state = SESSION.serial.clone();
            state.mark_start_execution();
            let plan =
                SESSION.analyzer.execute_and_check(plan, state.config_options(), |_, _| {})?;
            let headings = headings.with_types(&plan, tables);
            let plan = SESSION.early.optimize(plan, &state, |_, _| {})?;
            let mut rewriter = Rewriter::new(tables, rewrites);
            let plan = SESSION.late.optimize(rewriter.rewrite(plan)?, &state, |_, _| {})?;
            Ok(Self {
                headings,
                leaves: leaves(&plan)?,
                refusals: rewriter.refusals,
                runs_once,
                is_eager: rewriter.is_eager,
                is_ordered: query.is_ordered(),
                operators: Operators::new(Arc::new(plan)),
            })
        })
    }
}

/// What a statement takes and gives, as far as that is known before it has its parameters.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The type of each parameter, where the statement shows it.
    pub params: Vec<Option<Type>>,
    /// The name and type of each column. None for a statement that writes.
    pub columns: Option<Vec<(String, Type)>>,
}

impl Signature {
    /// For a query with `count` parameters.
    pub(crate) fn of(
        query: &Query,
        count: usize,
        scope: &Scope,
        tables: &[TableShape],
    ) -> Result<Self> {
        guarded(|| {
            let (plan, headings) = logical_plan(query, None, scope, tables)?;
            survey(&plan)?;
            let mut inferred = plan.get_parameter_types()?;
            plan.apply_with_subqueries(|node| {
                node.apply_expressions(|expr| {
                    expr.apply(|part| {
                        if let Expr::Cast(cast) = part
                            && let Expr::Placeholder(placeholder) = &*cast.expr
                        {
                            inferred.insert(
                                placeholder.id.clone(),
                                Some(cast.field.data_type().clone()),
                            );
                        }
                        Ok(TreeNodeRecursion::Continue)
                    })
                })
            })?;
            let types: Vec<_> = (1..=count)
                .map(|number| inferred.remove(&format!("${number}")).flatten())
                .collect();
            let nulls = types
                .iter()
                .map(|ty| ty.as_ref().map_or(Ok(ScalarValue::Null), ScalarValue::try_from));
            let plan =
                plan.with_param_values(ParamValues::from(nulls.collect::<Result<Vec<_>, _>>()?))?;
            let plan = SESSION.analyzer.execute_and_check(
                plan,
                SESSION.serial.config_options(),
                |_, _| {},
            )?;
            let params = types.iter().map(|ty| Type::of(ty.as_ref()?)).collect();
            Ok(Self { params, columns: Some(headings.with_types(&plan, tables)) })
        })
    }
}

fn guarded<T>(planning: impl FnOnce() -> Result<T>) -> Result<T> {
    with_deep_stack(|| catch_unwind(AssertUnwindSafe(planning)))
        .unwrap_or_else(|_| Err(beyond_the_engine()))
}

/// Checks the plan's size, and returns whether it is good for one run only.
fn survey(plan: &LogicalPlan) -> Result<bool> {
    let (mut operators, mut runs_once) = (0, false);
    plan.apply_with_subqueries(|node| {
        operators += 1;
        if operators > MAX_OPERATORS {
            return Err(Error::too_large(format!("the statement's plan has more than {MAX_OPERATORS} steps")).into());
        }
        // A series may have been given bounds from the clock.
        runs_once |= matches!(node, LogicalPlan::TableScan(scan) if Leaf::behind(scan).is_none());
        node.apply_expressions(|expr| {
            runs_once |= expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(call) if call.func.signature().volatility == Volatility::Stable)))?;
            runs_once |= expr.exists(|part| Ok(matches!(part, Expr::WindowFunction(call) if COLLECTING.contains(&call.fun.name()))))?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(runs_once)
}

pub(super) fn leaves(plan: &LogicalPlan) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::<Leaf>::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            leaves
                .extend(Leaf::behind(scan).filter(|leaf| !leaves.iter().any(|each| each.is(leaf))));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    leaves.sort_by_key(|leaf| matches!(*leaf.source, Source::Facts(_)));
    Ok(leaves)
}
