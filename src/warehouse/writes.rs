//! `INSERT`, `UPDATE` and `DELETE`.

use std::time::Instant;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use futures::TryFutureExt;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn, Effect};
use super::resolve::Resolver;
use super::tables::Table;
use crate::error::{Error, Result};
use crate::ingest::Rows;
use crate::ledger::{Amendment, Ids, Snapshot, Written, count_ids};
use crate::runtime::computing;
use crate::schema::{Type, fold_case};
use crate::sql::{Correction, Insert, Param, Query};

impl Warehouse {
    pub(super) async fn insert(&self, insert: Insert, params: &[Param]) -> Result<Answer> {
        let table = self.0.tables.get(&insert.table).await?;
        let (cells, computed) = insert.cells(params)?;
        let (names, query) = (insert.columns.clone(), insert.into_query());
        let rows = |snapshot: &Snapshot, values: Vec<(Type, ArrayRef)>| {
            let targets = Insert::targets(&names, &snapshot.definition.template, values.len())?;
            let count = values.first().map_or(0, |(_, values)| values.len());
            Ok::<_, Error>(Rows {
                columns: targets
                    .into_iter()
                    .zip(values)
                    .map(|(at, (ty, values))| (at, ty, values))
                    .collect(),
                count,
            })
        };
        let selected = |snapshot: Snapshot, query: Query| async {
            let (snapshot, mut resolver) = (snapshot, Resolver::new(self, None));
            resolver.pin(table.clone(), snapshot.clone());
            let answer = self.rows_of(query, params, resolver).await?;
            rows(
                &snapshot,
                answer.columns.into_iter().map(|column| (column.ty, column.values)).collect(),
            )
        };
        let written = match query {
            // What it adds depends on what is there, so no other write may come between.
            Some(query) if query.relations()?.contains(&fold_case(&table.name)) => {
                let work_out = |snapshot| {
                    selected(snapshot, query.clone())
                        .map_ok(|rows| Amendment::Correction(Ids::new(), Some(rows)))
                };
                table.ledger.amend(work_out).await?.0
            }
            Some(query) => {
                table.ledger.insert(&selected(table.ledger.snapshot().await?, query).await?).await?
            }
            None => {
                let mut texts = Vec::new();
                for query in computed {
                    texts.extend(
                        self.rows_of(query, params, Resolver::new(self, None))
                            .await?
                            .text_rows()
                            .concat(),
                    );
                }
                let values =
                    cells.columns(texts).into_iter().map(|values| (Type::Text, values)).collect();
                let rows = rows(&table.ledger.snapshot().await?, values)?;
                table.ledger.insert(&rows).await?
            }
        };
        self.receipt(&table, Effect { command: "INSERT", rows: written.added }, &written).await
    }

    pub(super) async fn correct(
        &self,
        correction: &Correction,
        params: &[Param],
    ) -> Result<Answer> {
        let table = self.0.tables.get(&correction.table).await?;
        let (written, rows) = table
            .ledger
            .amend(|snapshot| self.work_out(&table, snapshot, correction, params))
            .await?;
        self.receipt(
            &table,
            Effect { command: if correction.is_update() { "UPDATE" } else { "DELETE" }, rows },
            &written,
        )
        .await
    }

    async fn work_out(
        &self,
        table: &Table,
        snapshot: Snapshot,
        correction: &Correction,
        params: &[Param],
    ) -> Result<Amendment> {
        let (query, mut resolver) =
            (correction.query(&snapshot.definition.template)?, Resolver::new(self, None));
        resolver.pin(table.clone(), snapshot);
        let answer = self.rows_of(query, params, resolver).await?;
        let (count, found) =
            (answer.row_count(), answer.columns[0].values.as_primitive::<Int64Type>());
        let ids: Ids = computing(count as u64, || {
            let mut ids: Vec<_> = found.iter().flatten().map(i64::cast_unsigned).collect();
            ids.sort_unstable();
            ids.chunk_by(|a, b| b - a <= 1).map(|run| run[0]..run[run.len() - 1] + 1).collect()
        });
        if !correction.is_update() {
            return Ok(Amendment::Correction(ids, None));
        }
        if count_ids(ids.iter()) < count as u64 {
            return Err(Error::invalid(
                "the join gives a fact several rows, so its new values are ambiguous",
            ));
        }
        let successors = answer.columns.into_iter().skip(1).enumerate();
        let columns =
            successors.map(|(at, AnswerColumn { ty, values, .. })| (at, ty, values)).collect();
        Ok(Amendment::Correction(ids, Some(Rows { columns, count })))
    }

    pub(super) async fn rows_of(
        &self,
        query: Query,
        params: &[Param],
        resolver: Resolver<'_>,
    ) -> Result<Answer> {
        self.select(self.plan(query, params, resolver).await?, None, Instant::now()).await
    }

    async fn receipt(&self, table: &Table, effect: Effect, written: &Written) -> Result<Answer> {
        self.0.counters.count_write(written);
        let columns =
            [("count", effect.rows), ("facts", written.facts), ("gas_used", written.gas_used)];
        let columns = columns.map(|(name, number)| AnswerColumn::numbers(name, [Some(number)]));
        // The write has landed, which a failure to say where must not hide.
        let as_of =
            table.ledger.snapshot().await.iter().map(|snapshot| table.as_of(snapshot)).collect();
        Ok(Answer { as_of, effect: Some(effect), ..Answer::of(columns) })
    }
}
