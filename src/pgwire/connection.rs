//! One client, from its greeting to its going.

use std::sync::Arc;
use std::time::Duration;

use datafusion_postgres::pgwire::api::auth::protocol_negotiation;
use datafusion_postgres::pgwire::api::{
    ClientInfo, ConnectionGuard, ConnectionHandle, PgWireConnectionState, PidSecretKeyGenerator,
};
use datafusion_postgres::pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ReadyForQuery,
};
use datafusion_postgres::pgwire::messages::startup::{
    Authentication, BackendKeyData, ParameterStatus,
};
use datafusion_postgres::pgwire::messages::{
    PgWireBackendMessage as Reply, PgWireFrontendMessage as Message,
};
use datafusion_postgres::pgwire::tokio::server::negotiate_tls;
use futures::FutureExt;
use tokio::net::TcpStream;
use tokio::task::unconstrained;
use tokio_util::sync::CancellationToken;

use super::Door;
use super::command::Command;
use super::extended::Prepared;
use super::failure::{ADMIN_SHUTDOWN, Failure, PROTOCOL_VIOLATION, QUERY_CANCELED, Result};
use super::rows::Rows;
use super::session::{Outcome, Session};
use super::socket::Socket;
use super::statement::{Kind, Statement};
use super::types::Formats;
use crate::sql::Param;

const GREETING_PATIENCE: Duration = Duration::from_secs(60);

pub struct Connection {
    pub socket: Socket,
    pub session: Session,
    pub prepared: Prepared,
    cancel: Arc<ConnectionHandle>,
    _cancellable: ConnectionGuard,
}

pub async fn serve(stream: TcpStream, door: Arc<Door>, stop: CancellationToken) {
    let greeting = tokio::time::timeout(GREETING_PATIENCE, Connection::greet(stream, door));
    let Some(Ok(Some(mut connection))) = stop.run_until_cancelled(greeting).await else { return };
    if stop.run_until_cancelled(connection.converse()).await.is_none() {
        let farewell = Failure::new(ADMIN_SHUTDOWN, "the server is stopping").report("FATAL");
        connection.socket.send(Reply::ErrorResponse(farewell.into()));
        // A client that is not reading must not hold up the stop.
        _ = connection.socket.flush().now_or_never();
    }
}

impl Connection {
    /// None if the caller came only to cancel a statement, or speaks another protocol.
    async fn greet(stream: TcpStream, door: Arc<Door>) -> Option<Self> {
        let mut socket = Socket::new(negotiate_tls(stream, None).await.ok()??);
        let startup = match socket.receive().await? {
            Message::Startup(startup) => startup,
            Message::CancelRequest(request) => {
                door.cancellable.cancel(request.pid, &request.secret_key).await;
                return None;
            }
            _ => return None,
        };
        protocol_negotiation(&mut socket.framed, &startup).await.ok()?;
        socket.framed.set_state(PgWireConnectionState::ReadyForQuery);
        socket.send(Reply::Authentication(Authentication::Ok));

        let (id, key) = door.cancel_keys.generate(&socket.framed);
        let (cancel, _cancellable) = door.cancellable.register(id, key.clone());
        let mut session = Session::new(door);
        // Refusing these would lock out JDBC, which always asks for its machine's time zone.
        session.settings.start(&startup.parameters).into_iter().for_each(|each| socket.warn(each));
        for (name, value) in session.settings.reported() {
            socket.send(Reply::ParameterStatus(ParameterStatus::new(name.into(), value.into())));
        }
        socket.send(Reply::BackendKeyData(BackendKeyData::new(id, key)));
        Some(Self { socket, session, prepared: Prepared::default(), cancel, _cancellable })
    }

