//! Messages to and from one client. Replies gather until they are flushed.

use std::collections::VecDeque;

use datafusion_postgres::pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use datafusion_postgres::pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec};
use futures::{SinkExt, StreamExt};
use tokio_util::codec::Framed;

use super::failure::{Failure, Result};
use crate::error::Error;

/// How many pipelined messages are read while a statement runs.
const MAX_READ_AHEAD: usize = 1024;
/// Replies are sent unasked once there are this many bytes of them.
pub const CHUNK_BYTES: usize = 64 << 10;

pub struct Socket {
    pub framed: Framed<MaybeTls, PgWireMessageServerCodec<()>>,
    read_ahead: VecDeque<PgWireFrontendMessage>,
    is_closed: bool,
}

impl Socket {
    pub fn new(framed: Framed<MaybeTls, PgWireMessageServerCodec<()>>) -> Self {
        Self { framed, read_ahead: VecDeque::new(), is_closed: false }
    }

    /// None once the client has gone, or has sent something that is no message.
    pub async fn receive(&mut self) -> Option<PgWireFrontendMessage> {
        if self.is_closed {
            return None;
        }
        match self.read_ahead.pop_front() {
            Some(message) => Some(message),
            None => self.framed.next().await?.ok(),
        }
    }

    /// Ends when the client goes, which shows only after all that it sent has been read.
    pub async fn closed(&mut self) {
        while self.read_ahead.len() < MAX_READ_AHEAD {
            let Some(Ok(message)) = self.framed.next().await else {
                self.is_closed = true;
                return;
            };
            self.read_ahead.push_back(message);
        }
        std::future::pending().await
    }

    pub fn send(&mut self, message: PgWireBackendMessage) {
        // Only a message that is too long fails, and the client could not go on without it.
        self.is_closed |= message.encode(self.framed.write_buffer_mut()).is_err();
    }

    pub fn warn(&mut self, warning: Failure) {
        self.send(PgWireBackendMessage::NoticeResponse(warning.report("WARNING").into()));
    }

    pub fn send_encoded(&mut self, messages: &[u8]) {
        self.framed.write_buffer_mut().extend_from_slice(messages);
    }

    pub async fn flush_if_full(&mut self) -> Result<()> {
        if self.framed.write_buffer().len() < CHUNK_BYTES { Ok(()) } else { self.flush().await }
    }

    pub async fn flush(&mut self) -> Result<()> {
        let flushed = self.framed.flush().await;
        self.is_closed |= flushed.is_err();
        Ok(flushed.map_err(Error::from)?)
    }
}
