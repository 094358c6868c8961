//! Builds the cuboid for an aggregate, and the plan that finishes the aggregate from it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Constraints, DataFusionError};
use datafusion::datasource::provider_as_source;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, AggregateFunctionParams};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    Aggregate, AggregateUDF, Case, Expr, Filter, Join, LogicalPlan, LogicalPlanBuilder, Projection,
    lit, when,
};

use super::Refusal;
use super::spine::{Spine, Step};
use crate::cube::{Function, Grouping, Measure, Output, State, Term};
use crate::schema::{Definition, Operation};
use crate::sql::exact::{DoubleSpread, Exact, Reads, Split};
use crate::sql::{Leaf, Source};

/// Qualifies the cuboid's columns, which are named by position.
const VIEW: &str = "#view";
/// Beside MIN, MAX and any with DISTINCT, the aggregates to which a value's repeats make no difference.
const IGNORE_REPEATS: [&str; 5] = ["approx_distinct", "bit_and", "bit_or", "bool_and", "bool_or"];

pub struct Lowered {
    pub plan: LogicalPlan,
    pub table: usize,
    /// How many of the aggregates are of this table's columns.
    pub measures: usize,
    /// Whether the cuboid is the aggregate itself, and whether it also has only columns and no filter.
    pub is_direct: bool,
    pub is_plain: bool,
    /// Whether it is grouped by the whole primary key, and so has a row for each fact.
    pub is_by_key: bool,
}

pub struct Lowering {
    spine: Spine,
    outputs: Vec<Output>,
    measures: usize,
}

