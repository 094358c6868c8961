//! Transaction blocks. Each write is on the chain at once, so a block only keeps count of them, in
//! order never to say that one was undone.

use datafusion_postgres::pgwire::messages::response::TransactionStatus;

use super::failure::{
    FEATURE_NOT_SUPPORTED, Failure, IN_FAILED_SQL_TRANSACTION, INVALID_SAVEPOINT,
    NO_ACTIVE_SQL_TRANSACTION, Result, WARNING,
};
use crate::error::quoted;

const NOT_UNDONE: &str = "nothing was rolled back: each write is committed on the chain at once";

#[derive(Default)]
pub struct Transaction(Option<Block>);

#[derive(Default)]
struct Block {
    writes: usize,
    /// Each one's name, and the writes before it.
    savepoints: Vec<(String, usize)>,
    is_read_only: Option<bool>,
    has_failed: bool,
}

impl Transaction {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub fn status(&self) -> TransactionStatus {
        match &self.0 {
            None => TransactionStatus::Idle,
            Some(block) if block.has_failed => TransactionStatus::Error,
            Some(_) => TransactionStatus::Transaction,
        }
    }

    /// None unless the block has said.
    pub fn is_read_only(&self) -> Option<bool> {
        self.0.as_ref()?.is_read_only
    }

    pub fn set_read_only(&mut self, is_read_only: Option<bool>) {
        self.0
            .iter_mut()
            .for_each(|block| block.is_read_only = is_read_only.or(block.is_read_only));
    }

    pub fn begin(&mut self) {
        self.0.get_or_insert_default();
    }

    /// As in PostgreSQL, nothing more runs in a block after an error.
    pub fn check_usable(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(|block| block.has_failed) {
            let message = "the transaction has failed; end it with ROLLBACK";
            return Err(Failure::new(IN_FAILED_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    /// A write counts from its start, since one that is interrupted may still land.
    pub fn start_write(&mut self) {
        self.0.iter_mut().for_each(|block| block.writes += 1);
    }

    pub fn write_was_refused(&mut self) {
        self.0.iter_mut().for_each(|block| block.writes -= 1);
    }

    pub fn fail(&mut self, failure: Failure) -> Failure {
        let Some(block) = &mut self.0 else { return failure };
        block.has_failed = true;
        let kept = "The transaction's earlier writes are on the chain, and stay there.";
        Failure { detail: failure.detail.or((block.writes > 0).then_some(kept)), ..failure }
    }

    pub fn commit(&mut self) {
        self.0 = None;
    }

    /// Ends the block even if it fails. It may return a warning.
    pub fn rollback(&mut self) -> Result<Option<Failure>> {
        self.0.take().map_or(Ok(None), |block| not_undone(block.writes, block.has_failed))
    }

    pub fn savepoint(&mut self, name: &str) -> Result<()> {
        let block = self.block()?;
        block.savepoints.push((name.into(), block.writes));
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        let block = self.block()?;
        block.savepoints.truncate(block.find(name)?);
        Ok(())
    }

    pub fn rollback_to(&mut self, name: &str) -> Result<Option<Failure>> {
        let block = self.block()?;
        let at = block.find(name)?;
        block.savepoints.truncate(at + 1);
        not_undone(block.writes - block.savepoints[at].1, std::mem::take(&mut block.has_failed))
    }

    fn block(&mut self) -> Result<&mut Block> {
        let outside = || Failure::new(NO_ACTIVE_SQL_TRANSACTION, "savepoints need a transaction");
        self.0.as_mut().ok_or_else(outside)
    }
}

impl Block {
    fn find(&self, name: &str) -> Result<usize> {
        let missing =
            || Failure::new(INVALID_SAVEPOINT, format!("there is no savepoint {}", quoted(name)));
        self.savepoints.iter().rposition(|(each, _)| each == name).ok_or_else(missing)
    }
}

/// Drivers hide warnings, so this is an error. After another error it is only a warning: that one
/// has said the same, and a driver's own ROLLBACK must not take its place.
fn not_undone(writes: usize, has_failed: bool) -> Result<Option<Failure>> {
    match (writes, has_failed) {
        (0, _) => Ok(None),
        (_, true) => Ok(Some(Failure::new(WARNING, NOT_UNDONE))),
        (_, false) => Err(Failure::new(FEATURE_NOT_SUPPORTED, NOT_UNDONE)),
    }
}
