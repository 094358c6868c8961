//! Facts in and out.

use std::io::Write;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::encode::respond;
use super::problem::problem;
use crate::error::{Error, Result};
use crate::ingest::{Format, Input, ReadOptions};
use crate::runtime::blocking;
use crate::warehouse::{SPOOLED_EXTENSION, Warehouse};

const MAX_BODY_BYTES: u64 = 64 << 30;
/// A larger body goes to a file, this much at a time.
const BUFFER_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    from: Option<u64>,
    limit: Option<u64>,
}

pub fn router() -> utoipa_axum::router::OpenApiRouter<Warehouse> {
    utoipa_axum::router::OpenApiRouter::new()
        .route("/api/tables/{table}/facts", axum::routing::get(list).post(append))
}

async fn list(
    State(warehouse): State<Warehouse>,
    Path(table): Path<String>,
    Query(Page { from, limit }): Query<Page>,
    headers: HeaderMap,
) -> Result<Response> {
    respond(&headers, &warehouse.facts(&table, from.unwrap_or(0), limit.unwrap_or(100)).await?)
}

async fn append(
    State(warehouse): State<Warehouse>,
    Path(table): Path<String>,
    Query(options): Query<ReadOptions>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let Some(format) = Format::from_media_type(media_type(&headers)) else {
        let choices = "Content-Type must be application/json, application/x-ndjson or text/csv";
        return Ok(problem(StatusCode::UNSUPPORTED_MEDIA_TYPE, Error::invalid(choices)));
    };
    let key = idempotency_key(&headers)?;
    let (input, _spooled) = receive(&warehouse, format, body).await?;
    Ok(Json(warehouse.append(&table, &input.with_options(options), key).await?).into_response())
}

pub fn media_type(headers: &HeaderMap) -> &str {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value.and_then(|value| value.split(';').next()).unwrap_or_default().trim()
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let key = headers.get("idempotency-key").map(|value| str::from_utf8(value.as_bytes()));
    key.transpose().map_err(|_| Error::invalid("the Idempotency-Key is not UTF-8"))
}

/// The file, if the body needed one, lasts as long as the value that is returned for it.
async fn receive(
    warehouse: &Warehouse,
    format: Format,
    body: Body,
) -> Result<(Input, Option<NamedTempFile>)> {
    let too_large = || Error::too_large("the body is larger than 64 GiB; load it in parts");
    if body.size_hint().lower() > MAX_BODY_BYTES {
        return Err(too_large());
    }
    let (mut buffer, mut size, mut spooled) = (Vec::new(), 0, None::<NamedTempFile>);
    let mut frames = body.into_data_stream();
    while let Some(frame) = frames.next().await {
        let frame =
            frame.map_err(|error| Error::invalid(format!("the body was cut short: {error}")))?;
        buffer.extend_from_slice(&frame);
        size += frame.len() as u64;
        if size > MAX_BODY_BYTES {
            return Err(too_large());
        }
        if buffer.len() >= BUFFER_BYTES {
            let create = || {
                NamedTempFile::with_suffix_in(format!(".{SPOOLED_EXTENSION}"), warehouse.spool())
            };
            let file = spooled.take().map_or_else(create, Ok)?;
            blocking(|| spooled.insert(file).write_all(&buffer))?;
            buffer.clear();
        }
    }
    let Some(mut file) = spooled else { return Ok((Input::bytes(format, buffer), None)) };
    blocking(|| file.write_all(&buffer))?;
    Ok((Input::file(format, file.path()), Some(file)))
}
