//! Runs one connection's statements, under its settings and its transaction.

use std::sync::Arc;

use arrow::array::StringArray;

use super::Door;
use super::command::{Command, Modes};
use super::failure::{Failure, READ_ONLY_SQL_TRANSACTION, Result, WARNING};
use super::settings::{READ_ONLY, Settings};
use super::statement::{Kind, Statement};
use super::transaction::Transaction;
use crate::error::ErrorKind;
use crate::schema::Type;
use crate::sql::Param;
use crate::warehouse::{AnswerColumn, Effect, Request, Signature};

pub struct Session {
    door: Arc<Door>,
    pub settings: Settings,
    pub transaction: Transaction,
    /// Those that the client has yet to get.
    pub warnings: Vec<Failure>,
}

pub enum Outcome {
    Columns(Vec<AnswerColumn>),
    /// With its command tag.
    Done(String),
}

impl Session {
    pub(super) fn new(door: Arc<Door>) -> Self {
        let (settings, transaction, warnings) = Default::default();
        Self { door, settings, transaction, warnings }
    }

    pub async fn signature(&self, statement: &Statement) -> Result<Signature> {
        let signature = match &statement.kind {
            Kind::Read | Kind::Write => self.door.warehouse.signature(&statement.sql, None).await,
            Kind::Catalog => self.door.catalog.signature(&statement.sql, &self.settings).await,
            Kind::Command(Command::Show(name)) => {
                let columns = Some(vec![(self.settings.get(name)?.0.into(), Type::Text)]);
                Ok(Signature { params: Vec::new(), columns })
            }
            Kind::Command(_) | Kind::Empty => Ok(Signature { params: Vec::new(), columns: None }),
        };
        signature.map_err(|error| statement.failure(error))
    }

    pub async fn run(&mut self, statement: &Statement, params: Vec<Param>) -> Result<Outcome> {
        use Command::{Commit, Rollback, RollbackTo};
        if !matches!(statement.kind, Kind::Command(Commit | Rollback | RollbackTo(_))) {
            self.transaction.check_usable()?;
        }
        let outcome = match &statement.kind {
            Kind::Command(command) => {
                let outcome = self.obey(command);
                if !self.transaction.is_open() {
                    self.settings.forget_local();
                }
                return outcome;
            }
            Kind::Catalog => {
                let columns = self.door.catalog.query(&statement.sql, params, &self.settings).await;
                columns.map(Outcome::Columns)
            }
            Kind::Write => {
                if self.transaction.is_read_only().unwrap_or_else(|| self.settings.is_read_only()) {
                    return Err(Failure::new(
                        READ_ONLY_SQL_TRANSACTION,
                        "the transaction is read-only",
                    ));
                }
                self.transaction.start_write();
                self.ask_warehouse(statement, params).await.inspect_err(|error| {
                    if !matches!(error.kind, ErrorKind::Service | ErrorKind::Timeout) {
                        self.transaction.write_was_refused();
                    }
                })
            }
            Kind::Read | Kind::Empty => self.ask_warehouse(statement, params).await,
        };
        outcome.map_err(|error| statement.failure(error))
    }

    async fn ask_warehouse(
        &self,
        statement: &Statement,
        params: Vec<Param>,
    ) -> crate::Result<Outcome> {
        let request = Request { params, ..Request::new(&statement.sql) };
        let answer = self.door.warehouse.execute(&request).await?;
        Ok(answer.effect.map(tag).map_or(Outcome::Columns(answer.columns), Outcome::Done))
    }

    fn obey(&mut self, command: &Command) -> Result<Outcome> {
        let tag = match command {
            Command::Show(name) => {
                let (name, value) = self.settings.get(name)?;
                let values = Arc::new(StringArray::from(vec![value]));
                return Ok(Outcome::Columns(vec![AnswerColumn {
                    name: name.into(),
                    ty: Type::Text,
                    values,
                }]));
            }
            Command::Begin(modes) => {
                self.transaction.begin();
                self.transaction.set_read_only(modes.is_read_only);
                self.warn_of_isolation(modes);
                "BEGIN"
            }
            Command::SetTransaction(modes) => {
                self.transaction.set_read_only(modes.is_read_only);
                self.warn_of_isolation(modes);
                "SET"
            }
            Command::SetDefaultModes(modes) => {
                if let Some(is_on) = modes.is_read_only {
                    self.settings.set(READ_ONLY, Some(if is_on { "on" } else { "off" }), false)?;
                }
                self.warn_of_isolation(modes);
                "SET"
            }
            Command::Commit => {
                self.transaction.commit();
                "COMMIT"
            }
            Command::Rollback => {
                self.warnings.extend(self.transaction.rollback()?);
                "ROLLBACK"
            }
            Command::RollbackTo(name) => {
                self.warnings.extend(self.transaction.rollback_to(name)?);
                "ROLLBACK"
            }
            Command::Savepoint(name) => self.transaction.savepoint(name).and(Ok("SAVEPOINT"))?,
            Command::Release(name) => self.transaction.release(name).and(Ok("RELEASE"))?,
            Command::Set { name, value, is_local } => {
                self.settings.set(name, value.as_deref(), *is_local).and(Ok("SET"))?
            }
            Command::Reset(Some(name)) => self.settings.set(name, None, false).and(Ok("RESET"))?,
            Command::Reset(None) | Command::Discard => {
                self.settings = Settings::default();
                if matches!(command, Command::Discard) { "DISCARD ALL" } else { "RESET" }
            }
            Command::Deallocate(Some(_)) => "DEALLOCATE",
            Command::Deallocate(None) => "DEALLOCATE ALL",
        };
        Ok(Outcome::Done(tag.into()))
    }

    fn warn_of_isolation(&mut self, modes: &Modes) {
        let level =
            "the isolation level stays READ COMMITTED: each statement reads the latest block";
        self.warnings.extend(modes.wants_snapshot.then(|| Failure::new(WARNING, level)));
    }
}

fn tag(Effect { command, rows }: Effect) -> String {
    match command {
        // The zero stands where a row's OID once did.
        "INSERT" => format!("INSERT 0 {rows}"),
        "UPDATE" | "DELETE" => format!("{command} {rows}"),
        _ => command.into(),
    }
}
