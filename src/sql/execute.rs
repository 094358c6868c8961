//! Runs a plan, within a limit on memory. Dropping the future stops it.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::{FutureExt, TryStreamExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::interrupt::{self, WORKERS};
use super::leaf::{Feeds, PARALLEL_ROWS};
use super::session::SESSION;
use super::{Feed, Planned, results};
use crate::error::{Error, Result};
use crate::runtime::computing;
use crate::schema::syntax::with_deep_stack;

/// Arrow's text offsets are 32 bits wide, so no answer can be much larger.
const MAX_ANSWER_BYTES: usize = 1 << 30;
/// Operators that keep nothing from one run to the next, once they are reset.
const REUSABLE: [&str; 17] = [
    "AggregateExec",
    "BoundedWindowAggExec",
    "CoalescePartitionsExec",
    "CooperativeExec",
    "CrossJoinExec",
    "EmptyExec",
    "FilterExec",
    "GlobalLimitExec",
    "HashJoinExec",
    "LeafExec",
    "LocalLimitExec",
    "PlaceholderRowExec",
    "ProjectionExec",
    "SortExec",
    "SortExec(TopK)",
    "UnionExec",
    "WindowAggExec",
];

type Physical = Arc<dyn ExecutionPlan>;

/// Choosing operators takes longer than running them on a cached view, so they are kept for as long
/// as each leaf's rows stay of the same magnitude.
pub struct Operators {
    logical: Arc<LogicalPlan>,
    kept: Mutex<Option<(Vec<u32>, Physical)>>,
}

impl Operators {
    pub fn new(logical: Arc<LogicalPlan>) -> Self {
        Self { logical, kept: Mutex::default() }
    }
}

impl Planned {
    /// The answer's columns. There is a feed for each leaf.
    pub async fn run(&self, feeds: Vec<Feed>, memory: usize) -> Result<Vec<ArrayRef>> {
        let running = async {
            let rows: Vec<_> = feeds.iter().map(Feed::rows).collect();
            let ((operators, is_brief), task) = (self.physical(&rows)?, self.task(feeds, memory));
            let batches = if is_brief {
                collect(operators, task, memory).await?
            } else {
                let cancelled = CancellationToken::new();
                let (operators, _cancel) = (
                    interrupt::with_checks(operators, &cancelled)?,
                    cancelled.clone().drop_guard(),
                );
                let collecting =
                    cancelled.run_until_cancelled_owned(collect(operators, task, memory));
                WORKERS.spawn(collecting).await.ok().flatten().ok_or_else(beyond_the_engine)??
            };
            computing(batches.iter().map(RecordBatch::num_rows).sum::<usize>() as u64, || {
                results::columns(&batches, &self.headings)
            })
        };
        AssertUnwindSafe(running).catch_unwind().await.unwrap_or_else(|_| Err(beyond_the_engine()))
    }

    /// The operators, one to a line.
    pub fn describe(&self, rows: &[usize]) -> Result<String> {
        Ok(displayable(&*self.choose_operators(rows)?).indent(false).to_string())
    }

    /// The operators, and whether they are so few and small that they are best run on this thread.
    fn physical(&self, rows: &[usize]) -> Result<(Physical, bool)> {
        let magnitudes: Vec<_> = rows.iter().map(|rows| (rows / 1024 + 1).ilog2()).collect();
        let kept = self.operators.kept.lock().clone();
        let operators = match kept.filter(|(planned_for, _)| *planned_for == magnitudes) {
            Some((_, operators)) => operators,
            None => {
                let operators = self.choose_operators(rows)?;
                if operators.exists(|node| {
                    Ok(!REUSABLE.contains(&node.name()) || interrupt::can_spin(node))
                })? {
                    return Ok((operators, false));
                }
                self.operators.kept.lock().insert((magnitudes, operators)).1.clone()
            }
        };
        Ok((reset_plan_states(operators)?, rows.iter().sum::<usize>() < PARALLEL_ROWS))
    }

    fn choose_operators(&self, rows: &[usize]) -> Result<Physical> {
        self.leaves.iter().zip(rows).for_each(|(leaf, rows)| leaf.expect(*rows));
        let logical = &self.operators.logical;
        // On one core, a plain listing keeps the order of the facts.
        let is_listing = |node: &LogicalPlan| {
            matches!(
                node,
                LogicalPlan::Projection(_)
                    | LogicalPlan::Filter(_)
                    | LogicalPlan::Limit(_)
                    | LogicalPlan::SubqueryAlias(_)
                    | LogicalPlan::TableScan(_)
            )
        };
        with_deep_stack(|| {
            let is_parallel = rows.iter().sum::<usize>() >= PARALLEL_ROWS
                && logical.exists(|node| Ok(!is_listing(node)))?;
            let (planner, state) = (
                DefaultPhysicalPlanner::default(),
                if is_parallel { &SESSION.parallel } else { &SESSION.serial },
            );
            // It never waits, since no leaf reads anything until it runs.
            let operators = futures::executor::block_on(tokio::task::unconstrained(
                planner.create_physical_plan(logical, state),
            ))?;
            Ok(interrupt::with_pauses(operators)?)
        })
    }

    fn task(&self, feeds: Vec<Feed>, memory: usize) -> Arc<TaskContext> {
        let feeds = Feeds(self.leaves.iter().cloned().zip(feeds).collect());
        let config = SESSION.serial.config().clone().with_extension(Arc::new(feeds));
        let runtime = RuntimeEnv {
            memory_pool: Arc::new(GreedyMemoryPool::new(memory)),
            ..RuntimeEnv::clone(SESSION.serial.runtime_env())
        };
        let (functions, higher_order, aggregates, windows) =
            (HashMap::new(), HashMap::new(), HashMap::new(), HashMap::new());
        Arc::new(TaskContext::new(
            None,
            String::new(),
            config,
            functions,
            higher_order,
            aggregates,
            windows,
            runtime.into(),
        ))
    }
}

async fn collect(
    operators: Physical,
    task: Arc<TaskContext>,
    memory: usize,
) -> Result<Vec<RecordBatch>> {
    let mut stream = execute_stream(operators, task)?;
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = stream.try_next().await? {
        let sizes =
            batch.columns().iter().filter_map(|array| array.to_data().get_slice_memory_size().ok());
        bytes += sizes.sum::<usize>();
        if bytes > memory {
            return Err(Error::out_of_memory());
        }
        if bytes > MAX_ANSWER_BYTES {
            return Err(Error::too_large("an answer has at most 1 GiB; ask for fewer rows"));
        }
        batches.push(batch);
    }
    Ok(batches)
}

/// DataFusion panics on some arguments that it does not expect.
pub(super) fn beyond_the_engine() -> Error {
    Error::invalid("the query engine could not compute this statement")
}
