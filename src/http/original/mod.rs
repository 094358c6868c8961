//! The routes of the original Smart-Views server, in its shapes. `docs/original.md` lists them.

mod deploy;
mod facts;
pub mod folders;
mod pages;
mod values;
mod view;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::{Value, json};

use super::guard;
use crate::error::{Error, Result};
use crate::warehouse::Warehouse;

/// File names are wildcards, so that one with a slash gets a reason rather than a bare 404.
pub fn router() -> Router<Warehouse> {
    let gets_that_write = Router::new()
        .route("/new_contract/{*template}", get(deploy::new_contract))
        .route("/deploycontract/{*file}", get(deploy::deploy_contract))
        .route("/load_dataset/{*file}", get(facts::load_dataset))
        .route_layer(middleware::from_fn(guard::deliberate_only));
    gets_that_write
        .route("/dashboard", get(pages::dashboard))
        .route("/form/{*template}", get(pages::form))
        .route("/addfact", post(facts::add))
        .route("/getfactbyid/{id}", get(facts::by_id))
        .route("/getfactsfromto/{from}/{to}", get(facts::range))
        .route("/allfacts", get(facts::all))
        .route("/getcount", get(facts::count))
        .route("/groupbyid/{id}", get(view::record))
        .route("/getviewbyname/{view}/{*template}", get(view::by_name))
}

/// The original matched a route's name in any letter case, and with a final slash. Run it before routing.
pub async fn plain_path(mut request: Request) -> Request {
    let path = request.uri().path().trim_matches('/');
    let (name, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    if name != "api"
        && let Ok(uri) = format!("/{}{rest}", name.to_ascii_lowercase()).parse()
    {
        *request.uri_mut() = uri;
    }
    request
}

/// Turns a problem document into the original's form of error.
pub async fn from_problem(response: Response) -> Response {
    let status = response.status();
    if status.is_success() {
        return response;
    }
    let document = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let document: Value = serde_json::from_slice(&document).unwrap_or_default();
    failure(status, document["detail"].as_str().unwrap_or_default())
}

fn failure(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "status": "ERROR", "message": message }))).into_response()
}

fn not_deployed() -> Error {
    Error::invalid("Contract not deployed")
}

/// The table of the routes that name none.
async fn current_table(warehouse: &Warehouse) -> Result<String> {
    warehouse.last_deployed().await?.ok_or_else(not_deployed)
}

fn json_text(body: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}
