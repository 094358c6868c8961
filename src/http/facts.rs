//! Facts in and out.

use axum::Json;
use axum::extract::{Path, Query, RawQuery, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::encode::{Answered, respond};
use super::openapi::ServiceFailure;
use super::tables::TablePath;
use super::upload::{FileBody, Listing, Upload, options_beside};
use super::{files, upload};
use crate::error::{Error, Result};
use crate::ingest::ReadOptions;
use crate::ledger::{LoadReport, Written};
use crate::warehouse::{Load, Warehouse};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Page {
    /// The `_id` to start at.
    from: Option<u64>,
    /// The most facts to list.
    #[param(default = 100, maximum = 1_000_000)]
    limit: Option<u64>,
}

pub fn router() -> OpenApiRouter<Warehouse> {
    let facts = OpenApiRouter::new().routes(routes!(list_facts, add_facts));
    facts.routes(routes!(check_facts)).routes(routes!(list_loads)).merge(files::router())
}

/// List a page of facts
#[utoipa::path(
    get,
    path = "/api/tables/{table}/facts",
    tag = "Facts",
    params(TablePath, Page),
    responses(Answered, ServiceFailure)
)]
async fn list_facts(
    State(warehouse): State<Warehouse>,
    Path(TablePath { table }): Path<TablePath>,
    Query(Page { from, limit }): Query<Page>,
    headers: HeaderMap,
) -> Result<Response> {
    respond(&headers, &warehouse.facts(&table, from.unwrap_or(0), limit.unwrap_or(100)).await?)
}

/// Add facts
///
/// All of them land or none does, and the reply comes once they are on the chain.
#[utoipa::path(post, path = "/api/tables/{table}/facts", tag = "Facts",
    params(
        TablePath,
        ReadOptions,
        ("Idempotency-Key" = Option<String>, Header, description = "Makes it safe to send again"),
    ),
    request_body(content(
        (Vec<Object> = "application/json", example = json!([{
            "ordered": "2026-12-31", "region": "Europe", "country": "Norway", "city": "Oslo", "category": "Snow",
            "product": "Sledge", "channel": "web", "quantity": 1, "revenue": "59.95", "returned": false,
        }])),
        (String = "application/x-ndjson"),
        (String = "text/csv"),
        (FileBody = "application/vnd.apache.parquet"),
        (FileBody = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
        (FileBody = "application/octet-stream"),
    )),
    responses(
        (status = 200, description = "They have landed", body = Written),
        (status = 409, description = "A primary or idempotency key is taken, or a hierarchy would be broken"),
        upload::UnknownFormat,
        ServiceFailure,
    ),
)]
async fn add_facts(
    State(warehouse): State<Warehouse>,
    Path(TablePath { table }): Path<TablePath>,
    Query(options): Query<ReadOptions>,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Json<Written>> {
    let key = idempotency_key(&headers)?;
    Ok(Json(warehouse.append(&table, &upload.input(options), key).await?))
}

/// Check facts without adding them
///
/// A dry run, which reports every bad row and estimates the gas.
#[utoipa::path(post, path = "/api/tables/{table}/check", tag = "Facts",
    params(TablePath, Listing, ReadOptions),
    request_body(content(
        (String = "text/csv", example = "region,country,revenue\nEurope,Norway,plenty"),
        (FileBody = "application/octet-stream"),
    )),
    responses(
        (status = 200, description = "What a load would do", body = LoadReport),
        upload::UnknownFormat,
        ServiceFailure,
    ),
)]
async fn check_facts(
    State(warehouse): State<Warehouse>,
    Path(TablePath { table }): Path<TablePath>,
    RawQuery(query): RawQuery,
    upload: Upload,
) -> Result<Json<LoadReport>> {
    let (Listing { limit }, options) = options_beside("limit", query)?;
    Ok(Json(warehouse.dry_run(&table, &upload.input(options), limit).await?))
}

/// List the loads that are under way
#[utoipa::path(get, path = "/api/loads", tag = "Facts", responses(
    (status = 200, description = "Those of this server, oldest first", body = [Load]),
))]
async fn list_loads(State(warehouse): State<Warehouse>) -> Json<Vec<Load>> {
    Json(warehouse.loads())
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let key = headers.get("idempotency-key").map(|value| str::from_utf8(value.as_bytes()));
    key.transpose().map_err(|_| Error::invalid("the Idempotency-Key is not UTF-8"))
}
