//! `EXPLAIN`: each source that a query could be answered from, with its cost or why it cannot serve.

use std::time::Instant;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn};
use super::select::Ready;
use crate::cube::{self, Derivation, State, Term};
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
        let (factor, mut lines, mut sizes) = (cuboids.factor(), Vec::new(), Vec::new());
        let note = |is_chosen| if is_chosen { "chosen" } else { "can serve" }.to_owned();
        for leaf in &planned.leaves {
            let (table, snapshot) =
                (&ready.prepared.tables[leaf.table], &ready.snapshots[leaf.table]);
            let (changes, live) = (snapshot.position.changes(), snapshot.position.live());
            let scan = |deltas| Line {
                table: Some(table.name.clone()),
                source: Some("facts".into()),
                deltas: Some(deltas),
                cost: Some(cube::cost(factor, deltas, 0) as u64),
                ..Line::default()
            };
            let Source::View(grouping) = &*leaf.source else {
                lines.push(Line { wanted: Some("facts".into()), note: note(true), ..scan(live) });
                sizes.push(live as usize);
                continue;
            };
            let (wanted, mut views) =
                (&grouping.cuboid, cuboids.usable(&table.ledger, snapshot).await);
            views.sort_by_key(|(entry, _)| (entry.id, entry.created));
            views.dedup_by_key(|(entry, _)| entry.id);
            let labels = |terms: &[Term]| {
                terms.iter().map(|term| term.label().to_owned()).collect::<Vec<_>>()
            };
            let measures: Vec<_> = wanted.states.iter().map(State::label).collect();
            let facts = Line {
                wanted: Some(in_words(
                    &labels(&wanted.dimensions),
                    &labels(&wanted.filter),
                    &measures,
                )),
                ..scan(changes)
            };
            let choice = cuboids.choose(wanted, snapshot, &views, factor);
            let mut sources = vec![Line { note: note(choice.view.is_none()), ..facts.clone() }];
            for (at, (entry, _)) in views.iter().enumerate() {
                let (deltas, mismatch) =
                    (changes.abs_diff(entry.facts), Derivation::new(wanted, &entry.cuboid).err());
                sources.push(Line {
                    source: Some(in_words(&entry.dimensions, &entry.filter, &entry.measures)),
                    rows: Some(entry.rows),
                    deltas: Some(deltas),
                    cost: mismatch.is_none().then(|| cube::cost(factor, deltas, entry.rows) as u64),
                    note: mismatch.map_or_else(
                        || note(choice.view == Some(at)),
                        |reason| format!("cannot serve: {reason}"),
                    ),
                    ..facts.clone()
                });
            }
            sources.sort_by_key(|line| {
                (line.note != note(true), line.cost.unwrap_or(u64::MAX), line.source.clone())
            });
            sizes.push(sources[0].rows.unwrap_or(0) as usize);
            lines.extend(sources);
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

fn in_words(dimensions: &[String], filter: &[String], measures: &[String]) -> String {
    let mut measures = measures.to_vec();
    measures.dedup();
    let filter =
        if filter.is_empty() { String::new() } else { format!(" where {}", filter.join(" and ")) };
    format!("view of {} by ({}){filter}", measures.join(", "), dimensions.join(", "))
}
