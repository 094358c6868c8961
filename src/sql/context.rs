//! What DataFusion's planner may know: one table and five aggregates.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, TableReference, not_impl_err};
use datafusion::functions_aggregate::planner::AggregateFunctionPlanner;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::logical_plan::builder::LogicalTableSource;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, HigherOrderUDF, ScalarUDF, Signature, TableSource,
    Volatility, WindowUDF,
};

use crate::schema::{Column, Operation, fold_case};

static OPTIONS: LazyLock<ConfigOptions> = LazyLock::new(ConfigOptions::default);

pub struct Context {
    table: Arc<dyn TableSource>,
    /// Turns `count(*)` into `count(1)`.
    planners: [Arc<dyn ExprPlanner>; 1],
}

impl Context {
    pub fn new(columns: &[Column]) -> Self {
        let field = |column: &Column| Field::new(fold_case(&column.name), column.ty.arrow(), true);
        let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
        Self {
            table: Arc::new(LogicalTableSource::new(schema.into())),
            planners: [Arc::new(AggregateFunctionPlanner)],
        }
    }
}

impl ContextProvider for Context {
    fn get_table_source(&self, _: TableReference) -> Result<Arc<dyn TableSource>> {
        Ok(self.table.clone())
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        let operation = Operation::from_function(name)?;
        let signature = Signature::any(1, Volatility::Immutable);
        Some(Arc::new(Aggregate { operation, signature }.into()))
    }

    fn udaf_names(&self) -> Vec<String> {
        Operation::ALL.map(|operation| operation.function().into()).into()
    }

    fn options(&self) -> &ConfigOptions {
        &OPTIONS
    }

    fn get_function_meta(&self, _: &str) -> Option<Arc<ScalarUDF>> {
        None
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_window_meta(&self, _: &str) -> Option<Arc<WindowUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Stands for an aggregate in a plan. DataFusion's own sums wrap and refuse 256-bit columns, so
/// types and values both come from `cube`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Aggregate {
    operation: Operation,
    signature: Signature,
}

impl AggregateUDFImpl for Aggregate {
    fn name(&self) -> &str {
        self.operation.function()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Null)
    }

    fn accumulator(&self, _: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        not_impl_err!("aggregates are computed from cuboids")
    }
}
