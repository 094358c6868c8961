//! How far a load has come.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Reading the file, in bytes or rows.
    #[default]
    Checking,
    /// Staging it on the chain, in transactions.
    Sending,
    /// Committing it, and reading it back.
    Committing,
}

#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct Step {
    pub stage: Stage,
    pub done: u64,
    pub total: u64,
}

/// Clones share one step.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<Step>>);

impl Progress {
    pub fn set(&self, stage: Stage, done: u64, total: u64) {
        *self.0.lock() = Step { stage, done, total: total.max(done) };
    }
}

impl Serialize for Progress {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.lock().serialize(serializer)
    }
}
