//! SQL: one answer, or a stream of them.

use std::convert::Infallible;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::encode::{respond, to_json};
use crate::error::{Error, Result};
use crate::ledger::Moment;
use crate::runtime::computing;
use crate::sql::Param;
use crate::warehouse::{Answer, Request, Warehouse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object with `sql`")]
struct Body {
    sql: String,
    params: Option<Vec<Box<RawValue>>>,
    min_block: Option<u64>,
    as_of: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Live {
    sql: String,
    /// A JSON array.
    params: Option<String>,
    min_block: Option<u64>,
}

pub async fn execute(
    State(warehouse): State<Warehouse>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let request = crate::json::from_bytes(&body).and_then(Body::request);
    respond(
        &headers,
        &warehouse.execute(&request.map_err(|error| error.within("bad request"))?).await?,
    )
}

/// The stream ends when the server stops, which would otherwise wait for it for ever.
pub async fn live(
    State(warehouse): State<Warehouse>,
    Extension(stopping): Extension<CancellationToken>,
    Query(Live { sql, params, min_block }): Query<Live>,
) -> Result<Response> {
    let params = params
        .map(|list| crate::json::from_bytes(list.as_bytes()))
        .transpose()
        .map_err(|error| error.within("params"))?;
    let answers = warehouse.live(Body { sql, params, min_block, as_of: None }.request()?).await?;
    let events = answers
        .map(|answer| Ok::<_, Infallible>(event(answer)))
        .take_until(stopping.cancelled_owned());
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn event(answer: Result<Answer>) -> Event {
    match answer.and_then(|answer| computing(answer.row_count() as u64, || to_json(&answer))) {
        Ok(json) => Event::default().data(String::from_utf8_lossy(&json)),
        Err(error) => {
            Event::default().event("problem").data(json!({ "detail": error.message }).to_string())
        }
    }
}

impl Body {
    fn request(self) -> Result<Request> {
        let params =
            self.params.iter().flatten().map(|value| param(value.get())).collect::<Result<_>>()?;
        Ok(Request {
            sql: self.sql,
            params,
            as_of: self.as_of.as_ref().map(moment).transpose()?,
            min_block: self.min_block,
        })
    }
}

/// A number is kept as it is written.
fn param(json: &str) -> Result<Param> {
    Ok(match json.as_bytes().first() {
        Some(b'n') => Param::Null,
        Some(first @ (b't' | b'f')) => Param::Boolean(*first == b't'),
        Some(b'"') => Param::Text(serde_json::from_str(json).map_err(Error::invalid)?),
        Some(b'[' | b'{') => {
            return Err(Error::invalid("params: each is a string, a number, true, false or null"));
        }
        _ => Param::Number(json.into()),
    })
}

fn moment(value: &Value) -> Result<Moment> {
    let time =
        || Some(Moment::Time(chrono::DateTime::parse_from_rfc3339(value.as_str()?).ok()?.to_utc()));
    let block = value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(Moment::Block);
    block.or_else(time).ok_or_else(|| {
        Error::invalid("asOf: give a block number, or a time like 2024-01-31T18:30:00Z")
    })
}
