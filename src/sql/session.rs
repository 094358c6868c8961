//! DataFusion's functions and rules, set up once. It is given no catalog and no disk.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion::logical_expr::{AggregateUDF, Expr, LogicalPlan, ScalarUDF};
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{Analyzer, ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::prelude::SessionConfig;

use super::bounded::Bounded;
use super::exact::{self, Deferred, Exact};
use super::set_operations::NumberCopies;
use super::subqueries::SpellOutSubqueries;

pub static SESSION: LazyLock<Session> = LazyLock::new(Session::new);

pub struct Session {
    /// For plans on one core, where small inputs are fastest, and on all.
    pub serial: SessionState,
    pub parallel: SessionState,
    pub planners: Vec<Arc<dyn ExprPlanner>>,
    pub functions: HashMap<String, Arc<ScalarUDF>>,
    pub aggregates: HashMap<String, Arc<AggregateUDF>>,
    pub analyzer: Analyzer,
    /// The rules to apply before aggregates are matched with cuboids, and those that would hide
    /// what an aggregate is of.
    pub early: Optimizer,
    pub late: Optimizer,
}

impl Session {
    fn new() -> Self {
        let serial = state(1);
        let (mut early, mut late) =
            (Vec::new(), Vec::<Arc<dyn OptimizerRule + Send + Sync>>::new());
        for rule in Optimizer::new().rules {
            match rule.name() {
                "single_distinct_aggregation_to_group_by" => late.push(Arc::new(SingleDistinct)),
                "common_sub_expression_eliminate"
                | "extract_leaf_expressions"
                | "push_down_leaf_projections" => late.push(rule),
                "optimize_projections" => {
                    early.push(rule.clone());
                    late.push(rule);
                }
                _ => early.push(rule),
            }
        }
        let functions = serial
            .scalar_functions()
            .iter()
            .map(|(name, each)| (name.clone(), Bounded::wrap(Deferred::wrap(each))));
        let mut aggregates: HashMap<_, _> = serial
            .aggregate_functions()
            .iter()
            .map(|(name, each)| (name.clone(), Exact::replace(each)))
            .collect();
        // Other engines' names for them.
        aggregates.insert("variance".into(), aggregates["var"].clone());
        let mut functions: HashMap<_, _> = functions.collect();
        functions.insert("sign".into(), functions["signum"].clone());
        let operators: Arc<dyn ExprPlanner> = Arc::new(exact::Operators);
        Self {
            parallel: state(rayon::current_num_threads()),
            planners: [&[operators], serial.expr_planners()].concat(),
            functions,
            aggregates,
            analyzer: Analyzer::with_rules(vec![
                Arc::new(ResolveGroupingFunction::new()),
                Arc::new(NumberCopies),
                Arc::new(SpellOutSubqueries),
                Arc::new(exact::Analyzer),
            ]),
            early: Optimizer::with_rules(early),
            late: Optimizer::with_rules(late),
            serial,
        }
    }
}

fn state(cores: usize) -> SessionState {
    let mut config = SessionConfig::new()
        .with_target_partitions(cores)
        .with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.map_string_types_to_utf8view = false;
    options.execution.time_zone = Some("UTC".into());
    // It objects to differences in nullability alone.
    options.execution.skip_physical_aggregate_schema_check = true;
    // They tie a plan to one run, and no leaf could use them.
    options.optimizer.enable_dynamic_filter_pushdown = false;
    options.optimizer.enable_topk_dynamic_filter_pushdown = false;
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = RuntimeEnvBuilder::new().with_disk_manager_builder(no_disk).build_arc();
    let builder = SessionStateBuilder::new().with_config(config).with_default_features();
    builder.with_runtime_env(runtime.expect("it touches no disk")).build()
}

/// DataFusion's rule, except where it would sum sums: an exact sum is wider than its values.
#[derive(Debug)]
struct SingleDistinct;

impl OptimizerRule for SingleDistinct {
    fn name(&self) -> &str {
        "single_distinct"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let is_sum = |each: &Expr| matches!(each, Expr::AggregateFunction(call) if call.func.name() == "sum" && !call.params.distinct);
        match &plan {
            LogicalPlan::Aggregate(aggregate) if aggregate.aggr_expr.iter().any(is_sum) => {
                Ok(Transformed::no(plan))
            }
            _ => SingleDistinctToGroupBy::new().rewrite(plan, config),
        }
    }
}