impl Lowering {
    pub fn of(aggregate: &Aggregate, spine: Spine) -> Result<Lowered, Refusal> {
        let resolve = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|expr| spine.resolve(expr, aggregate.input.schema()))
                .collect::<Result<Vec<_>, _>>()
        };
        let call = |expr| match expr {
            Expr::AggregateFunction(call) if call.params.order_by.is_empty() => Ok(call),
            _ => Err("it has an aggregate that depends on the order of the facts".to_owned()),
        };
        let calls: Vec<_> =
            resolve(&aggregate.aggr_expr)?.into_iter().map(call).collect::<Result<_, _>>()?;
        let distinct_keys = grouping_set_to_exprlist(&aggregate.group_expr).map_err(failed)?;
        let keys = resolve(&distinct_keys.iter().copied().cloned().collect::<Vec<_>>())?;
        let has_sets = matches!(aggregate.group_expr.first(), Some(Expr::GroupingSet(_)));

        let mut lowering = Self { spine, outputs: Vec::new(), measures: 0 };
        let direct = (!has_sets).then(|| lowering.direct(&keys, &calls)).flatten();
        let is_direct = direct.is_some();
        let plan = match direct {
            Some(outputs) => {
                lowering.outputs = outputs;
                lowering.leaf()?
            }
            None => lowering.regrouped(aggregate, &distinct_keys, keys, calls)?,
        };
        let same_names = plan.schema().columns().into_iter().zip(aggregate.schema.iter());
        let same_names = same_names.map(|(column, (table, field))| {
            Expr::Column(column).alias_qualified(table.cloned(), field.name())
        });
        let plan = LogicalPlan::Projection(
            Projection::try_new(same_names.collect(), plan.into()).map_err(failed)?,
        );
        if !plan.schema().logically_equivalent_names_and_types(&aggregate.schema) {
            return Err("a view would give its columns other types".into());
        }
        let Self { spine, outputs, measures } = lowering;
        let is_column = |output: &Output| match output {
            Output::Dimension(term) | Output::Measure(Measure { of: Some(term), .. }) => {
                term.position().is_some()
            }
            _ => true,
        };
        let is_plain = is_direct && spine.filter.is_empty() && outputs.iter().all(is_column);
        let key = spine.definition.template.primary_key();
        let is_dimension = |&at: &usize| {
            outputs
                .contains(&Output::Dimension(Term::column(&spine.definition, Definition::OWN + at)))
        };
        let is_by_key = !key.is_empty() && key.iter().all(is_dimension);
        Ok(Lowered { plan, table: spine.table, measures, is_direct, is_plain, is_by_key })
    }

    /// The outputs of a cuboid that is the aggregate, if there is one.
    fn direct(&self, keys: &[Expr], calls: &[AggregateFunction]) -> Option<Vec<Output>> {
        let keys = keys
            .iter()
            .map(|key| self.spine.term(key).filter(Term::is_groupable).map(Output::Dimension));
        let measures = calls.iter().map(|call| {
            self.measure(call).filter(|measure| !is_spread_of_doubles(measure)).map(Output::Measure)
        });
        keys.chain(measures)
            .collect::<Option<Vec<_>>>()
            .filter(|outputs| self.spine.steps.is_empty() && !outputs.is_empty())
    }

    /// None unless the call, with its filter, is of the facts alone and has states.
    fn measure(&self, call: &AggregateFunction) -> Option<Measure> {
        let function = Exact::function_of(&call.func)
            .filter(|function| !call.params.distinct || is_extreme(*function))?;
        let argument = guarded_argument(&call.params)?;
        let (term, is_count) =
            (self.spine.term(&argument)?, function == Function::Basic(Operation::Count));
        if is_count && argument.as_literal().is_some_and(|value| !value.is_null()) {
            return Some(Measure { function, of: None });
        }
        (is_count || (term.is_groupable() && function.result_type(term.data_type()).is_some()))
            .then_some(Measure { function, of: Some(term) })
    }

    fn regrouped(
        &mut self,
        aggregate: &Aggregate,
        original_keys: &[&Expr],
        keys: Vec<Expr>,
        calls: Vec<AggregateFunction>,
    ) -> Result<LogicalPlan, Refusal> {
        self.outputs.push(Output::State(State::FACTS));
        let keys: Vec<_> =
            keys.into_iter().map(|key| self.over_dimensions(key)).collect::<Result<_, _>>()?;
        let mut calls: Vec<_> =
            calls.into_iter().map(|call| self.call(call)).collect::<Result<_, _>>()?;
        let mut steps = std::mem::take(&mut self.spine.steps);
        for step in &mut steps {
            let exprs: Vec<_> = match step {
                Step::Filter(condition) => vec![condition],
                Step::Join { join, facts_are_left } => {
                    let keys = join
                        .on
                        .iter_mut()
                        .map(|(left, right)| if *facts_are_left { left } else { right });
                    keys.chain(&mut join.filter).collect()
                }
            };
            for expr in exprs {
                *expr = self.over_dimensions(std::mem::take(expr))?;
            }
        }
        let has_sets = matches!(aggregate.group_expr.first(), Some(Expr::GroupingSet(_)));
        if steps.is_empty() && !has_sets {
            calls.iter_mut().for_each(|call| self.count_rows_if_distinct(call, &keys));
        }

        let mut plan = self.leaf()?;
        for step in steps {
            plan = match step {
                Step::Filter(condition) => {
                    LogicalPlan::Filter(Filter::try_new(condition, plan.into()).map_err(failed)?)
                }
                Step::Join { join, facts_are_left } => {
                    let (left, right) = if facts_are_left {
                        (plan.into(), join.right)
                    } else {
                        (join.left, plan.into())
                    };
                    let joined = Join::try_new(
                        left,
                        right,
                        join.on,
                        join.filter,
                        join.join_type,
                        join.join_constraint,
                        join.null_equality,
                        join.null_aware,
                    );
                    LogicalPlan::Join(joined.map_err(failed)?)
                }
            };
        }
        let key = |original: Expr| {
            let at = original_keys.iter().position(|each| **each == original).unwrap_or_default();
            keys[at].clone().alias(format!("#key {at}"))
        };
        let groups = match &aggregate.group_expr[..] {
            [sets @ Expr::GroupingSet(_)] => vec![
                sets.clone()
                    .map_children(|each| Ok(Transformed::yes(key(each))))
                    .map_err(failed)?
                    .data,
            ],
            _ => original_keys.iter().map(|each| key((*each).clone())).collect(),
        };
        let calls = calls
            .into_iter()
            .enumerate()
            .map(|(at, call)| Expr::AggregateFunction(call).alias(format!("#measure {at}")));
        Ok(LogicalPlan::Aggregate(
            Aggregate::try_new(plan.into(), groups, calls.collect()).map_err(failed)?,
        ))
    }

    /// The call that gives the same result from the cuboid's rows.
    fn call(&mut self, mut call: AggregateFunction) -> Result<AggregateFunction, Refusal> {
        // A filter that reads other tables stays where it is.
        let outer_filter = call.params.filter.take_if(|filter| self.spine.term(filter).is_none());
        let (func, args, inner_filter) = match self.measure(&call) {
            Some(measure) => {
                self.measures += usize::from(!call.params.args[0].column_refs().is_empty());
                let (func, args) = self.merged(&call, measure)?;
                call.params.distinct = false;
                (func, args, None)
            }
            None => {
                let own = |argument: &Expr| {
                    argument.any_column_refs() && self.spine.term(argument).is_some()
                };
                self.measures += usize::from(call.params.args.iter().all(own));
                let args = call.params.args.iter().map(|each| self.over_dimensions(each.clone()));
                let mut args: Vec<_> = args.collect::<Result<_, _>>()?;
                let function = Exact::function_of(&call.func);
                let ignores_repeats = call.params.distinct
                    || function.is_some_and(is_extreme)
                    || IGNORE_REPEATS.contains(&call.func.name());
                let is_exact = call.func.inner().is::<Exact>()
                    || (call.func.name() == "count" && args.len() == 1);
                let func = match function.filter(|_| is_exact) {
                    _ if ignores_repeats => call.func,
                    Some(function) => {
                        // A row that a join made up stands for itself.
                        args.push(
                            when(column(0).is_null(), lit(1_i64))
                                .otherwise(column(0))
                                .map_err(failed)?,
                        );
                        Exact::aggregate(function, Reads::WeightedValues)
                    }
                    None => {
                        return Err(format!(
                            "{} cannot be computed from partial results",
                            call.func.name()
                        ));
                    }
                };
                (func, args, call.params.filter)
            }
        };
        let filter = outer_filter
            .or(inner_filter)
            .map(|filter| self.over_dimensions(*filter))
            .transpose()?;
        Ok(AggregateFunction::new_udf(
            func,
            args,
            call.params.distinct,
            filter.map(Box::new),
            Vec::new(),
            None,
        ))
    }

    /// The aggregate that merges a measure's states, and its arguments.
    fn merged(
        &mut self,
        call: &AggregateFunction,
        mut measure: Measure,
    ) -> Result<(Arc<AggregateUDF>, Vec<Expr>), Refusal> {
        if is_extreme(measure.function) {
            return Ok((call.func.clone(), vec![self.output(Output::Measure(measure))]));
        }
        let (mut func, mut args) = (
            Exact::aggregate(measure.function, Reads::States(measure.input().clone())),
            Vec::new(),
        );
        if is_spread_of_doubles(&measure) {
            if self.spine.is_optional {
                return Err("it has a variance of doubles from the optional side of a join".into());
            }
            let [scale, units] =
                Split::scale_and_units(&guarded_argument(&call.params).unwrap_or_default());
            (func, measure.of) =
                (DoubleSpread::aggregate(call.func.clone()), self.spine.term(&units));
            args.push(self.over_dimensions(scale)?);
        }
        args.extend(measure.states().into_iter().map(|state| self.output(Output::State(state))));
        Ok((func, args))
    }

    /// Where the cuboid is grouped by just the keys and the value, each of its rows is a distinct one.
    fn count_rows_if_distinct(&self, call: &mut AggregateFunction, keys: &[Expr]) {
        let dimensions = self
            .outputs
            .iter()
            .enumerate()
            .filter(|(_, output)| matches!(output, Output::Dimension(_)));
        if let ("count", [value @ Expr::Column(_)]) = (call.func.name(), &call.params.args[..])
            && dimensions
                .map(|(at, _)| column(at))
                .all(|each| each == *value || keys.contains(&each))
        {
            (call.func, call.params.distinct) = (count_udaf(), false);
        }
    }

    /// Makes a dimension of each largest part of the expression that a fact decides.
    fn over_dimensions(&mut self, expr: Expr) -> Result<Expr, Refusal> {
        let lowered = expr.transform_down(|part| {
            Ok(
                match part
                    .any_column_refs()
                    .then(|| self.spine.term(&part))
                    .flatten()
                    .filter(Term::is_groupable)
                {
                    Some(term) => Transformed::new(
                        self.output(Output::Dimension(term)),
                        true,
                        TreeNodeRecursion::Jump,
                    ),
                    None => Transformed::no(part),
                },
            )
        });
        Ok(lowered.map_err(failed)?.data)
    }

    fn output(&mut self, output: Output) -> Expr {
        column(self.outputs.iter().position(|each| *each == output).unwrap_or_else(|| {
            self.outputs.push(output);
            self.outputs.len() - 1
        }))
    }

    fn leaf(&self) -> Result<LogicalPlan, Refusal> {
        let field = |(at, output): (usize, &Output)| {
            Ok(Field::new(at.to_string(), output.data_type()?, true))
        };
        let fields = self
            .outputs
            .iter()
            .enumerate()
            .map(field)
            .collect::<crate::Result<Vec<_>>>()
            .map_err(|error| error.message)?;
        let source = Source::View(Grouping::new(self.spine.filter.clone(), self.outputs.clone()));
        let leaf =
            Leaf::new(self.spine.table, source, Schema::new(fields).into(), Constraints::default());
        LogicalPlanBuilder::scan(VIEW, provider_as_source(Arc::new(leaf)), None)
            .and_then(LogicalPlanBuilder::build)
            .map_err(failed)
    }
}

/// A call's only argument, made NULL where its filter does not hold.
fn guarded_argument(call: &AggregateFunctionParams) -> Option<Expr> {
    let [value] = &call.args[..] else { return None };
    let guarded = |condition: &Expr| {
        Expr::Case(Case::new(None, vec![(condition.clone().into(), value.clone().into())], None))
    };
    let is_guarded = |condition: &&Expr| matches!(value, Expr::Case(case) if case.else_expr.is_none() && matches!(&case.when_then_expr[..], [(when, _)] if **when == **condition));
    Some(
        call.filter
            .as_deref()
            .filter(|condition| !is_guarded(condition))
            .map_or_else(|| value.clone(), guarded),
    )
}

fn is_extreme(function: Function) -> bool {
    matches!(function, Function::Basic(Operation::Min | Operation::Max))
}

fn is_spread_of_doubles(measure: &Measure) -> bool {
    matches!(measure.function, Function::Spread { .. }) && *measure.input() == DataType::Float64
}

fn column(at: usize) -> Expr {
    Expr::Column(Column::new(Some(VIEW), at.to_string()))
}

fn failed(error: DataFusionError) -> Refusal {
    format!("its plan cannot be rearranged: {}", error.message())
}
