//! Cuts text into statements as it comes.
//!
//! Text is tokenized up to each `;` or line end, from the last token seen, so that a long script
//! takes linear time and each statement can have its own dialect.

use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::place::offset;

/// Its text as typed, without the `;`.
#[derive(Debug, PartialEq)]
pub enum Statement {
    /// For the server.
    Sql(String),
    LoadData(String),
    /// One of the shell's own, such as `\d`. It ends with its line.
    Command(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Sql,
    LoadData,
    Command,
}

#[derive(Default)]
pub struct Splitter {
    /// The open statement.
    text: String,
    /// The tokens before this byte are settled.
    scanned: usize,
    /// Unknown while there are only spaces and comments.
    kind: Option<Kind>,
    in_quote_or_comment: bool,
}

/// The statements of a whole text, of which the last needs no `;`.
pub fn split(text: &str) -> Vec<Statement> {
    let mut splitter = Splitter::default();
    let mut statements = splitter.push(text);
    statements.extend(splitter.finish());
    statements
}

/// Whether a line end after `text` would leave no statement open.
pub fn is_complete(text: &str) -> bool {
    let mut splitter = Splitter::default();
    splitter.push(&format!("{text}\n"));
    splitter.finish().is_none()
}

impl Splitter {
    /// Takes whole lines, and returns the statements that end in them.
    pub fn push(&mut self, lines: &str) -> Vec<Statement> {
        let mut statements = Vec::new();
        for piece in lines.split_inclusive([';', '\n']) {
            self.text.push_str(piece);
            if self.scan() {
                let mut ended = std::mem::take(self);
                ended.text.truncate(ended.text.len() - usize::from(piece.ends_with(';')));
                statements.extend(ended.finish());
            }
        }
        statements
    }

    /// The open statement. An unclosed quote counts as one, for the server to refuse.
    pub fn finish(self) -> Option<Statement> {
        let statement = match self.kind.or(self.in_quote_or_comment.then_some(Kind::Sql))? {
            Kind::Sql => Statement::Sql,
            Kind::LoadData => Statement::LoadData,
            Kind::Command => Statement::Command,
        };
        Some(statement(self.text.trim().into()))
    }

    /// Whether the statement ends where the text does.
    fn scan(&mut self) -> bool {
        // The strings of LOAD DATA have MySQL's escapes, as in '\''.
        let dialect: &dyn Dialect =
            if self.kind == Some(Kind::LoadData) { &MySqlDialect {} } else { &GenericDialect };
        let unscanned = &self.text[self.scanned..];
        let mut tokens = Vec::new();
        let fault =
            Tokenizer::new(dialect, unscanned).tokenize_with_location_into_buf(&mut tokens).err();
        let start = |token: &TokenWithSpan| self.scanned + offset(unscanned, token.span.start);

        if self.kind.is_none()
            && let Some((first, kind)) =
                tokens.iter().find_map(|each| Some((each, kind(&each.token)?)))
        {
            self.kind = Some(kind);
            if kind != Kind::Sql {
                self.text.drain(..start(first));
                self.scanned = 0;
                return kind == Kind::Command || self.scan();
            }
        }
        self.scanned = tokens.last().map_or(self.scanned, start);
        self.in_quote_or_comment = fault.as_ref().is_some_and(wants_more);
        match fault {
            None => tokens.last().is_some_and(|last| last.token == Token::SemiColon),
            Some(_) if self.in_quote_or_comment => false,
            // No more text could mend it, and the server names the fault.
            Some(_) => {
                self.kind.get_or_insert(Kind::Sql);
                self.text.ends_with(';')
            }
        }
    }
}

/// The kind of statement that starts with this token, if any does.
fn kind(token: &Token) -> Option<Kind> {
    Some(match token {
        Token::Whitespace(_) | Token::SemiColon => return None,
        Token::Backslash => Kind::Command,
        Token::Word(word) if word.quote_style.is_none() => match word.value.to_lowercase().as_str()
        {
            "load" => Kind::LoadData,
            "exit" | "quit" | "help" => Kind::Command,
            _ => Kind::Sql,
        },
        _ => Kind::Sql,
    })
}

/// Only its message tells an open quote or comment from other faults.
fn wants_more(fault: &TokenizerError) -> bool {
    fault.message.contains("Unterminated") || fault.message.contains("EOF")
}

#[cfg(test)]
mod tests {
    use super::Statement::{Command, LoadData, Sql};
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        for sql in [
            "SELECT 'a;''b;\n;', \"é;\", `;`",
            "SELECT 1 -- it's; exit\n, 2",
            "/* a;\nexit\n /* b; */ ; */ SELECT $$;$$, $1",
            r"SELECT 'C:\'",
            "SELECT\r\nhelp\r\nFROM t",
            "SELECT ._a",
        ] {
            let both = [Sql(sql.into()), Sql("SELECT 2".into())];
            assert_eq!(split(&format!(";{sql} ;; SELECT 2; -- end")), both);
            assert!(is_complete(&format!("{sql};")) && !is_complete(sql), "{sql}");
        }
    }

    #[test]
    fn commands_and_loads_have_their_own_rules() {
        let load = r"load data infile 'a;b' into table t fields enclosed by '\''";
        assert_eq!(
            split(&format!("--note\n\\d t\n--note\n{load}; QUIT;/* open;")),
            [
                Command(r"\d t".into()),
                LoadData(load.into()),
                Command("QUIT".into()),
                Sql("/* open;".into())
            ]
        );
    }
}
