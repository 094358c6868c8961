//! What DataFusion's planner may know: the relations that a statement names, and functions.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::TableFunctionArgs;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Constraint, Constraints, DFSchema, Result, TableReference};
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, LogicalPlanBuilder, ScalarUDF, TableSource,
    WindowUDF,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::planner::SqlToRel;
use datafusion::sql::sqlparser::ast;
use foldhash::HashMap;

use super::exact::{Convert, Tag, number_type};
use super::headings::Headings;
use super::respell::{self, SystemColumns};
use super::session::SESSION;
use super::spelling::{NUMBER, own_type};
use super::{Leaf, Param, Query, Source};
use crate::error::{Error, quoted};
use crate::schema::{Definition, Type, fold_case};

/// What each name that a query reads stands for. The keys are those of [`Query::relations`].
pub type Scope = HashMap<String, Relation>;

pub enum Relation {
    /// Its place among the statement's tables.
    Table(usize),
    View(Query, Scope),
    Rows(RecordBatch),
}

#[derive(Clone)]
pub struct TableShape {
    pub definition: Arc<Definition>,
    pub facts: u64,
}

pub struct Context<'a> {
    scope: &'a Scope,
    tables: &'a [TableShape],
    system: SystemColumns,
    sources: RefCell<HashMap<String, Arc<dyn TableSource>>>,
}

/// The plan as DataFusion's planner leaves it. Without `params`, placeholders stay in it.
pub fn logical_plan(
    query: &Query,
    params: Option<&[Param]>,
    scope: &Scope,
    tables: &[TableShape],
) -> Result<(LogicalPlan, Headings)> {
    let (ast, headings, system) = respell::for_datafusion(query, params, scope, tables)?;
    let context = Context { scope, tables, system, sources: RefCell::default() };
    Ok((
        SqlToRel::new(&context).sql_statement_to_plan(ast::Statement::Query(ast.into()))?,
        headings,
    ))
}

impl Context<'_> {
    fn source(&self, relation: &Relation) -> Result<Arc<dyn TableSource>> {
        Ok(match relation {
            Relation::Table(table) => provider_as_source(Arc::new(self.facts(*table))),
            Relation::Rows(rows) => provider_as_source(Arc::new(MemTable::try_new(
                rows.schema(),
                vec![vec![rows.clone()]],
            )?)),
            Relation::View(query, scope) => {
                let (plan, headings) = logical_plan(query, Some(&[]), scope, self.tables)?;
                let named = plan.schema().columns().into_iter().map(|column| {
                    let name = fold_case(&headings.of(&column.name));
                    Expr::Column(column).alias(name)
                });
                let plan = LogicalPlanBuilder::from(plan.clone()).project(named)?.build()?;
                provider_as_source(Arc::new(ViewTable::new(plan, None)))
            }
        })
    }

    /// It has only the system columns that the query names, so that `*` and `NATURAL JOIN` mostly
    /// need not be told to leave them out.
    fn facts(&self, table: usize) -> Leaf {
        let columns = &self.tables[table].definition.columns;
        let positions: Vec<_> =
            self.system.positions().chain(Definition::OWN..columns.len()).collect();
        let fields = positions.iter().map(|&at| {
            Field::new(
                fold_case(&columns[at].name),
                columns[at].ty.in_queries(),
                !columns[at].not_null,
            )
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let key: Vec<_> =
            (0..positions.len()).filter(|&at| columns[positions[at]].primary_key).collect();
        let key = Vec::from_iter((!key.is_empty()).then_some(Constraint::PrimaryKey(key)));
        Leaf::new(table, Source::Facts(positions), schema, Constraints::new_unverified(key))
    }
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let key = super::query::relation_key(name.schema(), name.table());
        if let Some(source) = self.sources.borrow().get(&key) {
            return Ok(source.clone());
        }
        let unknown = || Error::invalid(format!("no table is named {}", quoted(&key)));
        let source = self.source(self.scope.get(&key).ok_or_else(unknown)?)?;
        self.sources.borrow_mut().insert(key, source.clone());
        Ok(source)
    }

    fn get_table_function_source(
        &self,
        name: &str,
        arguments: Vec<Expr>,
    ) -> Result<Arc<dyn TableSource>> {
        let unknown = || {
            Error::invalid(format!(
                "no table function is named {}; SQL cannot read files",
                quoted(name)
            ))
        };
        let function = SESSION.serial.table_functions().get(name).ok_or_else(unknown)?;
        let simplifier =
            ExprSimplifier::new(SimplifyContext::builder().with_current_time().build());
        let constant =
            |argument| simplifier.simplify(simplifier.coerce(argument, &DFSchema::empty())?);
        let arguments = arguments.into_iter().map(constant).collect::<Result<Vec<_>>>()?;
        Ok(provider_as_source(function.create_table_provider_with_args(TableFunctionArgs::new(
            &arguments,
            &SESSION.serial,
        ))?))
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(name, schema))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &SESSION.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(Types))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        if let Some(number) = name.strip_prefix(NUMBER) {
            return Some(Convert::function(number_type(number)?, false).into());
        }
        if name.starts_with(Tag::PREFIX) {
            return Some(Tag::function(name).into());
        }
        let conversion = name.trim_start_matches("try_").strip_prefix("to_").and_then(own_type);
        let conversion =
            conversion.map(|to| Convert::function(to, name.starts_with("try_")).into());
        conversion.or_else(|| SESSION.functions.get(name).cloned())
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        SESSION.serial.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        SESSION.aggregates.get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        SESSION.serial.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        SESSION.serial.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        SESSION.functions.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        SESSION.serial.higher_order_functions().keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        SESSION.aggregates.keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        SESSION.serial.window_functions().keys().cloned().collect()
    }
}

/// Makes a type in a cast mean what it does in `CREATE TABLE`.
#[derive(Debug)]
struct Types;

impl TypePlanner for Types {
    fn plan_type_field(&self, declared: &ast::DataType) -> Result<Option<FieldRef>> {
        use ast::DataType as Sql;
        use ast::ExactNumberInfo::{Precision, PrecisionAndScale};
        let ty = match declared {
            Sql::Float(_) | Sql::Float4 | Sql::Real => Type::Double,
            Sql::Decimal(digits) | Sql::Numeric(digits)
                if matches!(digits, Precision(38) | PrecisionAndScale(38, 0)) =>
            {
                Type::Decimal { precision: 38, scale: 0 }
            }
            _ => return Ok(None),
        };
        Ok(Some(Field::new("", ty.in_queries(), true).into()))
    }
}
