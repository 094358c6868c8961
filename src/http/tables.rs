//! Tables: making them, describing them, and their named views.

use alloy::primitives::Address;
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::Map;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::encode::{Answered, respond};
use super::openapi::ServiceFailure;
use crate::error::Result;
use crate::json;
use crate::schema::{Document, Template};
use crate::warehouse::{Commits, Contract, TableInfo, Warehouse};

const DEFAULT_COMMITS: usize = 50;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TablePath {
    /// The table's name, in any letter case.
    #[param(example = "demo_sales")]
    pub table: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ViewPath {
    /// The table's name, in any letter case.
    #[param(example = "demo_sales")]
    table: String,
    /// The name of one of its views.
    #[param(example = "revenue by country")]
    view: String,
}

/// A table that is already on the chain.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Attach {
    #[schema(value_type = String, pattern = "^0x[0-9a-fA-F]{40}$")]
    address: Address,
    /// Its name here, if not its template's.
    #[serde(rename = "as", alias = "name")]
    name: Option<String>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "each is read apart, so that an error names the key at fault")]
enum NewTable {
    Deploy(Document),
    Attach(Attach),
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct CommitPage {
    /// Lists the commits before the one with this index. Without it, the newest.
    before: Option<usize>,
    /// The most commits to list.
    #[param(default = 50, maximum = 1000)]
    limit: Option<usize>,
}

pub fn router() -> OpenApiRouter<Warehouse> {
    OpenApiRouter::new()
        .routes(routes!(list_tables, add_table))
        .routes(routes!(describe_table))
        .routes(routes!(list_commits))
        .routes(routes!(show_contract))
        .routes(routes!(answer_view))
}

/// List the tables
#[utoipa::path(get, path = "/api/tables", tag = "Tables", responses(
    (status = 200, description = "Every table that the chain still has", body = [TableInfo]),
    ServiceFailure,
))]
async fn list_tables(State(warehouse): State<Warehouse>) -> Result<Json<Vec<TableInfo>>> {
    Ok(Json(warehouse.tables().await?))
}

/// Deploy a template, or attach a table by its address
///
/// A deployment is a transaction, and the template is published with it for good.
#[utoipa::path(post, path = "/api/tables", tag = "Tables",
    request_body(content = NewTable, example = json!({
        "name": "shipments",
        "template": { "properties": [
            { "key": "id", "type": "bigint", "primaryKey": true },
            { "key": "port", "type": "text" },
            { "key": "value", "type": "decimal(12,2)" },
        ] },
        "views": [{ "name": "by port", "fields": ["port"], "operation": "SUM", "aggregationField": "value" }],
    })),
    responses(
        (status = 201, description = "The new table", body = TableInfo),
        (status = 200, description = "That very table was already here", body = TableInfo),
        (status = 409, description = "Another table has the name"),
        ServiceFailure,
    ),
)]
async fn add_table(State(warehouse): State<Warehouse>, body: Bytes) -> Result<Response> {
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

/// Describe a table
#[utoipa::path(get, path = "/api/tables/{table}", tag = "Tables", params(TablePath), responses(
    (status = 200, description = "The table as it is now", body = TableInfo),
    ServiceFailure,
))]
async fn describe_table(
    State(warehouse): State<Warehouse>,
    Path(TablePath { table }): Path<TablePath>,
) -> Result<Json<TableInfo>> {
    Ok(Json(warehouse.table(&table).await?))
}

/// List a table's commits
#[utoipa::path(get, path = "/api/tables/{table}/commits", tag = "Tables",
    params(TablePath, CommitPage),
    responses(
        (status = 200, description = "A page of them, newest first", body = Commits),
        (status = 413, description = "`limit` is too high"),
        ServiceFailure,
    ),
)]
async fn list_commits(
    State(warehouse): State<Warehouse>,
    Path(TablePath { table }): Path<TablePath>,
    Query(CommitPage { before, limit }): Query<CommitPage>,
) -> Result<Json<Commits>> {
    Ok(Json(warehouse.commits(&table, before, limit.unwrap_or(DEFAULT_COMMITS)).await?))
}

/// Show a table's contract
#[utoipa::path(get, path = "/api/tables/{table}/contract", tag = "Tables", params(TablePath), responses(
    (status = 200, description = "Its address, source and interface", body = Contract),
    ServiceFailure,
))]
async fn show_contract(
    State(warehouse): State<Warehouse>,
    Path(TablePath { table }): Path<TablePath>,
) -> Result<Json<Contract>> {
    Ok(Json(warehouse.contract(&table).await?))
}

/// Answer a named view
#[utoipa::path(
    get,
    path = "/api/tables/{table}/views/{view}",
    tag = "Answers",
    params(ViewPath),
    responses(Answered, ServiceFailure)
)]
async fn answer_view(
    State(warehouse): State<Warehouse>,
    Path(ViewPath { table, view }): Path<ViewPath>,
    headers: HeaderMap,
) -> Result<Response> {
    respond(&headers, &warehouse.view(&table, &view).await?)
}
