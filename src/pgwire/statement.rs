//! Splits a client's text into statements, and tells who answers each.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::catalog;
use super::command::Command;
use super::failure::{Failure, Result};
use crate::error::Error;
use crate::schema::syntax;

#[derive(Default)]
pub struct Statement {
    /// As it was typed.
    pub sql: String,
    pub kind: Kind,
    /// How many characters of the client's text came before it.
    offset: usize,
}

#[derive(Default)]
pub enum Kind {
    #[default]
    Empty,
    Read,
    Write,
    Catalog,
    Command(Command),
}

impl Statement {
    /// Leaves out the empty ones.
    pub fn split(text: &str) -> Result<Vec<Self>> {
        let tokens = syntax::tokens(text).map_err(|error| placed(error, text, 0))?;
        let (mut places, mut statements) = (places(text).enumerate(), Vec::new());
        let (mut start, mut offset) = (0, 0);
        for tokens in tokens.split_inclusive(|each| each.token == Token::SemiColon) {
            let (tokens, semicolon) = match tokens {
                [tokens @ .., last] if last.token == Token::SemiColon => {
                    (tokens, places.find(|(_, (_, place))| *place == last.span.start))
                }
                _ => (tokens, None),
            };
            let (characters, end) = semicolon.map_or((0, text.len()), |(at, (end, _))| (at, end));
            if !tokens.is_empty() {
                statements.push(Self { sql: text[start..end].into(), kind: kind(tokens), offset });
            }
            (start, offset) = (end + 1, characters + 1);
        }
        Ok(statements)
    }

    pub fn gives_rows(&self) -> bool {
        matches!(self.kind, Kind::Read | Kind::Catalog | Kind::Command(Command::Show(_)))
    }

    pub fn failure(&self, error: Error) -> Failure {
        placed(error, &self.sql, self.offset)
    }
}

fn kind(tokens: &[TokenWithSpan]) -> Kind {
    use Keyword::{ALTER, CREATE, DELETE, DROP, INSERT, UPDATE};
    match &tokens[0].token {
        Token::Word(word)
            if matches!(word.keyword, ALTER | CREATE | DELETE | DROP | INSERT | UPDATE) =>
        {
            Kind::Write
        }
        _ if let Some(command) = Command::read(tokens) => Kind::Command(command),
        _ if catalog::is_named_in(tokens) => Kind::Catalog,
        _ => Kind::Read,
    }
}

/// The byte offset of each character, and its place as the tokenizer counts.
fn places(text: &str) -> impl Iterator<Item = (usize, Location)> {
    text.char_indices().scan(Location::new(1, 1), |next, (at, letter)| {
        let place = *next;
        *next = match letter {
            '\n' => Location::new(place.line + 1, 1),
            _ => Location::new(place.line, place.column + 1),
        };
        Some((at, place))
    })
}

/// Gives a syntax error the position that clients point at.
fn placed(error: Error, sql: &str, offset: usize) -> Failure {
    let place = || {
        let (place, _) = error.message.strip_prefix("syntax error at line ")?.split_once(':')?;
        let (line, column) = place.split_once(", column ")?;
        Some(Location::new(line.parse().ok()?, column.parse().ok()?))
    };
    let before = place().map(|place| places(sql).take_while(|(_, each)| *each < place).count());
    Failure { position: before.map(|before| offset + before + 1), ..error.into() }
}
