//! Talks to a running server.

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

use super::output::Format;
use crate::error::{Error, Result, root_cause};
use crate::runtime::http_client;

#[derive(clap::Args)]
#[command(next_help_heading = "Client options")]
pub struct Connection {
    /// The server's address
    #[arg(long, global = true, env = "SMARTVIEWS_URL", default_value = "http://127.0.0.1:3000")]
    url: String,
    /// Sent as a bearer token, for a server behind a proxy that asks for one
    #[arg(long, global = true, env = "SMARTVIEWS_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// How to print results
    #[arg(long, global = true, default_value = "table")]
    pub format: Format,
}

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    pub format: Format,
}

impl Client {
    pub fn new(Connection { url, token, format }: &Connection) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::invalid("--url must be like http://127.0.0.1:3000"))?;
        Ok(Self { http: http_client(&url)?, url, token: token.clone(), format: *format })
    }

    /// A request to `/api/` and then `path`, each part of which is escaped.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("api").extend(path);
        }
        let request = self.http.request(method, url);
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }
}

/// The reply's body, or the server's reason for refusing.
pub async fn send(request: RequestBuilder) -> Result<Bytes> {
    let no_answer = |error: reqwest::Error| {
        let server = error.url().map(|url| format!(" at {}", url.origin().ascii_serialization()));
        let hint = if error.is_connect() { "; is `smartviews serve` running?" } else { "" };
        let (server, cause) = (server.unwrap_or_default(), root_cause(&error));
        Error::service(format!("the server{server} did not answer: {cause}{hint}"))
    };
    let response = request.send().await.map_err(no_answer)?;
    let status = response.status();
    let body = response.bytes().await.map_err(no_answer)?;
    if status.is_success() {
        return Ok(body);
    }
    let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
    Err(Error::service(
        problem["detail"].as_str().unwrap_or(&format!("the server answered {status}")),
    ))
}

pub async fn json(request: RequestBuilder) -> Result<Value> {
    serde_json::from_slice(&send(request).await?).map_err(not_json)
}

pub fn not_json(error: serde_json::Error) -> Error {
    Error::service(format!("the server's reply is not what smartviews sends: {error}"))
}
