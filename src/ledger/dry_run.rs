//! Tries a load without sending anything, and finds every row that would refuse it.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::draft::Draft;
use super::index::Position;
use super::keys::{Admission, Clashes, KeyIndex};
use super::{Ledger, Ledgers};
use crate::contract::gas;
use crate::error::{Error, Result};
use crate::ingest::{self, Input, Preview};
use crate::runtime::blocking;
use crate::schema::{Definition, Template};

/// The most bad rows that a report lists. It counts them all.
pub const MAX_LISTED_ROWS: usize = 1_000_000;

/// What a load would do.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadReport {
    /// Whether it would land.
    pub ok: bool,
    /// How many rows the file has, sound or not.
    pub rows: u64,
    /// How many of them would refuse the load.
    pub bad_rows: u64,
    /// The first fault of each bad row, in order, up to the limit that was asked for.
    pub problems: Vec<Error>,
    /// An estimate of the gas that its facts would take.
    pub gas: u64,
    /// How many transactions they would take.
    pub transactions: u64,
    /// The first facts.
    pub preview: Preview,
}

/// A file that has been read, before its keys are tried.
struct Trial {
    draft: Draft,
    report: LoadReport,
    limit: usize,
    /// The runs of rows that the draft lacks: how many of its facts come before each, and how many
    /// rows it lacks up to the run's end.
    gaps: Vec<(u64, u64)>,
}

impl Ledger {
    /// Lists at most `limit` bad rows.
    pub async fn dry_run(&self, input: &Input, limit: usize) -> Result<LoadReport> {
        let table = self.snapshot().await?.definition;
        blocking(|| {
            let trial = Trial::read(&self.shared, table, input, limit)?;
            let (keys, tip) = self.current_keys()?;
            trial.finish(&self.shared, keys.begin(&tip)?)
        })
    }
}

impl Ledgers {
    /// Like [`Ledger::dry_run`], for a table that is not yet deployed.
    pub fn dry_run(&self, template: &Template, input: &Input, limit: usize) -> Result<LoadReport> {
        let trial =
            Trial::read(self, Arc::new(Definition::new(template.clone(), 0)), input, limit)?;
        let file = self.spool_file()?;
        trial.finish(self, KeyIndex::open(file.path())?.begin(&Position::default())?)
    }
}

impl Trial {
    fn read(shared: &Ledgers, table: Arc<Definition>, input: &Input, limit: usize) -> Result<Self> {
        let limit = limit.min(MAX_LISTED_ROWS);
        let mut draft = Draft::new(&shared.spool, table.clone(), Vec::new());
        let mut preview = Preview::new(&table.template.columns);
        let (mut problems, mut bad_rows, mut gaps) = (Vec::new(), 0, Vec::<(u64, u64)>::new());
        let rows = ingest::read_past_faults(
            &table.template,
            input,
            shared.chunk_rows(&table),
            &mut |facts| {
                preview.add(&facts);
                draft.push(&facts)
            },
            &mut |fault, is_left_out| {
                if let Some(row) = fault.row.filter(|_| is_left_out) {
                    let lacking = gaps.last().map_or(0, |&(_, lacking)| lacking) + 1;
                    gaps.pop_if(|(facts, _)| *facts == row - lacking);
                    gaps.push((row - lacking, lacking));
                }
                bad_rows += 1;
                problems.extend((problems.len() < limit).then_some(fault));
                Ok(())
            },
        )?;
        let report =
            LoadReport { ok: false, rows, bad_rows, problems, gas: 0, transactions: 0, preview };
        Ok(Self { draft, report, limit, gaps })
    }

    fn finish(self, shared: &Ledgers, mut admission: Admission) -> Result<LoadReport> {
        let Self { mut draft, mut report, limit, gaps } = self;
        let table = draft.table.clone();
        admission.clashes.most = Some(MAX_LISTED_ROWS);
        for facts in draft.facts(table.template.ruled_columns())? {
            admission.index(&table.template, &facts?, false)?;
        }
        admission.flush()?;
        let Clashes { listed: mut clashes, unlisted, .. } = admission.clashes;
        clashes.sort_by_key(|clash| clash.row());
        clashes.dedup_by_key(|clash| clash.row());
        report.bad_rows += clashes.len() as u64 + unlisted;
        clashes.truncate(limit);
        for (fact, fault) in draft.explain(&clashes)? {
            let before = &gaps[..gaps.partition_point(|&(facts, _)| facts <= fact)];
            let lacking = before.last().map_or(0, |&(_, lacking)| lacking);
            report.problems.push(fault.in_row(fact + lacking + 1, 0));
        }
        report.problems.sort_by_key(|fault| fault.row);
        let listed = report.problems.len();
        report.problems.dedup_by_key(|fault| fault.row);
        report.bad_rows -= (listed - report.problems.len()) as u64;
        report.problems.truncate(limit);
        (report.gas, report.transactions) = gas::of_commit(shared.pieces(&mut draft)?)?;
        Ok(LoadReport { ok: report.bad_rows == 0, ..report })
    }
}
