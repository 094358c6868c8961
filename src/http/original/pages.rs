//! The original's pages, which lead into the dashboard.

use axum::extract::{Path, State};
use axum::response::Response;

use super::folders;
use crate::error::Result;
use crate::http::pages::{TablePage, new_table, render};
use crate::warehouse::Warehouse;

pub async fn dashboard(State(warehouse): State<Warehouse>) -> Result<Response> {
    new_table(&warehouse, None).await
}

/// The form of the template's table, or the offer to deploy one.
pub async fn form(
    State(warehouse): State<Warehouse>,
    Path(file): Path<String>,
) -> Result<Response> {
    let (template, _) = folders::template(&file)?;
    match warehouse.table(&template.name).await {
        Ok(table) => render(&TablePage { table, tab: "add" }),
        Err(_) => new_table(&warehouse, Some(template)).await,
    }
}
