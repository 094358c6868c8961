//! Where a plan's rows come from. A leaf only says what it needs, and is fed anew for each run, so
//! one plan serves every state of its tables.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Constraints, Result, Statistics, internal_datafusion_err};
use datafusion::datasource::source_as_provider;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableScan, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use crate::cube::Grouping;
use crate::ledger::Scan;

/// Fewer facts are read on one core.
pub const PARALLEL_ROWS: usize = 50_000;

#[derive(Clone, Debug)]
pub struct Leaf {
    /// Its table's place among the statement's.
    pub table: usize,
    pub source: Arc<Source>,
    schema: SchemaRef,
    constraints: Constraints,
    /// How many rows it was last fed, which decides the order of joins.
    rows: Arc<Mutex<usize>>,
}

#[derive(Debug)]
pub enum Source {
    /// With the position in the table's definition of each of the leaf's columns.
    Facts(Vec<usize>),
    View(Grouping),
}

#[derive(Clone, Debug)]
pub enum Feed {
    Facts(Arc<Scan>),
    Rows(RecordBatch),
}

/// What one run feeds each leaf.
pub struct Feeds(pub Vec<(Leaf, Feed)>);

impl Leaf {
    pub(super) fn new(
        table: usize,
        source: Source,
        schema: SchemaRef,
        constraints: Constraints,
    ) -> Self {
        Self { table, source: source.into(), schema, constraints, rows: Arc::default() }
    }

    pub(super) fn behind(scan: &TableScan) -> Option<Self> {
        source_as_provider(&scan.source).ok()?.downcast_ref::<Self>().cloned()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
    }

    pub(super) fn expect(&self, rows: usize) {
        *self.rows.lock() = rows;
    }
}

impl Feed {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Facts(scan) => scan.facts as usize,
            Self::Rows(rows) => rows.num_rows(),
        }
    }
}

#[async_trait]
impl TableProvider for Leaf {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn constraints(&self) -> Option<&Constraints> {
        Some(&self.constraints)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let rows = *self.rows.lock();
        let partitions = if rows < PARALLEL_ROWS { 1 } else { state.config().target_partitions() };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(self.schema.project(&columns)?.into()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = properties.with_scheduling_type(SchedulingType::Cooperative).into();
        Ok(Arc::new(LeafExec { leaf: self.clone(), columns, rows, properties }))
    }
}

#[derive(Debug)]
struct LeafExec {
    leaf: Leaf,
    columns: Vec<usize>,
    rows: usize,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for LeafExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = if matches!(*self.leaf.source, Source::View(_)) { "view" } else { "facts" };
        let schema = self.schema();
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(f, "{}: {source}, rows={}, columns=[{}]", self.name(), self.rows, names.join(", "))
    }
}

impl ExecutionPlan for LeafExec {
    fn name(&self) -> &str {
        "LeafExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// Never exact, or a count would be folded into a plan that outlives it.
    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let statistics =
            Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Inexact(self.rows));
        Ok(Arc::new(statistics))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let feeds = context.session_config().get_extension::<Feeds>();
        let feed = feeds.and_then(|feeds| {
            Some(feeds.0.iter().find(|(leaf, _)| leaf.is(&self.leaf))?.1.clone())
        });
        let (schema, partitions) = (self.schema(), self.properties.partitioning.partition_count());
        let parts = match (
            feed.ok_or_else(|| internal_datafusion_err!("a table was not read"))?,
            &*self.leaf.source,
        ) {
            (Feed::Facts(scan), Source::Facts(positions)) => {
                let wanted: Vec<_> = self.columns.iter().map(|&at| positions[at]).collect();
                let parts =
                    scan.segments(partitions).into_iter().nth(partition).unwrap_or_default();
                stream::iter(parts).map(move |part| Ok(scan.read(part, &wanted)?)).boxed()
            }
            (Feed::Rows(rows), _) => {
                let [start, end] =
                    [partition, partition + 1].map(|at| rows.num_rows() * at / partitions);
                stream::iter([Ok(rows.slice(start, end - start).project(&self.columns)?)]).boxed()
            }
            _ => return Err(internal_datafusion_err!("a view was fed facts")),
        };
        let (size, named) = (context.session_config().batch_size(), schema.clone());
        let total_rows = self.rows;
        let most_memory = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(bytes) => bytes,
            _ => usize::MAX,
        };
        let batches = parts.map(move |part: Result<RecordBatch>| -> Result<_> {
            let (_, arrays, rows) = part?.into_parts();
            let part = RecordBatch::try_new_with_options(
                named.clone(),
                arrays,
                &RecordBatchOptions::new().with_row_count(Some(rows)),
            )?;
            // An operator that keeps a slice is charged for all that it was cut from.
            let charge = part.get_array_memory_size() * total_rows.div_ceil(size);
            let is_copied = rows > size && charge > most_memory / 8;
            Ok(stream::iter((0..rows).step_by(size)).map(move |start| {
                let slice = part.slice(start, size.min(rows - start));
                if is_copied { copy(&slice) } else { Ok(slice) }
            }))
        });
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(schema, batches.try_flatten()))))
    }
}

/// Into buffers of its own. Concatenating one batch alone would share them.
fn copy(slice: &RecordBatch) -> Result<RecordBatch> {
    Ok(concat_batches(slice.schema_ref(), [slice, &slice.slice(0, 0)])?)
}
