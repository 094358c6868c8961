//! Puts exact operations in place of DataFusion's, from the leaves of a plan up, so that each sees
//! the final types of its operands. DataFusion's own coercion is applied along the way.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr::{
    InSubquery, ScalarFunction, WindowFunctionDefinition, WindowFunctionParams,
};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    AggregateUDF, Cast, Expr, ExprSchemable, LogicalPlan, Operator, Projection, SortExpr, TryCast,
    Union, WindowFrameBound, WindowFrameUnits, cast, lit, when,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::arithmetic::{Arithmetic, Number};
use super::guards::{guard_argument, guard_divisors};
use super::lossy_cast::LossyCast;
use super::rounding::rounding;
use super::shield::{shield_keys, shield_nulls};
use super::times::{cast_in_micros, in_micros, keep_time_of_day, repeated};
use super::unify::{common_type, converted, read_as_number, unify};
use super::{Convert, Deferred, Exact, Tag};
use crate::schema::Type;
use crate::sql::bounded::bound_concatenation;
use crate::sql::collecting::bound_window;

#[derive(Debug)]
pub struct Analyzer;

/// Does the part of the analyzer's work without which the planner would refuse an operator.
#[derive(Debug)]
pub struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(
        &self,
        mut raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator as Sql;
        let (Ok(left), Ok(right)) = (raw.left.get_type(schema), raw.right.get_type(schema)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let operator = match raw.op {
            Sql::Plus => Operator::Plus,
            Sql::Minus => Operator::Minus,
            Sql::Multiply => Operator::Multiply,
            Sql::Divide => Operator::Divide,
            Sql::Modulo => Operator::Modulo,
            Sql::Eq | Sql::NotEq | Sql::Lt | Sql::LtEq | Sql::Gt | Sql::GtEq
                if left.is_binary() || right.is_binary() =>
            {
                unify([&mut raw.left, &mut raw.right], schema)?;
                return Ok(PlannerResult::Original(raw));
            }
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let is_interval = |ty: &DataType| matches!(ty, DataType::Interval(_));
        if operator == Operator::Multiply && is_interval(&left) != is_interval(&right) {
            let (interval, times) =
                if is_interval(&left) { (raw.left, raw.right) } else { (raw.right, raw.left) };
            return Ok(PlannerResult::Planned(repeated(interval, times)));
        }
        Ok(match left.is_temporal() || right.is_temporal() {
            true => PlannerResult::Original(raw),
            false => PlannerResult::Planned(Arithmetic::call(operator, raw.left, raw.right)),
        })
    }
}

impl AnalyzerRule for Analyzer {
    fn name(&self) -> &str {
        "exact"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_up_with_subqueries(|plan| analyze_node(plan).map(Transformed::yes))?.data)
    }
}

fn analyze_node(plan: LogicalPlan) -> Result<LogicalPlan> {
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    let mut coercion = TypeCoercionRewriter::new(&schema);
    let mut analyze = |expr: Expr| {
        let name = names.save(&expr);
        let expr = expr.transform_up(|expr| {
            let coerced = coercion.f_up(exact(expr, &schema)?)?.data;
            let coerced =
                coerced.map_children(|operand| Ok(Transformed::yes(cast_in_micros(operand))))?.data;
            in_micros(bound_concatenation(shield_nulls(cast_in_micros(coerced))), &schema)
                .map(Transformed::yes)
        });
        Ok(expr?.update_data(|expr| name.restore(expr)))
    };
    let mut plan = plan
        .map_expressions(|expr| match expr {
            Expr::GroupingSet(_) => expr.map_children(&mut analyze),
            _ => analyze(expr),
        })?
        .data;
    match &mut plan {
        LogicalPlan::Join(join) => {
            let mut both = DFSchema::clone(join.left.schema());
            both.merge(join.right.schema());
            join.on.iter_mut().try_for_each(|(left, right)| unify([left, right], &both))?;
        }
        LogicalPlan::Filter(filter) => {
            filter.predicate =
                std::mem::take(&mut filter.predicate).cast_to(&DataType::Boolean, &schema)?;
        }
        LogicalPlan::Limit(limit) => {
            limit.fetch.iter_mut().chain(&mut limit.skip).for_each(|count| read_as_number(count))
        }
        LogicalPlan::Union(Union { inputs, schema }) => {
            let column = |at: usize| {
                Vec::from_iter(
                    inputs.iter().map(|input| input.schema().field(at).data_type().clone()),
                )
            };
            let common: Vec<_> =
                (0..schema.fields().len()).map(|at| common_type(&column(at))).collect();
            inputs.iter_mut().try_for_each(|input| convert_columns(input, &common))?;
        }
        _ => {}
    }
    match coercion.coerce_plan(plan)?.recompute_schema()? {
        unnest @ LogicalPlan::Unnest(_) => shield_keys(unnest),
        other => Ok(other),
    }
}

fn convert_columns(plan: &mut Arc<LogicalPlan>, types: &[Option<DataType>]) -> Result<()> {
    let pairs = || plan.schema().iter().zip(types);
    if pairs().any(|((_, field), to)| to.as_ref().is_some_and(|to| to != field.data_type())) {
        let columns = pairs().map(|((table, field), to)| {
            let value = converted(
                Expr::from((table, field)),
                field.data_type(),
                to.as_ref().unwrap_or(field.data_type()),
            );
            value.alias_qualified(table.cloned(), field.name())
        });
        *plan = Arc::new(LogicalPlan::Projection(Projection::try_new(
            columns.collect(),
            plan.clone(),
        )?));
    }
    Ok(())
}

