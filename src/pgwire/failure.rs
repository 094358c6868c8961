//! Errors and warnings, with their SQLSTATEs.

use std::fmt::Display;

use datafusion_postgres::pgwire::error::ErrorInfo;

use crate::error::{Error, ErrorKind};

pub const WARNING: &str = "01000";
pub const PROTOCOL_VIOLATION: &str = "08P01";
pub const FEATURE_NOT_SUPPORTED: &str = "0A000";
pub const DATA_EXCEPTION: &str = "22000";
pub const INVALID_PARAMETER_VALUE: &str = "22023";
pub const READ_ONLY_SQL_TRANSACTION: &str = "25006";
pub const NO_ACTIVE_SQL_TRANSACTION: &str = "25P01";
pub const IN_FAILED_SQL_TRANSACTION: &str = "25P02";
pub const INVALID_SQL_STATEMENT_NAME: &str = "26000";
pub const INVALID_CURSOR_NAME: &str = "34000";
pub const INVALID_SAVEPOINT: &str = "3B001";
pub const SYNTAX_ERROR: &str = "42601";
pub const UNDEFINED_OBJECT: &str = "42704";
pub const QUERY_CANCELED: &str = "57014";
pub const ADMIN_SHUTDOWN: &str = "57P01";

/// What the warehouse's message says, in lower case, for the codes that its kinds do not tell apart.
const INVALID_BY_PHRASE: [(&str, &str); 7] = [
    ("syntax error at", SYNTAX_ERROR),
    ("unknown column", "42703"),
    ("invalid function", "42883"),
    ("not supported", FEATURE_NOT_SUPPORTED),
    ("by zero", "22012"),
    ("overflow", "22003"),
    ("does not fit", DATA_EXCEPTION),
];

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
    pub detail: Option<&'static str>,
    /// In characters from 1, within all the text that the client sent.
    pub position: Option<usize>,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string(), detail: None, position: None }
    }

    pub fn report(self, severity: &str) -> ErrorInfo {
        // A NUL would end the field early.
        let message = self.message.replace('\0', " ");
        let mut info = ErrorInfo::new(severity.into(), self.code.into(), message);
        info.detail = self.detail.map(String::from);
        info.position = self.position.map(|position| position.to_string());
        info
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.message.to_lowercase();
        let code = match error.kind {
            ErrorKind::Invalid => {
                let known = INVALID_BY_PHRASE.iter().find(|(phrase, _)| message.contains(phrase));
                let other = if error.row.is_some() { DATA_EXCEPTION } else { "42000" };
                known.map_or(other, |(_, code)| code)
            }
            ErrorKind::Forbidden => "42501",
            ErrorKind::NotFound | ErrorKind::Gone => "42P01",
            ErrorKind::Conflict if message.contains("key") => "23505",
            ErrorKind::Conflict => "42P07",
            ErrorKind::TooLarge => "54000",
            ErrorKind::Timeout => QUERY_CANCELED,
            ErrorKind::Service => "58000",
            ErrorKind::Internal => "XX000",
        };
        Self::new(code, error.message)
    }
}
