//! The HTTP door. Handlers parse, call the warehouse and reply.

mod cache;
mod encode;
mod facts;
mod files;
mod guard;
mod metrics;
mod openapi;
mod original;
mod pages;
mod problem;
mod sql;
mod status;
mod tables;
mod upload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::warehouse::Warehouse;

/// How long a server that is stopping waits for its clients to read what they asked for.
const READING_PATIENCE: Duration = Duration::from_secs(5);

/// Listens on loopback, and nowhere else: no route asks who is calling.
pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    if !address.ip().is_loopback() {
        let rule = "the server has no access control, so it listens on loopback only";
        return Err(Error::invalid(format!("cannot listen on {address}: {rule}")));
    }
    let listener = TcpListener::bind(address).await;
    listener.map_err(|error| Error::invalid(format!("cannot listen on {address}: {error}")))
}

/// Serves until `stop` is cancelled and the requests in flight are answered.
pub async fn serve(
    listener: TcpListener,
    warehouse: Warehouse,
    stop: CancellationToken,
) -> Result<()> {
    let traffic = metrics::Traffic::default();
    let api = (sql::router(stop.clone()).merge(tables::router()).merge(facts::router()))
        .merge(cache::router())
        .merge(status::router())
        .merge(metrics::router(traffic.clone()));
    let api = openapi::documented(api).merge(pages::router());
    let guarded = |routes: Router<Warehouse>| {
        let routes = routes.layer(middleware::map_response(problem::from_plain_error));
        routes.layer(middleware::from_fn(guard::local_callers_only))
    };
    let original =
        guarded(original::router()).layer(middleware::map_response(original::from_problem));
    // The router that is merged in decides how a path that neither has is answered.
    let router = original.merge(guarded(api)).with_state(warehouse);
    let router = router.layer(middleware::from_fn_with_state(traffic, metrics::measure));
    let router =
        Router::new().fallback_service(router).layer(middleware::map_request(original::plain_path));
    let in_flight = Arc::new(RwLock::new(()));
    let router = router.layer(middleware::from_fn_with_state(in_flight.clone(), hold));
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let serving =
        axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
    let given_up = async {
        stop.cancelled().await;
        drop(in_flight.write().await);
        tokio::time::sleep(READING_PATIENCE).await;
    };
    tokio::select! {
        served = serving => Ok(served?),
        () = given_up => Ok(()),
    }
}

async fn hold(State(in_flight): State<Arc<RwLock<()>>>, request: Request, next: Next) -> Response {
    let _held = in_flight.read().await;
    next.run(request).await
}
