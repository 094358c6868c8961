//! The PostgreSQL door. It translates the wire protocol and calls the warehouse.
//!
//! ```text
//! connection -> statement -> session -+-> warehouse, with the text as typed -+-> rows
//!                                     +-> catalog, if it reads pg_catalog ---+
//!                                     +-> settings, transaction
//! ```
//!
//! pgwire frames the messages. Its own loop is not used: that does not notice a client hanging up
//! while a statement runs, and it writes to the socket after each message.

mod catalog;
mod command;
mod connection;
mod extended;
mod failure;
mod numeric;
mod params;
mod rows;
mod session;
mod settings;
mod socket;
mod statement;
mod transaction;
mod types;

use std::sync::Arc;
use std::time::Duration;

use datafusion_postgres::pgwire::api::{ConnectionManager, RandomPidSecretKeyGenerator};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::catalog::Catalog;
use crate::warehouse::Warehouse;

/// Accepting fails while the process has no file descriptor to spare.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What the connections share.
struct Door {
    warehouse: Warehouse,
    catalog: Catalog,
    cancel_keys: RandomPidSecretKeyGenerator,
    cancellable: Arc<ConnectionManager>,
}

/// Serves until `stop` is cancelled, which ends every connection and its statement.
pub async fn serve(listener: TcpListener, warehouse: Warehouse, stop: CancellationToken) {
    let door = Arc::new(Door {
        catalog: Catalog::new(warehouse.clone()),
        warehouse,
        cancel_keys: RandomPidSecretKeyGenerator::default(),
        cancellable: Arc::default(),
    });
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(connection::serve(stream, door.clone(), stop.clone()));
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
    while connections.join_next().await.is_some() {}
}
