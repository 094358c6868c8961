//! Keeps web pages from driving the server through the user's browser.

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::error::{Error, ErrorKind};
use crate::runtime::is_loopback;

pub async fn local_callers_only(request: Request, next: Next) -> Response {
    if let Some(reason) = objection(&request) {
        return Error::new(ErrorKind::Forbidden, reason).into_response();
    }
    let mut response = next.run(request).await;
    response
        .headers_mut()
        .insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn objection(request: &Request) -> Option<&'static str> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // Any other name may be one that an outside site has pointed at this machine.
    let host = text("host").unwrap_or_default();
    if host.contains('@') || !host.parse::<Authority>().is_ok_and(|each| is_loopback(each.host())) {
        return Some("the Host header must be localhost or a loopback address");
    }
    if text("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Some("the Origin header shows a request from another site");
    }
    let follows_link = request.method() == Method::GET
        && request.uri().path() == "/"
        && text("sec-fetch-dest") == Some("document");
    let is_foreign =
        text("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    (is_foreign && !follows_link)
        .then_some("the Sec-Fetch-Site header shows a request from another site")
}
