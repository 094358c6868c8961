//! The list of template files, and a form for each.

use askama::Template;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::folders::{self, TEMPLATES};
use crate::error::Result;
use crate::http::pages::render;
use crate::schema;
use crate::warehouse::{Health, Warehouse};

#[derive(Template)]
#[template(path = "dashboard.html")]
struct Dashboard {
    health: Result<Health>,
    files: Vec<String>,
}

#[derive(Template)]
#[template(path = "form.html")]
struct Form {
    file: String,
    template: schema::Template,
    is_deployed: bool,
}

pub async fn dashboard(State(warehouse): State<Warehouse>) -> Result<Response> {
    render(&Dashboard { health: warehouse.health().await, files: TEMPLATES.names() })
}

pub async fn form(
    State(warehouse): State<Warehouse>,
    Path(file): Path<String>,
) -> Result<Response> {
    let (template, _) = folders::template(&file)?;
    let is_deployed = warehouse.facts(&template.name, 0, 0).await.is_ok();
    render(&Form { file, template, is_deployed })
}

pub async fn form_script() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/javascript")], include_str!("../../../views/form.js"))
}
