//! Facts in and out of the table that was deployed last.

use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};

use super::folders::DATA_SETS;
use super::values::Members;
use super::{current_table, json_text};
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::http::facts::idempotency_key;
use crate::http::upload::media_type;
use crate::ingest::{Format, Input};
use crate::runtime::computing;
use crate::schema::Type;
use crate::warehouse::{Answer, AnswerColumn, Warehouse};

/// `_id`, `_time` and `_writer` end a listing.
const SYSTEM_COLUMNS: usize = 3;

pub async fn load_dataset(
    State(warehouse): State<Warehouse>,
    Path(file): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>> {
    let table = current_table(&warehouse).await?;
    let input = Input::file(Format::Json, DATA_SETS.find(&file)?);
    let written = warehouse.append(&table, &input, idempotency_key(&headers)?).await;
    written.map_err(|error| error.within(quoted(&file)))?;
    Ok(Json(json!({ "message": "OK" })))
}

pub async fn add(
    State(warehouse): State<Warehouse>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>> {
    let table = current_table(&warehouse).await?;
    // curl calls any body a form unless it is told otherwise.
    let is_form = media_type(&headers) == "application/x-www-form-urlencoded"
        && !body.trim_ascii_start().starts_with(b"{");
    let json = if is_form { form_as_json(&body)?.into() } else { body };
    let written = warehouse
        .append(&table, &Input::bytes(Format::Json, json), idempotency_key(&headers)?)
        .await?;
    Ok(Json(json!({
        "transactionHash": written.transactions.last(),
        "status": true,
        "gasUsed": written.gas_used,
        "added": written.added,
        "facts": written.facts,
    })))
}

/// A field that was left empty is NULL. Repeated names are kept, for the reader to refuse.
fn form_as_json(body: &[u8]) -> Result<String> {
    let fields: Vec<(String, String)> =
        serde_urlencoded::from_bytes(body).map_err(Error::invalid)?;
    let filled = fields.iter().filter(|(_, value)| !value.is_empty());
    let members: Vec<_> =
        filled.map(|(name, value)| format!("{}:{}", json!(name), json!(value))).collect();
    if members.is_empty() {
        Err(Error::invalid("the form has no values"))
    } else {
        Ok(format!("{{{}}}", members.join(",")))
    }
}

pub async fn count(State(warehouse): State<Warehouse>) -> Result<String> {
    Ok(warehouse.facts(&current_table(&warehouse).await?, 0, 0).await?.as_of[0].facts.to_string())
}

pub async fn by_id(State(warehouse): State<Warehouse>, Path(id): Path<u64>) -> Result<Json<Value>> {
    let (columns, timestamps) = split(&exactly(&warehouse, id, id.saturating_add(1)).await?);
    let mut payload = Vec::new();
    members(&columns).write_object(0, false, &mut payload);
    Ok(Json(
        json!({ "payload": String::from_utf8_lossy(&payload), "timestamp": timestamps.value(0) }),
    ))
}

pub async fn range(
    State(warehouse): State<Warehouse>,
    Path((from, to)): Path<(u64, u64)>,
) -> Result<Response> {
    Ok(listing(&exactly(&warehouse, from, to).await?))
}

pub async fn all(State(warehouse): State<Warehouse>) -> Result<Response> {
    Ok(listing(&warehouse.facts(&current_table(&warehouse).await?, 0, u64::MAX).await?))
}

async fn exactly(warehouse: &Warehouse, from: u64, to: u64) -> Result<Answer> {
    let table = current_table(warehouse).await?;
    let count = to.checked_sub(from).ok_or_else(|| {
        Error::invalid(format!("the range starts at {from}, after its end at {to}"))
    })?;
    let mut answer = warehouse.facts(&table, from, count).await?;
    // A page goes on past facts that were retracted, but a range does not.
    let ids =
        answer.columns[answer.columns.len() - SYSTEM_COLUMNS].values.as_primitive::<Int64Type>();
    let (within, facts) =
        (ids.values().partition_point(|&id| id.cast_unsigned() < to), answer.as_of[0].facts);
    if (count > 0 && within == 0)
        || (to > facts
            && within == ids.len()
            && ids.values().last().is_none_or(|&last| last.cast_unsigned() + 1 < to))
    {
        let id = from.max(to.saturating_sub(1));
        return Err(Error::new(
            ErrorKind::NotFound,
            format!(
                "the id {id} is out of range, or was retracted: the table has {facts} facts, from id 0"
            ),
        ));
    }
    answer.columns.iter_mut().for_each(|column| column.values = column.values.slice(0, within));
    Ok(answer)
}

/// The table's own columns, and each fact's time in seconds.
fn split(answer: &Answer) -> (Vec<AnswerColumn>, StringArray) {
    let (own, system) = answer.columns.split_at(answer.columns.len() - SYSTEM_COLUMNS);
    let micros = system[1].values.as_primitive::<TimestampMicrosecondType>().values();
    (
        own.to_vec(),
        StringArray::from_iter_values(micros.iter().map(|micros| (micros / 1_000_000).to_string())),
    )
}

fn members(columns: &[AnswerColumn]) -> Members<'_> {
    Members::new(columns.iter().map(|column| (column.name.as_str(), column)))
}

fn listing(answer: &Answer) -> Response {
    computing(answer.row_count() as u64, || {
        let (mut columns, timestamps) = split(answer);
        // A table's own column of that name is not to be hidden.
        if columns.iter().all(|column| column.name != "timestamp") {
            columns.push(AnswerColumn {
                name: "timestamp".into(),
                ty: Type::Text,
                values: Arc::new(timestamps),
            });
        }
        let (members, mut out) = (members(&columns), vec![b'[']);
        for row in 0..answer.row_count() {
            members.write_object(row, false, &mut out);
            out.push(b',');
        }
        out.extend(format!("{}]", json!({ "time": answer.timings.total_ms / 1000.0 })).bytes());
        json_text(out)
    })
}
