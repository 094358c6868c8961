//! A DataFusion session in which `pg_catalog` describes the warehouse's tables and views.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use async_trait::async_trait;
use datafusion::catalog::{
    CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::DFSchema;
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::{MemTable, ViewTable};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::setup_pg_catalog;
use datafusion_postgres::pgwire::api::Type as WireType;

use crate::error::{Error, Result};
use crate::pgwire::types::on_wire;
use crate::schema::{Column, Type, fold_case};
use crate::warehouse::Warehouse;

const DATABASE: &str = "smartviews";
/// They make a value of any size, which the memory limit does not see.
const UNBOUNDED_FUNCTIONS: [&str; 7] =
    ["array_repeat", "array_resize", "generate_series", "lpad", "range", "repeat", "rpad"];

pub struct Mirror {
    pub context: SessionContext,
    schemas: Arc<MemoryCatalogProvider>,
    warehouse: Warehouse,
}

impl Mirror {
    pub fn new(warehouse: Warehouse, memory_bytes: usize) -> Result<Self> {
        let mut config = SessionConfig::new()
            .with_target_partitions(1)
            .with_default_catalog_and_schema(DATABASE, "public")
            .with_create_default_catalog_and_schema(false);
        config.options_mut().sql_parser.map_string_types_to_utf8view = false;
        let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
        let runtime = RuntimeEnvBuilder::new()
            .with_disk_manager_builder(no_disk)
            .with_memory_limit(memory_bytes, 1.0);
        let context = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
        let schemas = Arc::new(MemoryCatalogProvider::new());
        schemas.register_schema("information_schema", Arc::new(Information(warehouse.clone())))?;
        context.register_catalog(DATABASE, schemas.clone());
        setup_pg_catalog(&context, DATABASE, EmptyContextProvider).map_err(Error::internal)?;
        UNBOUNDED_FUNCTIONS.iter().for_each(|name| context.deregister_udf(name));
        Ok(Self { context, schemas, warehouse })
    }

    /// Whether a table or a view has the name, in any letter case.
    pub fn has(&self, name: &str) -> bool {
        let names = self.schemas.schema("public").map(|public| public.table_names());
        names.iter().flatten().any(|each| fold_case(each) == fold_case(name))
    }

    pub async fn refresh(&self) -> Result<()> {
        let public = MemorySchemaProvider::new();
        for listing in self.warehouse.listings(true).await? {
            // Views of different tables may share a name.
            if public.table_exist(&listing.name) {
                continue;
            }
            let schema =
                Arc::new(Schema::new(listing.columns.iter().map(field).collect::<Vec<_>>()));
            let empty: Arc<dyn TableProvider> = match listing.view {
                None => Arc::new(EmptyTable::new(schema)),
                Some((_, sql)) => {
                    let schema = Arc::new(DFSchema::try_from(schema)?);
                    let plan = LogicalPlan::EmptyRelation(EmptyRelation {
                        produce_one_row: false,
                        schema,
                    });
                    Arc::new(ViewTable::new(plan, Some(sql)))
                }
            };
            public.register_table(listing.name, empty)?;
        }
        self.schemas.register_schema("public", Arc::new(public))?;
        Ok(())
    }
}

/// Of an Arrow type that the catalog lists as the one in which the column's values are sent.
fn field(column: &Column) -> Field {
    let ty: DataType = match on_wire(column.ty) {
        WireType::NUMERIC => Type::Integer.arrow(),
        WireType::TEXT => Type::Text.arrow(),
        _ => column.ty.arrow(),
    };
    Field::new(&column.name, ty, !column.not_null)
}

/// The warehouse's `information_schema`, for queries that join it with the catalog or call
/// `current_schema()`.
struct Information(Warehouse);

impl fmt::Debug for Information {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("information_schema")
    }
}

#[async_trait]
impl SchemaProvider for Information {
    fn table_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn table_exist(&self, _: &str) -> bool {
        false
    }

    async fn table(
        &self,
        name: &str,
    ) -> datafusion::common::Result<Option<Arc<dyn TableProvider>>> {
        let sql = format!("SELECT * FROM information_schema.\"{}\"", name.replace('"', "\"\""));
        let columns = self.0.sql(&sql).await?.columns.into_iter();
        let batch = RecordBatch::try_from_iter(columns.map(|column| (column.name, column.values)))?;
        Ok(Some(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?)))
    }
}
