//! Keeps a long query from holding a thread once it is cancelled, or from holding up the server.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder,
};
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use super::session::SESSION;
use crate::runtime::STACK_BYTES;

/// Operators that can give many rows for each that they take, and so must pause by themselves.
const MULTIPLYING: [&str; 5] =
    ["CrossJoinExec", "HashJoinExec", "NestedLoopJoinExec", "RecursiveQueryExec", "UnnestExec"];

/// Where long queries run. With more threads than cores, one of them cannot shut out the rest.
pub static WORKERS: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(2 * rayon::current_num_threads())
        .thread_stack_size(STACK_BYTES)
        .thread_name("query");
    builder.build().expect("threads can be started")
});

type Physical = Arc<dyn ExecutionPlan>;

pub fn with_pauses(operators: Physical) -> Result<Physical> {
    let pausing = operators.transform_up(|node| match MULTIPLYING.contains(&node.name()) {
        true => Ok(Transformed::yes(Arc::new(CooperativeExec::new(node)) as Physical)),
        false => Ok(Transformed::no(node)),
    });
    Ok(pausing?.data)
}

/// A join whose condition never holds gives no rows to pause between.
pub fn can_spin(node: &Physical) -> bool {
    condition(node).is_some()
}

/// Makes each join's condition fail once `cancelled` is.
pub fn with_checks(operators: Physical, cancelled: &CancellationToken) -> Result<Physical> {
    let checked = operators.transform_up(|node| {
        let Some(filter) = condition(&node) else { return Ok(Transformed::no(node)) };
        let cancelled = cancelled.clone();
        let check = move |holds: &[ColumnarValue]| {
            if cancelled.is_cancelled() {
                exec_err!("the query was cancelled")
            } else {
                Ok(holds[0].clone())
            }
        };
        let check = create_udf(
            "unless_cancelled",
            vec![DataType::Boolean],
            DataType::Boolean,
            Volatility::Volatile,
            Arc::new(check),
        );
        let check = ScalarFunctionExpr::try_new(
            check.into(),
            vec![filter.expression().clone()],
            filter.schema(),
            SESSION.serial.config_options().clone(),
        )?;
        let filter = Some(JoinFilter::new(
            Arc::new(check),
            filter.column_indices().to_vec(),
            filter.schema().clone(),
        ));
        Ok(Transformed::yes(
            match (node.downcast_ref::<HashJoinExec>(), node.downcast_ref::<NestedLoopJoinExec>()) {
                (Some(join), _) => join.builder().with_filter(filter).build_exec()?,
                (_, Some(join)) => {
                    Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(filter).build()?)
                }
                _ => node,
            },
        ))
    });
    Ok(checked?.data)
}

fn condition(node: &Physical) -> Option<&JoinFilter> {
    let hashed = node.downcast_ref::<HashJoinExec>().and_then(HashJoinExec::filter);
    hashed.or_else(|| node.downcast_ref::<NestedLoopJoinExec>()?.filter())
}
