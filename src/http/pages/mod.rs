//! The dashboard. A page is a template in `views/` and a script in `views/assets/pages/`, which does
//! all of its writing through the API: asking for a page changes nothing.

mod assets;
mod new_table;

use askama::Template;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
pub use new_table::new_table;

use super::problem::status_of;
use crate::error::{Error, Result};
use crate::schema::Type;
use crate::warehouse::{Health, TableInfo, Warehouse};

/// Nothing inline runs and nothing comes from elsewhere, so even text that became markup is harmless.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    health: Result<Health>,
    tables: Result<Vec<TableInfo>>,
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct TablePage {
    pub table: TableInfo,
    /// The tab that is open unless the address names another.
    pub tab: &'static str,
}

impl TablePage {
    fn view_names(&self) -> Vec<&str> {
        let views = self.table.views.as_array().into_iter().flatten();
        views.filter_map(|view| view["name"].as_str()).collect()
    }
}

#[derive(Template)]
#[template(path = "explore.html")]
struct Explore;

#[derive(Template)]
#[template(path = "why.html")]
struct Why;

#[derive(Template)]
#[template(path = "cache.html")]
struct Cache;

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure {
    error: Error,
}

pub fn router() -> Router<Warehouse> {
    Router::new()
        .route("/", get(overview))
        .route("/new", get(new_table::blank))
        .route("/new/{template}", get(new_table::built_in))
        .route("/tables/{table}", get(table))
        .route("/explore", get(async || render(&Explore)))
        .route("/why", get(async || render(&Why)))
        .route("/cache", get(async || render(&Cache)))
        .route("/assets/{*path}", get(assets::serve))
}

/// Whether the path is of a page, here or among the original's routes.
pub fn is_page(path: &str) -> bool {
    let pages = ["", "new", "tables", "explore", "why", "cache", "dashboard", "form"];
    path.split('/').nth(1).is_some_and(|name| pages.contains(&name))
        || path.trim_end_matches('/') == "/api/docs"
}

async fn overview(State(warehouse): State<Warehouse>) -> Result<Response> {
    let (health, tables) = tokio::join!(warehouse.health(), warehouse.tables());
    render(&Overview { health, tables })
}

async fn table(State(warehouse): State<Warehouse>, Path(name): Path<String>) -> Result<Response> {
    match warehouse.table(&name).await {
        Ok(table) => {
            render(&TablePage { tab: if table.facts == 0 { "add" } else { "facts" }, table })
        }
        Err(error) => failure(error),
    }
}

pub fn render(page: &impl Template) -> Result<Response> {
    let page = page.render().map_err(Error::internal)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page)).into_response())
}

fn failure(error: Error) -> Result<Response> {
    Ok((status_of(&error), render(&Failure { error })?).into_response())
}

/// With commas between the thousands.
fn grouped(number: &u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(&thousands), number % 1000),
    }
}
