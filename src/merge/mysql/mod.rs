//! The roll-up and merge as SQL: fill a temporary table, then `GROUP BY` with SUM, MIN and MAX.

mod wire;

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Row, raw_sql};
use tokio::sync::Semaphore;

use self::wire::WireColumn;
use super::Merge;
use crate::cube::{Combine, Cuboid};
use crate::error::Result;
use crate::mysql::{CONNECTIONS, MySql};
use crate::runtime::computing;
use crate::schema::batch_of;

/// The smallest `max_allowed_packet` that any server has by default is four times this.
const STATEMENT_BYTES: usize = 1 << 20;
/// Past this many values, the table might not fit `max_heap_table_size`. On disk it is MyISAM,
/// since InnoDB takes only half as many columns as a view may have.
const MAX_VALUES_IN_MEMORY: usize = 8 << 20;
/// A merge that takes this long, and a second more for each `VALUES_PER_SECOND`, has hung.
const TIMEOUT: Duration = Duration::from_secs(30);
const VALUES_PER_SECOND: usize = 10_000;

pub struct MySqlMerge {
    mysql: MySql,
    /// Merges queue here, so that waiting for the pool always means that MySQL is down.
    slots: Semaphore,
}

impl MySqlMerge {
    pub fn new(mysql: MySql) -> Self {
        Self { mysql, slots: Semaphore::new(CONNECTIONS as usize - 2) }
    }

    async fn run(&self, cuboid: &Cuboid, input: &RecordBatch) -> sqlx::Result<RecordBatch> {
        let combines = cuboid.states.iter().map(|state| Some(state.part.combine()));
        let combines: Vec<_> = cuboid.dimensions.iter().map(|_| None).chain(combines).collect();
        let mut columns = computing(input.num_rows() as u64, || {
            let wire = |(array, combine)| WireColumn::new(array, combine == Some(Combine::Sum));
            input
                .columns()
                .iter()
                .zip(combines.iter().copied())
                .map(wire)
                .collect::<Result<Vec<_>>>()
        })
        .map_err(as_sqlx)?;

        let mut connection = self.mysql.pool.acquire().await?;
        let mut sql = create_table(&columns, input.num_rows());
        let mut next = 0;
        while push_insert(&mut sql, &columns, &mut next, input.num_rows()) {
            raw_sql(AssertSqlSafe(std::mem::take(&mut sql))).execute(&mut *connection).await?;
        }
        sql += &group_by(&combines);
        let mut groups = 0;
        let mut results = raw_sql(AssertSqlSafe(sql)).fetch(&mut *connection);
        while let Some(row) = results.try_next().await? {
            for (position, column) in columns.iter_mut().enumerate() {
                column.read(row.try_get_unchecked(position)?).map_err(as_sqlx)?;
            }
            groups += 1;
        }
        let arrays = columns.into_iter().map(WireColumn::finish).collect::<Result<_>>();
        arrays.and_then(|arrays| batch_of(arrays, groups)).map_err(as_sqlx)
    }
}

#[async_trait]
impl Merge for MySqlMerge {
    fn kind(&self) -> &'static str {
        "mysql"
    }

    async fn merge(
        &self,
        cuboid: &Cuboid,
        cached: Option<RecordBatch>,
        deltas: RecordBatch,
    ) -> Result<RecordBatch> {
        let input = concat_batches(deltas.schema_ref(), cached.iter().chain([&deltas]))?;
        if input.num_rows() == 0 {
            return Ok(input);
        }
        let _slot = self.slots.acquire().await;
        let attempts = async {
            match self.run(cuboid, &input).await {
                // The connection was lost, and its temporary table with it.
                Err(sqlx::Error::Io(_)) => self.run(cuboid, &input).await,
                outcome => outcome,
            }
        };
        let seconds = input.num_rows() * input.num_columns() / VALUES_PER_SECOND;
        let outcome =
            tokio::time::timeout(TIMEOUT + Duration::from_secs(seconds as u64), attempts).await;
        let outcome = outcome.unwrap_or_else(|elapsed| Err(sqlx::Error::Io(elapsed.into())));
        outcome.map_err(|error| self.mysql.failure(error))
    }
}

fn as_sqlx(error: crate::Error) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}

/// Dropping first means that a cancelled merge can leave no rows for the next on its connection.
fn create_table(columns: &[WireColumn], rows: usize) -> String {
    let definitions: Vec<_> = columns
        .iter()
        .enumerate()
        .map(|(at, column)| format!("c{at} {}", column.sql_type()))
        .collect();
    let engine = if rows * columns.len() <= MAX_VALUES_IN_MEMORY { "MEMORY" } else { "MyISAM" };
    format!(
        "DROP TEMPORARY TABLE IF EXISTS smartviews_merge;\
         CREATE TEMPORARY TABLE smartviews_merge ({}) ENGINE={engine};",
        definitions.join(",")
    )
}

/// Adds rows from `next` on, up to a statement's size. Returns whether any are left.
fn push_insert(sql: &mut String, columns: &[WireColumn], next: &mut usize, rows: usize) -> bool {
    sql.push_str("INSERT INTO smartviews_merge VALUES ");
    loop {
        for (position, column) in columns.iter().enumerate() {
            sql.push(if position == 0 { '(' } else { ',' });
            column.write(*next, sql);
        }
        *next += 1;
        if *next == rows || sql.len() >= STATEMENT_BYTES {
            sql.push(')');
            return *next < rows;
        }
        sql.push_str("),");
    }
}

/// `combines` has none for each dimension.
fn group_by(combines: &[Option<Combine>]) -> String {
    let output = |(at, combine): (usize, &Option<Combine>)| match combine {
        None => format!("c{at}"),
        Some(Combine::Sum) => format!("SUM(c{at})"),
        Some(Combine::Min) => format!("MIN(c{at})"),
        Some(Combine::Max) => format!("MAX(c{at})"),
    };
    let outputs: Vec<_> = combines.iter().enumerate().map(output).collect();
    let grouping = match combines.iter().filter(|combine| combine.is_none()).count() {
        0 => String::new(),
        // Ordering by NULL spares MariaDB a sort.
        keys => format!(" GROUP BY {} ORDER BY NULL", outputs[..keys].join(",")),
    };
    format!(
        ";SELECT {} FROM smartviews_merge{grouping};DROP TEMPORARY TABLE smartviews_merge",
        outputs.join(",")
    )
}
