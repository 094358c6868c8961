//! Health, tables, views, SQL and the cache.

use alloy::primitives::Address;
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::encode::respond;
use super::problem::problem;
use crate::error::Result;
use crate::json;
use crate::schema::Template;
use crate::warehouse::{CachedView, TableInfo, Warehouse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Attach {
    address: Address,
    #[serde(rename = "as", alias = "name")]
    name: Option<String>,
}

pub async fn health(State(warehouse): State<Warehouse>) -> Response {
    let health = match warehouse.health().await {
        Ok(health) => health,
        Err(error) => return problem(StatusCode::SERVICE_UNAVAILABLE, error),
    };
    let mut report = json!({
        "status": "ok",
        "chain": { "kind": health.chain, "block": health.block, "account": health.account },
        "cache": { "kind": health.cache, "backgroundFacts": health.background_facts },
        "deltaCostFactor": health.delta_cost_factor,
        "merge": { "kind": health.merge },
    });
    if let Some(error) = health.cache_error {
        report["status"] = "degraded".into();
        report["cache"]["error"] = error.into();
    }
    Json(report).into_response()
}

pub async fn add_table(State(warehouse): State<Warehouse>, body: Bytes) -> Result<Response> {
    let is_attach =
        json::from_bytes(&body).is_ok_and(|keys: Map<_, _>| keys.contains_key("address"));
    let (table, created) = if is_attach {
        let Attach { address, name } = json::from_bytes(&body)?;
        warehouse.attach(address, name.as_deref()).await?
    } else {
        warehouse.deploy(&Template::from_json(&body)?).await?
    };
    Ok((if created { StatusCode::CREATED } else { StatusCode::OK }, Json(table)).into_response())
}

pub async fn list_tables(State(warehouse): State<Warehouse>) -> Result<Json<Vec<TableInfo>>> {
    Ok(Json(warehouse.tables().await?))
}

pub async fn describe_table(
    State(warehouse): State<Warehouse>,
    Path(table): Path<String>,
) -> Result<Json<TableInfo>> {
    Ok(Json(warehouse.table(&table).await?))
}

pub async fn view(
    State(warehouse): State<Warehouse>,
    Path((table, view)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response> {
    respond(&headers, &warehouse.view(&table, &view).await?)
}

pub async fn list_cache(State(warehouse): State<Warehouse>) -> Result<Json<Vec<CachedView>>> {
    Ok(Json(warehouse.cached_views().await?))
}

pub async fn clear_cache(State(warehouse): State<Warehouse>) -> Result<Json<Value>> {
    Ok(Json(json!({ "dropped": warehouse.clear_cache().await? })))
}
