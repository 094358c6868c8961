//! Runs a SQL statement of any kind.

use std::time::{Duration, Instant};

use super::answer::Answer;
use super::resolve::Resolver;
use super::select::{Ready, Subject};
use super::{Warehouse, information};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::Moment;
use crate::sql::{Insert, Kind, Param, Signature, Statement};

/// How long a request waits for its `min_block`.
const BLOCK_PATIENCE: Duration = Duration::from_secs(10);
/// No chain adds so many in that time, so a later block is the caller's mistake and not a node's lag.
const MAX_BLOCKS_AHEAD: u64 = 10_000;

/// A statement, and how to run it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// One statement.
    pub sql: String,
    /// The values of `$1`, `$2` and so on, or of each `?`.
    pub params: Vec<Param>,
    /// Reads the tables as they were then.
    pub as_of: Option<Moment>,
    /// Waits until the chain has this block.
    pub min_block: Option<u64>,
    /// Has the answer say which sources it was chosen among, in [`Answer::why`].
    pub explain: bool,
    /// Refuses a statement that writes.
    pub read_only: bool,
}

impl Request {
    /// A statement without parameters, on the tables as they are now.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), ..Self::default() }
    }
}

impl Warehouse {
    /// Runs a statement that has no parameters.
    pub async fn sql(&self, sql: &str) -> Result<Answer> {
        self.execute(&Request::new(sql)).await
    }

    /// Runs a statement. Dropping the future cancels a query; a write then lands whole or not at all.
    pub async fn execute(&self, request: &Request) -> Result<Answer> {
        let (started, in_flight) = (Instant::now(), self.0.counters.begin());
        self.reach(request).await?;
        match self.query(request).await? {
            Ok(ready) => self
                .select(ready, request.as_of, started)
                .await
                .inspect(|answer| in_flight.end(answer)),
            Err(other) => {
                let mut answer = Box::pin(self.run_other(other, request)).await?;
                answer.why = request.explain.then(Vec::new);
                answer.timings.finish(started);
                Ok(answer)
            }
        }
    }

    /// Describes a statement without running it. With `params`, the columns are exactly those that
    /// it will give for them.
    pub async fn signature(&self, sql: &str, params: Option<&[Param]>) -> Result<Signature> {
        let request = Request { params: params.unwrap_or_default().to_vec(), ..Request::new(sql) };
        let mut types = vec![None; request.params.len()];
        let kind = match params {
            Some(_) => match self.query(&request).await? {
                Ok(ready) => {
                    return Ok(Signature {
                        params: types,
                        columns: Some(ready.prepared.planned.headings.clone()),
                    });
                }
                Err(kind) => kind,
            },
            None => {
                let statement = Statement::parse(sql)?;
                types = vec![None; statement.params];
                statement.kind
            }
        };
        let mut resolver = Resolver::new(self, None);
        let (query, columns) = match kind {
            Kind::Query(query) => (Some(query), Some(Vec::new())),
            Kind::Explain { .. } => (None, Some(super::explain::headings())),
            Kind::ShowTables | Kind::Describe(_) => {
                let answer = Box::pin(self.run_other(kind, &request)).await?;
                (
                    None,
                    Some(
                        answer.columns.into_iter().map(|column| (column.name, column.ty)).collect(),
                    ),
                )
            }
            Kind::Insert(insert) => {
                let (table, (width, placeholders)) =
                    (resolver.table(&insert.table).await?, insert.placeholders());
                let template = &resolver.shapes[table].definition.template;
                if !placeholders.is_empty() {
                    let targets = Insert::targets(&insert.columns, template, width)?;
                    let placed = placeholders
                        .into_iter()
                        .filter(|(number, _)| (1..=types.len()).contains(number))
                        .collect::<Vec<_>>();
                    placed.into_iter().for_each(|(number, at)| {
                        types[number - 1] = targets.get(at).map(|&at| template.columns[at].ty)
                    });
                }
                (insert.into_query(), None)
            }
            Kind::Correction(correction) => {
                let table = resolver.table(&correction.table).await?;
                (Some(correction.query(&resolver.shapes[table].definition.template)?), None)
            }
            Kind::Change(_) => (None, None),
        };
        let Some(query) = query.filter(|_| params.is_none()) else {
            return Ok(Signature { params: types, columns });
        };
        let scope = resolver.scope(&query).await?;
        let inferred = Signature::of(&query, types.len(), &scope, &resolver.shapes)?;
        Ok(Signature { columns: columns.and(inferred.columns), ..inferred })
    }

    /// The plan of a `SELECT`, or else the statement.
    pub(super) async fn query(
        &self,
        &Request { ref sql, ref params, as_of, explain: explains, .. }: &Request,
    ) -> Result<Result<Ready, Kind>> {
        let subject = Subject::Statement { sql: sql.clone(), params: params.clone() };
        if let Some(ready) = self.kept_plan(&subject, as_of).await? {
            return Ok(Ok(Ready { explains, ..ready }));
        }
        let statement = Statement::parse(sql)?;
        statement.check_params(params)?;
        let Kind::Query(query) = statement.kind else { return Ok(Err(statement.kind)) };
        let ready = Box::pin(self.plan(query, params, Resolver::new(self, as_of))).await?;
        self.0.plans.keep(subject, &ready.prepared);
        Ok(Ok(Ready { explains, ..ready }))
    }

    async fn run_other(
        &self,
        kind: Kind,
        Request { params, as_of, read_only, .. }: &Request,
    ) -> Result<Answer> {
        let answer = match kind {
            Kind::Query(query) => {
                return self
                    .select(
                        self.plan(query, params, Resolver::new(self, *as_of)).await?,
                        *as_of,
                        Instant::now(),
                    )
                    .await;
            }
            Kind::Explain { query, is_analyzed, is_verbose } => {
                let ready = self.plan(query, params, Resolver::new(self, *as_of)).await?;
                return self.explain(ready, *as_of, is_analyzed, is_verbose).await;
            }
            _ if as_of.is_some() => {
                return Err(Error::invalid("`asOf` goes only with SELECT and EXPLAIN"));
            }
            Kind::ShowTables => return information::show_tables(self).await,
            Kind::Describe(name) => return information::describe(self, &name).await,
            _ if *read_only => {
                let rule = "the request is read-only, and the statement writes";
                return Err(Error::new(ErrorKind::Forbidden, rule));
            }
            Kind::Insert(insert) => self.insert(insert, params).await?,
            Kind::Correction(correction) => self.correct(&correction, params).await?,
            Kind::Change(change) => self.change(change).await?,
        };
        self.note_write();
        Ok(answer)
    }

    /// Waits for the request's `min_block`, unless that could not help.
    pub(super) async fn reach(&self, request: &Request) -> Result<()> {
        let Some(block) = request.min_block else { return Ok(()) };
        let (chain, started) = (&self.0.ledgers.chain, Instant::now());
        let mut latest = chain.latest_block().await?;
        if block.saturating_sub(latest) > MAX_BLOCKS_AHEAD {
            return Err(Error::invalid(format!(
                "the chain is at block {latest}, and `minBlock` may be at most {MAX_BLOCKS_AHEAD} past that"
            )));
        }
        if latest < block {
            Statement::parse(&request.sql)?.check_params(&request.params)?;
        }
        while latest < block {
            if started.elapsed() > BLOCK_PATIENCE {
                let cause = format!(
                    "the chain is at block {latest}, and did not reach `minBlock` {block} in {BLOCK_PATIENCE:?}"
                );
                return Err(Error::new(ErrorKind::Conflict, cause));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
            latest = chain.latest_block().await?;
        }
        Ok(())
    }
}
