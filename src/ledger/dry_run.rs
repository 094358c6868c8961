//! Tries a load without sending anything, and finds every row that would refuse it.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::clashes::explain;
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

/// Packing takes longer than reading, so past its first two, only this share of a file's chunks is
/// packed to estimate the gas.
const CHUNKS_A_SAMPLE: usize = 8;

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
    /// About how many transactions they would take.
    pub transactions: u64,
    /// The first facts.
    pub preview: Preview,
}

/// A file that has been read, before its keys are tried.
struct Trial {
    /// Some of its facts.
    sample: Draft,
    /// The ruled columns of all its facts.
    keys: Draft,
    report: LoadReport,
    limit: usize,
    /// The runs of rows that are no facts: how many facts come before each, and how many such rows
    /// there are up to its end.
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
        let ruled = table.template.ruled_columns();
        let columns = ruled.iter().map(|&at| table.template.columns[at].clone()).collect();
        let key_table = Definition::new(Template::of_columns(String::new(), columns), 0);
        let [mut sample, mut keys] = [table.clone(), key_table.into()]
            .map(|table| Draft::new(&shared.spool, table, Vec::new()));
        let mut chunks = 0;
        let mut preview = Preview::new(&table.template.columns);
        let (mut problems, mut bad_rows, mut gaps) = (Vec::new(), 0, Vec::<(u64, u64)>::new());
        let rows = ingest::read_past_faults(
            &table.template,
            input,
            shared.chunk_rows(&table),
            &mut |facts| {
                preview.add(&facts);
                if chunks < 2 || chunks % CHUNKS_A_SAMPLE == 0 {
                    sample.push(&facts)?;
                }
                chunks += 1;
                keys.push(&facts.project(&ruled)?)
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
        Ok(Self { sample, keys, report, limit, gaps })
    }

    fn finish(self, shared: &Ledgers, mut admission: Admission) -> Result<LoadReport> {
        let Self { mut sample, mut keys, mut report, limit, gaps } = self;
        let (table, all) =
            (sample.table.clone(), Vec::from_iter(0..keys.table.template.columns.len()));
        admission.clashes.most = Some(MAX_LISTED_ROWS);
        for facts in keys.facts(all.clone())? {
            admission.index(&table.template, &facts?, false)?;
        }
        admission.flush()?;
        let Clashes { listed: mut clashes, unlisted, .. } = admission.clashes;
        clashes.sort_by_key(|clash| clash.row());
        clashes.dedup_by_key(|clash| clash.row());
        report.bad_rows += clashes.len() as u64 + unlisted;
        clashes.truncate(limit);
        for (fact, fault) in explain(&table.template, keys.facts(all)?, &clashes)? {
            let before = &gaps[..gaps.partition_point(|&(facts, _)| facts <= fact)];
            let lacking = before.last().map_or(0, |&(_, lacking)| lacking);
            report.problems.push(fault.in_row(fact + lacking + 1, 0));
        }
        report.problems.sort_by_key(|fault| fault.row);
        let listed = report.problems.len();
        report.problems.dedup_by_key(|fault| fault.row);
        report.bad_rows -= (listed - report.problems.len()) as u64;
        report.problems.truncate(limit);
        let (gas, transactions) = gas::of_commit(shared.pieces(&mut sample)?)?;
        let scaled =
            |number| (number as f64 * keys.rows as f64 / sample.rows.max(1) as f64).round() as u64;
        (report.gas, report.transactions) = (scaled(gas), scaled(transactions));
        Ok(LoadReport { ok: report.bad_rows == 0, ..report })
    }
}
