//! A connection's settings. A value that the server would not honour is refused.

use std::collections::BTreeMap;
use std::time::Duration;

use super::failure::{
    FEATURE_NOT_SUPPORTED, Failure, INVALID_PARAMETER_VALUE, Result, UNDEFINED_OBJECT,
};
use crate::error::quoted;

/// The release whose catalog and protocol clients should expect.
pub const SERVER_VERSION: &str = "16.6";
pub const READ_ONLY: &str = "default_transaction_read_only";
const TIMEOUT: &str = "statement_timeout";
const UTC: [&str; 9] = ["utc", "etc/utc", "gmt", "etc/gmt", "z", "zulu", "0", "+00", "+00:00"];

/// Each is given a value in lower case.
enum Rule {
    /// It never changes. The function tells which other spellings mean the same.
    Fixed(fn(&str) -> bool),
    /// The function tells which values are valid.
    Free(fn(&str) -> bool),
}

const CONSTANT: Rule = Rule::Fixed(|_| false);
/// For what has no bearing on an answer.
const ANY: Rule = Rule::Free(|_| true);

/// Each one's name, default and rule.
static SETTINGS: [(&str, &str, Rule); 22] = [
    ("application_name", "", ANY),
    ("bytea_output", "hex", CONSTANT),
    (
        "client_encoding",
        "UTF8",
        Rule::Fixed(|value| ["utf-8", "unicode", "sql_ascii"].contains(&value.trim_matches('\''))),
    ),
    ("client_min_messages", "notice", ANY),
    ("DateStyle", "ISO, MDY", Rule::Fixed(|value| ["iso", "iso,mdy"].contains(&value))),
    ("default_table_access_method", "heap", CONSTANT),
    ("default_transaction_isolation", "read committed", CONSTANT),
    (READ_ONLY, "off", Rule::Free(|value| switch(value).is_some())),
    ("extra_float_digits", "1", ANY),
    ("idle_in_transaction_session_timeout", "0", ANY),
    ("integer_datetimes", "on", CONSTANT),
    ("IntervalStyle", "postgres", ANY),
    ("lock_timeout", "0", ANY),
    ("max_identifier_length", "63", CONSTANT),
    (
        "search_path",
        "public",
        Rule::Fixed(|value| value.split(',').any(|each| each.trim() == "public")),
    ),
    ("server_encoding", "UTF8", CONSTANT),
    ("server_version", SERVER_VERSION, CONSTANT),
    ("server_version_num", "160006", CONSTANT),
    ("standard_conforming_strings", "on", Rule::Fixed(|value| switch(value) == Some(true))),
    (TIMEOUT, "0", Rule::Free(|value| duration(value).is_some())),
    ("TimeZone", "UTC", Rule::Fixed(|value| UTC.contains(&value))),
    ("transaction_isolation", "read committed", CONSTANT),
];

#[derive(Clone, Default)]
pub struct Settings {
    changed: BTreeMap<&'static str, String>,
    /// Those that last until the transaction ends.
    local: BTreeMap<&'static str, String>,
}

impl Settings {
    /// Takes the parameters of a startup message, and returns the refusals.
    pub fn start(&mut self, parameters: &BTreeMap<String, String>) -> Vec<Failure> {
        let options = parameters.get("options").into_iter().flat_map(|all| all.split_whitespace());
        let options = options.filter_map(|each| {
            each.trim_start_matches("-c").trim_start_matches("--").split_once('=')
        });
        let named = parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        named
            .filter(|(name, _)| !["user", "database", "options"].contains(name))
            .chain(options)
            .filter_map(|(name, value)| self.set(name, Some(value), false).err())
            .collect()
    }

    /// Those that cannot change, so a client need be told only once.
    pub fn reported(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let fixed = SETTINGS.iter().filter(|(.., rule)| matches!(rule, Rule::Fixed(_)));
        fixed.map(|(name, value, _)| (*name, *value))
    }

    /// Its name as PostgreSQL spells it, and its value.
    pub fn get(&self, name: &str) -> Result<(&'static str, &str)> {
        let (name, default, _) = find(name)?;
        let value = self.local.get(name).or(self.changed.get(name));
        Ok((name, value.map_or(*default, String::as_str)))
    }

    pub fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        let (name, default, rule) = find(name)?;
        let value = value.unwrap_or(default);
        match rule {
            Rule::Fixed(is_same)
                if value.eq_ignore_ascii_case(default) || is_same(&value.to_lowercase()) =>
            {
                Ok(())
            }
            Rule::Fixed(_) => {
                let message =
                    format!("{name} is always {default}, and cannot be {}", quoted(value));
                Err(Failure::new(FEATURE_NOT_SUPPORTED, message))
            }
            Rule::Free(is_valid) if is_valid(&value.to_lowercase()) => {
                self.local.remove(name);
                if is_local { &mut self.local } else { &mut self.changed }
                    .insert(name, value.into());
                Ok(())
            }
            Rule::Free(_) => Err(Failure::new(
                INVALID_PARAMETER_VALUE,
                format!("{name} cannot be {}", quoted(value)),
            )),
        }
    }

    pub fn forget_local(&mut self) {
        self.local.clear();
    }

    pub fn timeout(&self) -> Option<Duration> {
        duration(&self.get(TIMEOUT).ok()?.1.to_lowercase()).filter(|limit| !limit.is_zero())
    }

    pub fn is_read_only(&self) -> bool {
        self.get(READ_ONLY).is_ok_and(|(_, value)| switch(&value.to_lowercase()) == Some(true))
    }
}

fn find(name: &str) -> Result<&'static (&'static str, &'static str, Rule)> {
    let found = SETTINGS.iter().find(|(each, ..)| each.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        Failure::new(UNDEFINED_OBJECT, format!("there is no setting {}", quoted(name)))
    })
}

/// A boolean in lower case, as PostgreSQL reads it.
pub fn switch(value: &str) -> Option<bool> {
    match value {
        "on" | "true" | "t" | "yes" | "y" | "1" => Some(true),
        "off" | "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

fn duration(value: &str) -> Option<Duration> {
    let number = value.trim_end_matches(char::is_alphabetic);
    let millis = match &value[number.len()..] {
        "" | "ms" => 1,
        "s" => 1_000,
        "min" => 60_000,
        "h" => 3_600_000,
        _ => return None,
    };
    Some(Duration::from_millis(millis) * number.trim().parse().ok()?)
}
