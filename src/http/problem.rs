//! Errors as RFC 9457 problem documents.

use axum::Json;
use axum::body::to_bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::upload::media_type;
use crate::error::{Error, ErrorKind};

pub const MEDIA_TYPE: &str = "application/problem+json";

/// A failure, as RFC 9457 has it.
#[derive(Serialize, ToSchema)]
#[schema(examples(json!({
    "type": "about:blank", "title": "Bad Request", "status": 400, "column": "prot",
    "detail": "unknown column \"prot\" (did you mean \"port\"?)",
})))]
pub struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// Names the cause.
    detail: String,
    /// The fact at fault, counted from 1 within the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<u64>,
    /// The column at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<String>,
    /// The reading option that would settle it.
    #[serde(skip_serializing_if = "Option::is_none")]
    option: Option<&'static str>,
    /// The values that the option may take, if they are few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    choices: Vec<String>,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        problem(status_of(&self), self)
    }
}

pub fn status_of(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorKind::Service | ErrorKind::Gone => StatusCode::BAD_GATEWAY,
        ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
        ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

pub fn problem(status: StatusCode, error: Error) -> Response {
    if status.is_server_error() {
        tracing::error!("{error}");
    }
    let Error { message: detail, row, column, option, choices, .. } = error;
    let document = Problem {
        kind: "about:blank",
        title: status.canonical_reason().unwrap_or_default(),
        status: status.as_u16(),
        detail,
        row,
        column,
        option,
        choices,
    };
    (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(document)).into_response()
}

/// Gives the router's and the extractors' own refusals the same form.
pub async fn from_plain_error(response: Response) -> Response {
    let status = response.status();
    let is_worded = [MEDIA_TYPE, "text/html"].contains(&media_type(response.headers()));
    if !status.is_client_error() || is_worded {
        return response;
    }
    let text = to_bytes(response.into_body(), 1 << 16).await.unwrap_or_default();
    let detail = match status {
        StatusCode::NOT_FOUND => "no route has this path".into(),
        StatusCode::METHOD_NOT_ALLOWED => "the route does not take this method".into(),
        StatusCode::PAYLOAD_TOO_LARGE => "the body is larger than 2 MiB".into(),
        _ => String::from_utf8_lossy(&text),
    };
    problem(status, Error::invalid(detail))
}
