//! The one error type. Its message is written for the user and names the cause.

use std::fmt::Display;
use std::num::NonZeroU64;

use datafusion::common::{DataFusionError, SchemaError};
use serde::Serialize;
use utoipa::ToSchema;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A bad template, value, statement or setting.
    Invalid,
    /// The caller or the signing account may not do this.
    Forbidden,
    /// No such table or view.
    NotFound,
    /// A name, primary key or idempotency key is taken, or a block that was waited for did not come.
    Conflict,
    /// The input is past a stated limit.
    TooLarge,
    /// The query ran past its time limit.
    Timeout,
    /// The node, MySQL or Redis is unreachable or gave a wrong reply.
    Service,
    /// The chain no longer has the table: its node was reset, or a reorg undid the deployment.
    Gone,
    /// Local trouble, such as a full disk.
    Internal,
}

/// A failure, with the row and column at fault where there is one.
#[derive(Clone, Debug, thiserror::Error, Serialize, ToSchema)]
#[error("{message}")]
#[schema(as = Fault)]
pub struct Error {
    /// The class of failure.
    #[serde(skip)]
    pub kind: ErrorKind,
    /// Names the cause, and repeats `row` and `column` in words.
    #[serde(rename = "detail")]
    pub message: String,
    /// The fact at fault, counted from 1 within the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<u64>,
    /// The line that the row ends on, or its number in a sheet.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>)]
    pub line: Option<NonZeroU64>,
    /// The column at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The reading option that would settle it, such as `dates`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub option: Option<&'static str>,
    /// The values that the option may take, if they are few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let (row, line, column, option, choices) = Default::default();
        Self { kind, message: message.to_string(), row, line, column, option, choices }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn too_large(message: impl Display) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    pub(crate) fn service(message: impl Display) -> Self {
        Self::new(ErrorKind::Service, message)
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    pub(crate) fn out_of_memory() -> Self {
        Self::too_large("the query needs more memory than `queryMemoryMB` allows; ask for less")
    }

    /// Puts `context` before the message.
    pub(crate) fn within(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    pub(crate) fn in_column(self, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..self.within(format_args!("column `{column}`")) }
    }

    /// `line` is 0 unless the input has lines, which titles and blank rows set apart from its rows.
    pub(crate) fn in_row(self, row: u64, line: u64) -> Self {
        let line = NonZeroU64::new(line);
        let place = line.map(|line| format!(" (line {line})")).unwrap_or_default();
        Self { row: Some(row), line, ..self.within(format_args!("row {row}{place}")) }
    }

    /// Puts `advice` after the message.
    pub(crate) fn advised(self, advice: impl Display) -> Self {
        Self { message: format!("{}; {advice}", self.message), ..self }
    }

    /// Names, for programs, the reading option that the message names.
    pub(crate) fn settled_by(
        self,
        option: &'static str,
        choices: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            option: Some(option),
            choices: choices.into_iter().map(Into::into).collect(),
            ..self
        }
    }
}

macro_rules! internal_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::internal(error)
            }
        }
    )*};
}

internal_errors!(
    std::io::Error,
    arrow::error::ArrowError,
    tokio::task::JoinError,
    redb::DatabaseError,
    redb::TransactionError,
    redb::TableError,
    redb::StorageError,
    redb::CommitError,
    redb::SetDurabilityError
);

/// Our own errors pass through DataFusion unchanged. Its own are nearly all about the statement.
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(cause) if let Some(ours) = cause.downcast_ref::<Self>() => {
                ours.clone()
            }
            DataFusionError::ResourcesExhausted(_) => Self::out_of_memory(),
            DataFusionError::SchemaError(fault, _)
                if let SchemaError::FieldNotFound { field, valid_fields } = &**fault =>
            {
                let known: Vec<_> = valid_fields.iter().map(|each| each.name.as_str()).collect();
                let (name, hint) = (quoted(&field.flat_name()), suggestion(&field.name, &known));
                let error = Self::invalid(format!("unknown column {name}{hint}"));
                Self { column: Some(field.name.clone()), ..error }
            }
            DataFusionError::NotImplemented(what) if what.contains("Subquery") => Self::invalid(
                "a subquery that reads the outer query's columns in this way is not supported; write it as a join",
            ),
            DataFusionError::NotImplemented(what) => {
                Self::invalid(format!("not supported: {what}"))
            }
            other => Self::invalid(in_our_words(&other.message())),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(error.into())
    }
}

fn in_our_words(message: &str) -> String {
    let message =
        message.split("\nThis issue was likely caused by a bug").next().unwrap_or_default();
    let message = message.replace("FixedSizeBinary(40)", "int320");
    message.replace("FixedSizeBinary(20)", "address").replace(['\n', '\t'], " ")
}

/// Quotes users' text for a message: shortened, and with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN: usize = 80;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Words to follow an unknown name, if one of the `known` ones is close to it.
pub(crate) fn suggestion(name: &str, known: &[impl AsRef<str>]) -> String {
    const CLOSE: f64 = 0.5;
    let name: String = name.to_lowercase().chars().take(200).collect();
    let likeness = |each: &str| strsim::normalized_damerau_levenshtein(&name, &each.to_lowercase());
    let scored = known.iter().map(|each| (likeness(each.as_ref()), each.as_ref()));
    let nearest = scored.filter(|(score, _)| *score >= CLOSE).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, each)| format!(" (did you mean {}?)", quoted(each))).unwrap_or_default()
}

/// The innermost cause. HTTP clients' outer messages repeat the URL, which may hold a secret.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
