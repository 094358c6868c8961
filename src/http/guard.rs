//! Keeps web pages from driving the server through the user's browser.

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::pages::is_page;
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

/// For a GET that writes, which a link, an image or a browser's guesswork must not be able to send.
pub async fn deliberate_only(request: Request, next: Next) -> Response {
    match doubt(&request) {
        Some(reason) => Error::new(ErrorKind::Forbidden, reason).into_response(),
        None => next.run(request).await,
    }
}

fn doubt(request: &Request) -> Option<&'static str> {
    let text = |name| header_text(request, name);
    if request.method() != Method::GET || text("sec-purpose").or(text("purpose")).is_some() {
        return Some("this route writes, so it answers no HEAD and no prefetch");
    }
    let is_browser = text("user-agent").is_some_and(|agent| agent.contains("Gecko"));
    (is_browser && text("sec-fetch-site").is_none())
        .then_some("this route writes, and the browser is too old to say which site asked for it")
}

fn objection(request: &Request) -> Option<&'static str> {
    let text = |name| header_text(request, name);
    // Any other name may be one that an outside site has pointed at this machine.
    let host = text("host").unwrap_or_default();
    if host.contains('@') || !host.parse::<Authority>().is_ok_and(|each| is_loopback(each.host())) {
        return Some("the Host header must be localhost or a loopback address");
    }
    let is_elsewhere = |url: &str| {
        url.strip_prefix("http://").and_then(|rest| rest.split('/').next()) != Some(host)
    };
    if text("origin").is_some_and(is_elsewhere) {
        return Some("the Origin header shows a request from another site");
    }
    // Another site cannot read a page that it links to, and opening one writes nothing.
    let follows_link = request.method() == Method::GET
        && is_page(request.uri().path())
        && text("sec-fetch-dest") == Some("document");
    let is_foreign = text("sec-fetch-site")
        .is_some_and(|site| !matches!(site, "same-origin" | "none"))
        || text("referer").is_some_and(is_elsewhere);
    (is_foreign && !follows_link)
        .then_some("the Sec-Fetch-Site or Referer header shows a request from another site")
}

fn header_text<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}