fn exact(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_number = |value: &Expr| value.get_type(schema).is_ok_and(|ty| Number::of(&ty).is_some());
    let is_lenient = matches!(expr, Expr::TryCast(_));
    match &mut expr {
        Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => {
            if is_number(&binary.left) && is_number(&binary.right) {
                return Ok(Arithmetic::call(
                    binary.op,
                    *binary.left.clone(),
                    *binary.right.clone(),
                ));
            }
            keep_time_of_day(&mut binary.left, &binary.right, schema)?;
            keep_time_of_day(&mut binary.right, &binary.left, schema)?;
        }
        Expr::BinaryExpr(binary) if is_comparison(binary.op) => {
            unify([&mut *binary.left, &mut *binary.right], schema)?
        }
        Expr::BinaryExpr(binary) if binary.op.is_logic_operator() => guard_divisors(binary)?,
        Expr::Negative(value) if is_number(value) => {
            return Ok(negated(std::mem::take(&mut **value)));
        }
        Expr::Between(range) => {
            unify([&mut *range.expr, &mut *range.low, &mut *range.high], schema)?
        }
        Expr::InList(list) => unify([&mut *list.expr].into_iter().chain(&mut list.list), schema)?,
        Expr::InSubquery(InSubquery { expr: value, subquery, .. }) => {
            let types =
                [value.get_type(schema)?, subquery.subquery.schema().field(0).data_type().clone()];
            if let Some(common) = common_type(&types) {
                **value = converted(std::mem::take(&mut **value), &types[0], &common);
                convert_columns(&mut subquery.subquery, &[Some(common)])?;
            }
        }
        Expr::Case(case) => {
            let (conditions, results): (Vec<_>, Vec<_>) = case
                .when_then_expr
                .iter_mut()
                .map(|(when, then)| (&mut **when, &mut **then))
                .unzip();
            unify(conditions.into_iter().chain(case.expr.as_deref_mut()), schema)?;
            unify(results.into_iter().chain(case.else_expr.as_deref_mut()), schema)?;
        }
        Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) => {
            if let Some(to) = Type::of(field.data_type())
                && Convert::is_needed(&value.get_type(schema)?, field.data_type())
            {
                return Ok(
                    Convert::function(to, is_lenient).call(vec![std::mem::take(&mut **value)])
                );
            }
            if LossyCast::is_needed(&value.get_type(schema)?, field.data_type()) {
                let to = cast_in_micros(cast(Expr::default(), field.data_type().clone()))
                    .get_type(schema)?;
                return Ok(LossyCast::call(to, is_lenient, std::mem::take(&mut **value)));
            }
        }
        Expr::ScalarFunction(call) => return exact_call(call.clone(), schema),
        Expr::AggregateFunction(call) => {
            guard_argument(call)?;
            choose_aggregate(&mut call.func, &call.params.args, schema)?;
        }
        Expr::WindowFunction(window) => {
            if let WindowFunctionDefinition::AggregateUDF(func) = &mut window.fun {
                choose_aggregate(func, &window.params.args, schema)?;
                bound_window(func);
            }
            if let ("lag" | "lead", [value, _, default]) =
                (window.fun.name(), &mut window.params.args[..])
            {
                unify([value, default], schema)?;
            }
            // Without offsets the two kinds of frame are the same, and only this one takes bytes.
            let WindowFunctionParams { window_frame: frame, order_by, .. } = &mut window.params;
            let is_plain =
                |end: &WindowFrameBound| end.is_unbounded() || *end == WindowFrameBound::CurrentRow;
            let is_bytes =
                |key: &SortExpr| key.expr.get_type(schema).is_ok_and(|ty| ty.is_binary());
            if frame.units == WindowFrameUnits::Range
                && is_plain(&frame.start_bound)
                && is_plain(&frame.end_bound)
                && order_by.iter().any(is_bytes)
            {
                frame.units = WindowFrameUnits::Groups;
            }
        }
        _ => {}
    }
    Ok(expr)
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

fn negated(value: Expr) -> Expr {
    Arithmetic::call(Operator::Minus, lit(0_i32), value)
}

fn exact_call(mut call: ScalarFunction, schema: &DFSchema) -> Result<Expr> {
    let function = call.func.inner().clone();
    if function.is::<Tag>() {
        let value = call.args.swap_remove(0);
        return if call.name() == Tag::NEGATIVE {
            exact(Expr::Negative(value.into()), schema)
        } else {
            Ok(value)
        };
    }
    if function.is::<Arithmetic>() {
        call.args.iter_mut().for_each(read_as_number);
    }
    if let Some(Deferred(inner, ..)) = function.downcast_ref() {
        unify(&mut call.args, schema)?;
        call.func = inner.clone();
        if let ("abs", [value]) = (inner.name(), &call.args[..])
            && value.get_type(schema)? == Type::Int320.arrow()
        {
            let is_negative = value.clone().lt(Convert::call(Type::Int320, lit(0)));
            return when(is_negative, negated(value.clone())).otherwise(value.clone());
        }
    }
    match call.name() {
        "ceil" | "floor" | "round" | "trunc" if !call.args.is_empty() => rounding(call, schema),
        _ => Ok(Expr::ScalarFunction(call)),
    }
}

fn choose_aggregate(
    function: &mut Arc<AggregateUDF>,
    arguments: &[Expr],
    schema: &DFSchema,
) -> Result<()> {
    if let (Some(exact), [argument]) = (function.inner().downcast_ref::<Exact>(), arguments)
        && let Some(built_in) = exact.leaves_to_datafusion(&argument.get_type(schema)?)
    {
        *function = built_in;
    }
    Ok(())
}
