//! `EXPLAIN`: each source that a query could be answered from, with its cost or why it cannot serve.

use std::time::Instant;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn, Plan};
use super::select::Ready;
use super::why::{WeighedSource, Why};
use crate::cube::Outline;
use crate::error::Result;
use crate::ledger::Moment;
use crate::schema::Type;
use crate::sql::Source;

#[derive(Clone, Default)]
struct Line {
    table: Option<String>,
    wanted: Option<String>,
    source: Option<String>,
    rows: Option<u64>,
    deltas: Option<u64>,
    cost: Option<u64>,
    note: String,
}

impl Line {
    fn of(why: &Why, source: &WeighedSource) -> Self {
        Self {
            table: Some(why.table.clone()),
            wanted: Some(in_words(&why.wanted)),
            source: Some(in_words(&source.outline)),
            rows: source.rows,
            deltas: Some(source.delta_facts),
            cost: source.cost.map(|cost| cost as u64),
            note: match &source.reason {
                Some(reason) => format!("cannot serve: {reason}"),
                None if source.chosen => "chosen".into(),
                None => "can serve".into(),
            },
        }
    }
}

impl Warehouse {
    /// `is_analyzed` also runs the query, and `is_verbose` lists its operators.
    pub(super) async fn explain(
        &self,
        ready: Ready,
        moment: Option<Moment>,
        is_analyzed: bool,
        is_verbose: bool,
    ) -> Result<Answer> {
        let (cuboids, planned) = (&self.0.cuboids, &ready.prepared.planned);
        let (mut lines, mut sizes) = (Vec::new(), Vec::new());
        for leaf in &planned.leaves {
            let (table, snapshot) =
                (&ready.prepared.tables[leaf.table], &ready.snapshots[leaf.table]);
            let (why, size) = match &*leaf.source {
                Source::View(grouping) => {
                    let wanted = &grouping.cuboid;
                    let considered =
                        cuboids.consider(&table.ledger, snapshot, wanted, Vec::new()).await;
                    let rows = considered.chosen().map_or(0, |(view, _)| view.rows);
                    (Why::of_aggregate(&table.name, wanted, &considered), rows)
                }
                Source::Facts(_) => {
                    let live = snapshot.position.live();
                    (Why::of_scan(&Plan::of_facts(&table.name, live, cuboids.factor())), live)
                }
            };
            lines.extend(why.sources.iter().map(|source| Line::of(&why, source)));
            sizes.push(size as usize);
        }
        let remark = |note| Line { note, ..Line::default() };
        lines.extend(
            planned
                .refusals
                .iter()
                .map(|reason| remark(format!("no view can serve an aggregate: {reason}"))),
        );
        if is_verbose {
            lines.extend(planned.describe(&sizes)?.lines().map(|operator| remark(operator.into())));
        }
        let as_of = ready
            .prepared
            .tables
            .iter()
            .zip(&ready.snapshots)
            .map(|(table, snapshot)| table.as_of(snapshot))
            .collect();
        let mut plan = Vec::new();
        if is_analyzed {
            let answer = self.select(ready, moment, Instant::now()).await?;
            lines.push(Line {
                rows: Some(answer.row_count() as u64),
                ..remark(format!("ran in {} ms", answer.timings.total_ms))
            });
            plan = answer.plan;
        }
        Ok(Answer { as_of, plan, ..Answer::of(columns(&lines)) })
    }
}

pub fn headings() -> Vec<(String, Type)> {
    columns(&[]).map(|column| (column.name, column.ty)).into()
}

fn columns(lines: &[Line]) -> [AnswerColumn; 7] {
    let texts = |name, text: fn(&Line) -> Option<&String>| {
        AnswerColumn::texts(name, lines.iter().map(text))
    };
    let numbers = |name, number: fn(&Line) -> Option<u64>| {
        AnswerColumn::numbers(name, lines.iter().map(number))
    };
    [
        texts("table", |line| line.table.as_ref()),
        texts("wanted", |line| line.wanted.as_ref()),
        texts("source", |line| line.source.as_ref()),
        numbers("rows", |line| line.rows),
        numbers("deltas", |line| line.deltas),
        numbers("cost", |line| line.cost),
        texts("note", |line| Some(&line.note)),
    ]
}

fn in_words(Outline { measures, dimensions, filter }: &Outline) -> String {
    if measures.is_empty() {
        return "facts".into();
    }
    let filter =
        if filter.is_empty() { String::new() } else { format!(" where {}", filter.join(" and ")) };
    format!("view of {} by ({}){filter}", measures.join(", "), dimensions.join(", "))
}
