//! `pg_catalog`, by which clients find tables and columns. Its queries run apart from the
//! warehouse's, over empty copies of the tables, with no disk.

mod absent;
mod columns;
mod expressions;
mod mirror;
mod rewrite;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execute_stream;
use datafusion::sql::parser::Statement as Planned;
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::PG_CATALOG_TABLES;
use datafusion_postgres::datafusion_pg_catalog::sql::PostgresCompatibilityParser;
use futures::TryStreamExt;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::mirror::Mirror;
use super::settings::Settings;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::schema::{Type, syntax};
use crate::sql::Param;
use crate::warehouse::{AnswerColumn, Signature, Warehouse};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MEMORY_BYTES: usize = 256 << 20;
const MAX_OPERATORS: usize = 2_000;
/// Those that need no brackets.
const BARE_FUNCTIONS: [&str; 4] =
    ["current_catalog", "current_schema", "current_user", "session_user"];
/// Those whose names do not start with `pg_`.
const FUNCTIONS: [&str; 12] = [
    "col_description",
    "current_database",
    "current_schemas",
    "current_setting",
    "format_type",
    "has_database_privilege",
    "has_schema_privilege",
    "has_table_privilege",
    "obj_description",
    "quote_ident",
    "to_regtype",
    "version",
];

static PARSER: LazyLock<PostgresCompatibilityParser> =
    LazyLock::new(PostgresCompatibilityParser::new);

pub struct Catalog {
    warehouse: Warehouse,
    /// Made on first use, and kept so that OIDs stay the same.
    mirror: OnceCell<Arc<Mirror>>,
}

/// Whether a statement reads one of the catalog's tables or calls one of its functions.
pub fn is_named_in(tokens: &[TokenWithSpan]) -> bool {
    let token = |at: usize| tokens.get(at).map(|each| &each.token);
    (0..tokens.len()).any(|at| {
        let Some(Token::Word(word)) = token(at) else { return false };
        let is_among =
            |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(&word.value));
        let has_prefix = word.value.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("pg_"));
        match (token(at.wrapping_sub(1)), token(at + 1)) {
            (_, Some(Token::Period)) => is_among(&["pg_catalog"]),
            _ if word.quote_style.is_none() && is_among(&BARE_FUNCTIONS) => true,
            (_, Some(Token::LParen)) => has_prefix || is_among(&FUNCTIONS),
            (Some(Token::Word(before)), _) => {
                matches!(before.keyword, Keyword::FROM | Keyword::JOIN)
                    && is_among(PG_CATALOG_TABLES)
            }
            _ => false,
        }
    })
}

impl Catalog {
    pub fn new(warehouse: Warehouse) -> Self {
        Self { warehouse, mirror: OnceCell::new() }
    }

    pub async fn signature(&self, sql: &str, settings: &Settings) -> Result<Signature> {
        let describe = async |_: &Mirror, plan: LogicalPlan| {
            let mut types = plan.get_parameter_types()?;
            let count = types.keys().filter_map(|name| name.get(1..)?.parse::<u16>().ok()).max();
            let param = |number| Type::of(&types.remove(&format!("${number}"))??);
            let params = (1..=count.unwrap_or(0)).map(param).collect();
            let headings = plan.schema().fields().iter().map(|field| columns::heading(field));
            Ok(Signature { params, columns: Some(headings.collect()) })
        };
        self.with_plan(sql, None, settings, describe).await
    }

    pub async fn query(
        &self,
        sql: &str,
        params: Vec<Param>,
        settings: &Settings,
    ) -> Result<Vec<AnswerColumn>> {
        let run = async |mirror: &Mirror, plan: LogicalPlan| {
            let operators = mirror.context.state().create_physical_plan(&plan).await?;
            // A join that never paused could not be cancelled.
            let pausing = operators.transform_up(|node| {
                Ok(Transformed::yes(Arc::new(CooperativeExec::new(node)) as _))
            })?;
            let mut stream = execute_stream(pausing.data, mirror.context.task_ctx())?;
            let (mut batches, mut bytes) = (Vec::new(), 0);
            while let Some(batch) = stream.try_next().await? {
                bytes += batch.get_array_memory_size();
                if bytes > MEMORY_BYTES {
                    return Err(Error::too_large("the answer from pg_catalog is too large"));
                }
                batches.push(batch);
            }
            columns::of(&stream.schema(), &batches)
        };
        self.with_plan(sql, Some(params), settings, run).await
    }

    /// Plans the statement and does `work`, on a stack deep enough for any that the parser allows.
    async fn with_plan<T: Send + 'static>(
        &self,
        sql: &str,
        params: Option<Vec<Param>>,
        settings: &Settings,
        work: impl AsyncFnOnce(&Mirror, LogicalPlan) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let make = async || Mirror::new(self.warehouse.clone(), MEMORY_BYTES).map(Arc::new);
        let mirror = self.mirror.get_or_try_init(make).await?.clone();
        let (sql, settings, abandoned) =
            (sql.to_owned(), settings.clone(), CancellationToken::new());
        let _abandon_on_drop = abandoned.clone().drop_guard();
        let running = tokio::task::spawn_blocking(move || {
            let steps = async {
                mirror.refresh().await?;
                check(&sql, &mirror)?;
                let statement =
                    PARSER.parse(&sql).map_err(Error::invalid)?.pop().ok_or_else(not_a_query)?;
                let statement = rewrite::for_datafusion(statement, params.as_deref(), &settings)?;
                work(&mirror, plan(&mirror, statement).await?).await
            };
            syntax::with_deep_stack(|| {
                Handle::current().block_on(abandoned.run_until_cancelled(steps))
            })
        });
        let finished = tokio::time::timeout(TIME_LIMIT, running).await.ok().transpose()?.flatten();
        finished.unwrap_or_else(|| {
            Err(Error::new(
                ErrorKind::Timeout,
                format!("the query of pg_catalog took over {TIME_LIMIT:?}"),
            ))
        })
    }
}

/// This comes before the compatibility parser, which has no limits of its own and drops subqueries.
fn check(sql: &str, mirror: &Mirror) -> Result<()> {
    let Ok([query @ ast::Statement::Query(_)]) =
        <[_; 1]>::try_from(syntax::parse(syntax::tokens(sql)?)?)
    else {
        return Err(not_a_query());
    };
    let (relations, _) = resolve_table_references(&Planned::Statement(query.into()), true)?;
    match relations
        .iter()
        .find(|each| matches!(each.schema(), None | Some("public")) && mirror.has(each.table()))
    {
        None => Ok(()),
        Some(own) => Err(Error::invalid(format!(
            "reading {} together with pg_catalog or its functions is not supported",
            quoted(own.table())
        ))),
    }
}

fn not_a_query() -> Error {
    Error::invalid("anything but SELECT is not supported on pg_catalog")
}

async fn plan(mirror: &Mirror, statement: ast::Statement) -> Result<LogicalPlan> {
    let plan =
        mirror.context.state().statement_to_plan(Planned::Statement(statement.into())).await?;
    // Each use of a WITH query is a copy of it, so a short text can make a vast plan.
    let mut operators = 0;
    plan.apply_with_subqueries(|_| {
        operators += 1;
        Ok(if operators > MAX_OPERATORS {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    })?;
    if operators > MAX_OPERATORS {
        return Err(Error::too_large(format!("the plan has more than {MAX_OPERATORS} steps")));
    }
    let only_reads =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    only_reads.verify_plan(&plan)?;
    Ok(plan)
}
