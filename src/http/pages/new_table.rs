//! The page that makes a table from a file or a template.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;
use rust_embed::Embed;

use super::{failure, render};
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::http::original::folders::{self, TEMPLATES};
use crate::runtime::blocking;
use crate::schema;
use crate::warehouse::{Health, Warehouse};

#[derive(Embed)]
#[folder = "templates"]
struct BuiltIn;

#[derive(Template)]
#[template(path = "new.html")]
struct NewTable {
    health: Result<Health>,
    offers: Vec<Offer>,
    picked: Option<schema::Template>,
}

struct Offer {
    file: String,
    /// Whether the file is in the working directory.
    is_local: bool,
    template: Result<schema::Template>,
}

pub async fn blank(State(warehouse): State<Warehouse>) -> Result<Response> {
    new_table(&warehouse, None).await
}

pub async fn built_in(
    State(warehouse): State<Warehouse>,
    Path(file): Path<String>,
) -> Result<Response> {
    match read_built_in(&file) {
        Ok(template) => new_table(&warehouse, Some(template)).await,
        Err(error) => failure(error),
    }
}

pub async fn new_table(
    warehouse: &Warehouse,
    picked: Option<schema::Template>,
) -> Result<Response> {
    render(&NewTable { health: warehouse.health().await, offers: blocking(offers), picked })
}

/// The working directory's templates, then the built-in ones that have other file names.
fn offers() -> Vec<Offer> {
    let local = TEMPLATES.names();
    let built_in = BuiltIn::iter().map(String::from).filter(|file| !local.contains(file));
    let built_in =
        built_in.map(|file| Offer { template: read_built_in(&file), file, is_local: false });
    let local = local.iter().cloned().map(|file| {
        let template = folders::template(&file).map(|(template, _)| template);
        Offer { template, file, is_local: true }
    });
    local.chain(built_in).collect()
}

fn read_built_in(file: &str) -> Result<schema::Template> {
    let missing =
        || Error::new(ErrorKind::NotFound, format!("no template is named {}", quoted(file)));
    schema::Template::from_json(&BuiltIn::get(file).ok_or_else(missing)?.data)
}
