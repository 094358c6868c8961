//! A server with no tables, which records statements and gives each the same reply.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct StandIn {
    pub url: String,
    requests: Receiver<Value>,
    ends: Receiver<()>,
    _runtime: Runtime,
}

/// Tells when a handler is dropped, as it is when its client hangs up.
struct EndNotice(Sender<()>);

impl Drop for EndNotice {
    fn drop(&mut self) {
        _ = self.0.send(());
    }
}

impl StandIn {
    pub fn answering(status: u16, body: Value) -> Self {
        Self::start(Some((StatusCode::from_u16(status).unwrap(), Json(body))))
    }

    pub fn silent() -> Self {
        Self::start(None)
    }

    fn start(reply: Option<(StatusCode, Json<Value>)>) -> Self {
        let ((record, requests), (end, ends)) = (channel(), channel());
        let sql = move |Json(request): Json<Value>| async move {
            let _notice = EndNotice(end);
            record.send(request).unwrap();
            match reply {
                Some(reply) => reply,
                None => std::future::pending().await,
            }
        };
        let routes = Router::new().route("/api/sql", post(sql)).route("/api/tables", get("[]"));
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, requests, ends, _runtime: runtime }
    }

    pub fn next_request(&self) -> Value {
        self.requests.recv_timeout(PATIENCE).expect("a statement is sent")
    }

    pub fn wait_for_hang_up(&self) {
        self.ends.recv_timeout(PATIENCE).expect("the connection closes");
    }
}
