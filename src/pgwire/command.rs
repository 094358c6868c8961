//! Reads the statements that concern the connection and not the data.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const VERBS: [&str; 13] = [
    "abort",
    "begin",
    "commit",
    "deallocate",
    "discard",
    "end",
    "release",
    "reset",
    "rollback",
    "savepoint",
    "set",
    "show",
    "start",
];

pub enum Command {
    Begin(Modes),
    SetTransaction(Modes),
    SetDefaultModes(Modes),
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// No value means the default.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    /// No name means all.
    Reset(Option<String>),
    Deallocate(Option<String>),
    Discard,
    Show(String),
}

/// What a client asks of a transaction.
#[derive(Clone, Copy, Default)]
pub struct Modes {
    pub is_read_only: Option<bool>,
    pub wants_snapshot: bool,
}

impl Command {
    /// None for any other statement, and for a form that is not supported.
    pub fn read(tokens: &[TokenWithSpan]) -> Option<Self> {
        if !VERBS.contains(&word(tokens.first()?).as_str()) {
            return None;
        }
        let words: Vec<_> = tokens.iter().map(word).collect();
        let mut words: Vec<_> = words.iter().map(String::as_str).collect();
        if let ["abort" | "begin" | "commit" | "end" | "rollback", "work" | "transaction", ..] =
            words[..]
        {
            words.remove(1);
        }
        Some(match &words[..] {
            ["begin", modes @ ..] | ["start", "transaction", modes @ ..] => {
                Self::Begin(Modes::read(modes)?)
            }
            ["commit" | "end"] => Self::Commit,
            ["rollback" | "abort"] => Self::Rollback,
            ["savepoint", name] => Self::Savepoint((*name).into()),
            ["release", name] | ["release", "savepoint", name] => Self::Release((*name).into()),
            ["rollback", "to", name] | ["rollback", "to", "savepoint", name] => {
                Self::RollbackTo((*name).into())
            }
            ["set", "transaction", modes @ ..] => Self::SetTransaction(Modes::read(modes)?),
            ["set", "session", "characteristics", "as", "transaction", modes @ ..] => {
                Self::SetDefaultModes(Modes::read(modes)?)
            }
            ["set", "local", rest @ ..] => Self::assignment(rest, true)?,
            ["set", "session", rest @ ..] | ["set", rest @ ..] => Self::assignment(rest, false)?,
            ["reset", "all"] => Self::Reset(None),
            ["reset", name @ ..] => Self::Reset(Some(setting(name)?)),
            ["deallocate", name] | ["deallocate", "prepare", name] => {
                Self::Deallocate((*name != "all").then(|| (*name).into()))
            }
            ["discard", "all"] => Self::Discard,
            ["show", "tables"] => return None,
            ["show", name @ ..] => Self::Show(setting(name)?),
            _ => return None,
        })
    }

    fn assignment(words: &[&str], is_local: bool) -> Option<Self> {
        let (name, value) = match words {
            ["time", "zone", "local"] => ("timezone", &["default"][..]),
            ["time", "zone", value @ ..] => ("timezone", value),
            ["names", value @ ..] => ("client_encoding", value),
            [name, "=" | "to", value @ ..] => (*name, value),
            _ => return None,
        };
        let value = (value != ["default"]).then(|| value.concat());
        Some(Self::Set { name: name.into(), value, is_local })
    }
}

impl Modes {
    fn read(mut words: &[&str]) -> Option<Self> {
        let mut modes = Self::default();
        loop {
            words = match words {
                [] => return Some(modes),
                ["read", access @ ("only" | "write"), rest @ ..] => {
                    modes.is_read_only = Some(*access == "only");
                    rest
                }
                ["isolation", "level", "serializable", rest @ ..]
                | ["isolation", "level", "repeatable", "read", rest @ ..] => {
                    modes.wants_snapshot = true;
                    rest
                }
                ["isolation", "level", "read", "committed" | "uncommitted", rest @ ..]
                | ["not", "deferrable", rest @ ..]
                | ["deferrable" | ",", rest @ ..] => rest,
                _ => return None,
            }
        }
    }
}

fn setting(words: &[&str]) -> Option<String> {
    match words {
        ["time", "zone"] => Some("timezone".into()),
        ["transaction", "isolation", "level"] => Some("transaction_isolation".into()),
        [name] => Some((*name).into()),
        _ => None,
    }
}

/// Without its quotes, or else in lower case.
fn word(token: &TokenWithSpan) -> String {
    match &token.token {
        Token::Word(word) if word.quote_style.is_some() => word.value.clone(),
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.clone(),
        other => other.to_string().to_lowercase(),
    }
}
