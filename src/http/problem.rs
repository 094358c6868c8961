//! Errors as RFC 9457 problem documents.

use axum::body::to_bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::error::{Error, ErrorKind};

const MEDIA_TYPE: &str = "application/problem+json";

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Service | ErrorKind::Gone => StatusCode::BAD_GATEWAY,
            ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        problem(status, self)
    }
}

pub fn problem(status: StatusCode, error: Error) -> Response {
    if status.is_server_error() {
        tracing::error!("{error}");
    }
    let mut document = json!({
        "type": "about:blank",
        "title": status.canonical_reason(),
        "status": status.as_u16(),
        "detail": error.message,
    });
    if let Some(row) = error.row {
        document["row"] = row.into();
    }
    if let Some(column) = error.column {
        document["column"] = column.into();
    }
    if let Some(option) = error.option {
        document["option"] = option.into();
    }
    (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], document.to_string()).into_response()
}

/// Gives the router's and the extractors' own refusals the same form.
pub async fn from_plain_error(response: Response) -> Response {
    let status = response.status();
    let is_problem =
        response.headers().get(header::CONTENT_TYPE) == Some(&HeaderValue::from_static(MEDIA_TYPE));
    if !status.is_client_error() || is_problem {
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
