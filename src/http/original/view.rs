//! Views by name, and their records on chain.

use std::time::Instant;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::values::{Cell, Members, cell};
use super::{current_table, failure, folders, json_text, not_deployed};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::computing;
use crate::schema::{Declared, Operation, ViewQuery};
use crate::warehouse::{Answer, Plan, PlanKind, Timings, Warehouse};

/// The view is read from the file each time, so one that was added since the deployment works too.
pub async fn by_name(
    State(warehouse): State<Warehouse>,
    Path((name, file)): Path<(String, String)>,
) -> Result<Response> {
    let started = Instant::now();
    let (template, _) = match folders::template(&file) {
        Ok(found) => found,
        Err(error) => return current_table(&warehouse).await.and(Err(error)),
    };
    let deployed =
        |error: Error| if error.kind == ErrorKind::NotFound { not_deployed() } else { error };
    let Ok(position) = template.view_position(&name) else {
        warehouse.facts(&template.name, 0, 0).await.map_err(deployed)?;
        return Ok(failure(StatusCode::OK, "view not found"));
    };
    let view = &template.views[position];
    let ViewQuery::Declared(declared) = &view.query else {
        return Err(Error::invalid(
            "a view in SQL has no answer of this shape; ask for it under /api/tables",
        ));
    };
    let operations = match declared.operation {
        Operation::Average => vec![Operation::Count, Operation::Sum, Operation::Average],
        other => vec![other],
    };
    let answer =
        warehouse.sql(&declared.sql(&template.name, &operations)).await.map_err(deployed)?;
    let mut body = computing(answer.row_count() as u64, || groups(&answer, declared));

    let Timings { chain_ms, cache_ms, merge_ms, total_ms } = answer.timings;
    let seconds = |millis: f64| (millis * 1000.0).round() / 1e6;
    let rest = json!({
        "operation": declared.operation.to_string(),
        "groupByFields": declared.fields,
        "field": declared.column,
        "viewName": view.name,
        "bcTime": seconds(chain_ms),
        "sqlTime": seconds(merge_ms),
        "cacheRetrieveTime": seconds(cache_ms),
        // No answer waits for the cache to be written.
        "cacheSaveTime": 0.0,
        "totalTime": seconds(total_ms),
        "allTotal": started.elapsed().as_secs_f64(),
        "matSteps": answer.plan.first().map(|plan| steps(plan, &declared.fields, warehouse.has_cache())),
    });
    body.extend(&rest.to_string().as_bytes()[1..]);
    Ok(json_text(body))
}

/// The start of an object, with a member for each group.
fn groups(answer: &Answer, view: &Declared) -> Vec<u8> {
    let (fields, measures) = answer.columns.split_at(view.fields.len());
    let keys = Members::new(view.fields.iter().map(String::as_str).zip(fields));
    let average = Members::new(["count", "sum", "average"].into_iter().zip(measures));
    let value: Cell<'_> = match measures {
        [only] => cell(only),
        _ => Box::new(|row, out| average.write_object(row, true, out)),
    };
    let (mut out, mut key) = (vec![b'{'], Vec::new());
    for row in 0..answer.row_count() {
        key.clear();
        keys.write_object(row, true, &mut key);
        push_key(&key, &mut out);
        value(row, &mut out);
        out.push(b',');
    }
    out
}

/// JSON text has no control characters, so two escapes make it a string. A third hides the word at
/// which scripts cut the body.
fn push_key(key: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for (at, &byte) in key.iter().enumerate() {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'o' if key[at..].starts_with(b"operation") => out.extend(b"\\u006f"),
            _ => out.push(byte),
        }
    }
    out.extend(b"\":");
}

fn steps(plan: &Plan, fields: &[String], has_cache: bool) -> Value {
    let step = |name| json!({ "type": name });
    let read = |name| json!({ "type": name, "numOfFacts": plan.delta_facts });
    let from = plan.view.as_ref().map(|view| &view.dimensions);
    let reduce = json!({ "type": "sqlReduction", "from": from, "to": fields });
    let (fetch, deltas, group) =
        (step("cacheFetch"), read("bcFetchDeltas"), step("sqlCalculationDeltas"));
    let mut steps = match plan.kind {
        PlanKind::FromFacts => vec![read("bcFetch"), step("sqlCalculationInitial")],
        PlanKind::ExactHit => vec![fetch],
        PlanKind::RollUp => vec![fetch, reduce],
        PlanKind::PlusDeltas => vec![fetch, deltas, group, step("sqlMergeCachedWithDeltas")],
        PlanKind::RollUpPlusDeltas => {
            vec![fetch, deltas, group, reduce, step("sqlMergeReducedCachedWithDeltas")]
        }
    };
    steps.extend((has_cache && plan.kind != PlanKind::ExactHit).then(|| step("cacheSave")));
    steps.into()
}

/// Numbers are strings, as web3.js gives a contract's.
pub async fn record(
    State(warehouse): State<Warehouse>,
    Path(id): Path<u64>,
) -> Result<Json<Value>> {
    let view = warehouse.registered_view(&current_table(&warehouse).await?, id).await?;
    let (key, time, last_fact, columns, bytes) = view
        .map(|view| {
            (
                view.key.to_string(),
                view.time,
                view.facts.saturating_sub(1),
                view.columns,
                view.bytes,
            )
        })
        .unwrap_or_default();
    let [time, last_fact, bytes] = [time, last_fact, bytes].map(|number| number.to_string());
    Ok(Json(
        json!({ "groupByID": key, "timeStamp": time, "latFact": last_fact, "cols": columns, "sz": bytes }),
    ))
}
