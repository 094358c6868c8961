//! Pages of facts.

use std::time::Instant;

use arrow::array::new_empty_array;
use arrow::compute::concat_batches;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn, Plan, Timings};
use super::tables::Table;
use crate::error::{Error, Result};
use crate::ledger::{Ids, Snapshot, count_ids};
use crate::runtime::computing;
use crate::schema::{Definition, batch_of};

const MAX_LISTED_FACTS: u64 = 1_000_000;
const MAX_LISTED_BYTES: usize = 1 << 30;

impl Warehouse {
    /// Up to `limit` facts in the order they were added, from the one whose `_id` is `from`. Those
    /// that were retracted are left out.
    pub async fn facts(&self, table: &str, from: u64, limit: u64) -> Result<Answer> {
        let started = Instant::now();
        let table = self.0.tables.get(table).await?;
        let (snapshot, read) =
            (table.ledger.snapshot().await?, |snapshots| self.page(&table, snapshots, from, limit));
        self.read_consistently(std::slice::from_ref(&table), vec![snapshot], None, started, read)
            .await
    }

    async fn page(
        &self,
        table: &Table,
        snapshots: Vec<Snapshot>,
        from: u64,
        mut limit: u64,
    ) -> Result<Answer> {
        let (snapshot, mut ids) = (&snapshots[0], Ids::new());
        for run in table.ledger.live(snapshot)?.iter().filter(|run| run.end > from) {
            let start = run.start.max(from);
            let count = limit.min(run.end - start);
            ids.extend((count > 0).then_some(start..start + count));
            limit -= count;
        }
        if count_ids(ids.iter()) > MAX_LISTED_FACTS {
            return Err(Error::too_large(format!(
                "a page has at most {MAX_LISTED_FACTS} facts; give a limit"
            )));
        }
        let (scan, all) = (table.ledger.scan(&ids, snapshot).await?, &snapshot.definition.columns);
        let facts = computing(scan.facts, || {
            let empty = batch_of(
                all.iter().map(|column| new_empty_array(&column.ty.in_queries())).collect(),
                0,
            )?;
            let (mut parts, mut bytes) = (Vec::new(), 0);
            let every_column = Vec::from_iter(0..all.len());
            for part in 0..scan.parts() {
                parts.push(scan.read(part, &every_column)?);
                bytes += parts[part].get_array_memory_size();
                if bytes > MAX_LISTED_BYTES {
                    return Err(Error::too_large(
                        "a page has at most 1 GiB of facts; ask for fewer",
                    ));
                }
            }
            Ok(concat_batches(empty.schema_ref(), &parts)?)
        })?;
        let column = |at: usize| {
            let (name, ty) = (all[at].name.clone(), all[at].ty);
            Ok(AnswerColumn { name, ty, values: ty.narrow(facts.column(at))? })
        };
        Ok(Answer {
            columns: (Definition::OWN..all.len())
                .chain(0..Definition::OWN)
                .map(column)
                .collect::<Result<_>>()?,
            as_of: vec![table.as_of(snapshot)],
            plan: vec![Plan::of_facts(&table.name, scan.facts, self.0.cuboids.factor())],
            why: None,
            timings: Timings::default(),
            effect: None,
        })
    }
}
