//! The first page.

use askama::Template;
use axum::extract::State;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};

use crate::error::{Error, Result};
use crate::warehouse::{Health, TableInfo, Warehouse};

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    health: Result<Health>,
    tables: Result<Vec<TableInfo>>,
}

impl Home {
    fn view_names(table: &TableInfo) -> Vec<&str> {
        let views = table.views.as_array().into_iter().flatten();
        views.filter_map(|view| view["name"].as_str()).collect()
    }
}

pub fn router() -> axum::Router<Warehouse> {
    axum::Router::new().route("/", axum::routing::get(home))
}

async fn home(State(warehouse): State<Warehouse>) -> Result<Response> {
    let (health, tables) = tokio::join!(warehouse.health(), warehouse.tables());
    render(&Home { health, tables })
}

pub fn render(page: &impl Template) -> Result<Response> {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; \
        frame-ancestors 'none'";
    let page = page.render().map_err(Error::internal)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response())
}