    async fn converse(&mut self) {
        self.ready().await;
        // After an error in the extended protocol, everything up to the next Sync is dropped.
        let mut is_skipping = false;
        while let Some(message) = self.socket.receive().await {
            let ends_exchange = matches!(message, Message::Sync(_))
                || matches!(message, Message::Query(_)) && !is_skipping;
            let handled = match message {
                Message::Terminate(_) => return,
                Message::Sync(_) => Ok(()),
                Message::Flush(_) => self.socket.flush().await,
                _ if is_skipping => Ok(()),
                Message::Query(query) => self.query(&query.query).await,
                Message::Parse(parse) => self.parse(parse),
                Message::Bind(bind) => self.bind(bind).await,
                Message::Describe(describe) => self.describe(describe).await,
                Message::Execute(execute) => self.execute(execute).await,
                Message::Close(close) => self.close(close),
                _ => Err(Failure::new(PROTOCOL_VIOLATION, "unexpected message")),
            };
            is_skipping = !ends_exchange && (is_skipping || handled.is_err());
            if let Err(failure) = handled {
                let failure = self.session.transaction.fail(failure);
                self.socket.send(Reply::ErrorResponse(failure.report("ERROR").into()));
                _ = self.socket.flush().await;
            }
            if ends_exchange {
                self.ready().await;
            }
        }
    }

    async fn ready(&mut self) {
        if !self.session.transaction.is_open() {
            self.prepared.close_portals();
        }
        let status = self.session.transaction.status();
        self.socket.send(Reply::ReadyForQuery(ReadyForQuery::new(status)));
        _ = self.socket.flush().await;
    }

    /// The simple protocol: any number of statements, answered in text.
    async fn query(&mut self, text: &str) -> Result<()> {
        let statements = Statement::split(text)?;
        if statements.is_empty() {
            self.socket.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
        }
        for statement in statements {
            match self.run(&statement, Vec::new()).await? {
                Outcome::Done(tag) => self.complete(tag),
                Outcome::Columns(columns) => {
                    let mut rows = Rows::new(columns, Formats::default())?;
                    self.socket.send(rows.description());
                    let sent = self.send_rows(&mut rows, usize::MAX).await?;
                    self.complete(format!("SELECT {sent}"));
                }
            }
        }
        Ok(())
    }

    /// Runs a statement until it ends, is cancelled, times out or loses its client.
    pub async fn run(&mut self, statement: &Statement, params: Vec<Param>) -> Result<Outcome> {
        let (cancelled, limit) = (self.cancel.start_query().await, self.session.settings.timeout());
        let timed_out = async {
            match limit {
                Some(limit) => tokio::time::sleep(limit).await,
                None => std::future::pending().await,
            }
        };
        let interrupted = |cause| {
            let doubt = "The write may still reach the chain, whole or not at all.";
            let detail = matches!(statement.kind, Kind::Write).then_some(doubt);
            Failure { detail, ..cancellation(cause) }
        };
        // A busy statement uses up the task's budget, without which the others would never be ready.
        let outcome = tokio::select! {
            biased;
            outcome = self.session.run(statement, params) => outcome,
            _ = cancelled => Err(interrupted("user request")),
            () = unconstrained(timed_out) => Err(interrupted("statement timeout")),
            () = unconstrained(self.socket.closed()) => Err(interrupted("a closed connection")),
        };
        self.session.warnings.drain(..).for_each(|warning| self.socket.warn(warning));
        if let (Ok(_), Kind::Command(command)) = (&outcome, &statement.kind) {
            match command {
                Command::Deallocate(name) => self.prepared.deallocate(name.as_deref()),
                Command::Discard => self.prepared.deallocate(None),
                _ => {}
            }
        }
        outcome
    }

    /// Sends up to `limit` rows, and returns how many.
    pub async fn send_rows(&mut self, rows: &mut Rows, limit: usize) -> Result<usize> {
        let (mut cancelled, mut chunk) = (self.cancel.start_query().await, Vec::new());
        let (wanted, mut sent) = (rows.remaining().min(limit), 0);
        while sent < wanted {
            if let Ok(Some(())) = cancelled.try_recv() {
                return Err(cancellation("user request"));
            }
            chunk.clear();
            sent += rows.encode(wanted - sent, &mut chunk);
            self.socket.send_encoded(&chunk);
            self.socket.flush_if_full().await?;
        }
        Ok(sent)
    }

    pub fn complete(&mut self, tag: String) {
        self.socket.send(Reply::CommandComplete(CommandComplete::new(tag)));
    }
}

fn cancellation(cause: &str) -> Failure {
    Failure::new(QUERY_CANCELED, format!("canceling statement due to {cause}"))
}
