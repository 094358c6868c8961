//! Reads MySQL's `LOAD DATA` as the options of a load. The SQL parser knows only Hive's form.

use std::path::PathBuf;

use datafusion::sql::sqlparser::dialect::MySqlDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::place::offset;
use crate::cli::load;
use crate::error::{Error, Result, quoted};
use crate::ingest::{Format, ReadOptions};

pub const FORM: &str = r#"LOAD DATA [LOCAL] INFILE 'file' INTO TABLE t [FIELDS [TERMINATED BY ','] [[OPTIONALLY] ENCLOSED BY '"']] [LINES TERMINATED BY '\n'] [IGNORE n LINES] [(column, ...)]"#;

pub fn parse(text: &str) -> Result<load::Options> {
    let mut tokens = Tokens::new(text)?;
    tokens.expect(&["LOAD", "DATA"])?;
    tokens.accept("LOCAL");
    tokens.expect(&["INFILE"])?;
    let file = PathBuf::from(tokens.take(string)?);
    tokens.expect(&["INTO", "TABLE"])?;
    let table = tokens.take(name)?;

    let mut read = ReadOptions::default();
    if tokens.accept("FIELDS") || tokens.accept("COLUMNS") {
        fields(&mut tokens, &mut read)?;
    }
    if tokens.accept("LINES") {
        tokens.expect(&["TERMINATED", "BY"])?;
        let ending = tokens.take(string)?;
        if !matches!(ending.as_str(), "\n" | "\r\n") {
            return Err(Error::invalid(format!(
                r"LINES TERMINATED BY takes '\n' or '\r\n', not {}",
                quoted(&ending)
            )));
        }
    }
    if tokens.accept("IGNORE") {
        read.skip = Some(tokens.take(count)?);
        if !tokens.accept("ROWS") {
            tokens.expect(&["LINES"])?;
        }
    }
    if tokens.accept("(") {
        read.columns = Some(column_list(&mut tokens)?);
    }
    tokens.end()?;

    if Format::from_path(&file).is_none_or(|format| format == Format::Csv) {
        read.columns.get_or_insert("*".into());
        read.null = Some(r"\N".into());
    } else if read != ReadOptions::default() {
        let misuse = Error::invalid("FIELDS, IGNORE and a column list are only for CSV");
        return Err(misuse.within(file.display()));
    }
    Ok(load::Options { table, files: vec![file], idempotency_key: None, dry_run: false, read })
}

fn fields(tokens: &mut Tokens<'_>, read: &mut ReadOptions) -> Result<()> {
    loop {
        if read.delimiter.is_none() && tokens.accept("TERMINATED") {
            tokens.expect(&["BY"])?;
            read.delimiter = Some(tokens.take(string)?);
        } else if read.quote.is_none() && (tokens.accept("OPTIONALLY") || tokens.is_at("ENCLOSED"))
        {
            tokens.expect(&["ENCLOSED", "BY"])?;
            read.quote = Some(tokens.take(string)?);
        } else {
            return Ok(());
        }
    }
}

/// The names as a row of CSV.
fn column_list(tokens: &mut Tokens<'_>) -> Result<String> {
    let mut names = Vec::new();
    while names.is_empty() || tokens.accept(",") {
        names.push(format!("\"{}\"", tokens.take(name)?.replace('"', "\"\"")));
    }
    tokens.expect(&[")"])?;
    Ok(names.join(","))
}

fn string(token: &Token) -> Option<String> {
    match token {
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => Some(text.clone()),
        _ => None,
    }
}

/// A bare `@name` is one of MySQL's variables.
fn name(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) if word.quote_style.is_some() || !word.value.starts_with('@') => {
            Some(word.value.clone())
        }
        Token::DoubleQuotedString(name) => Some(name.clone()),
        _ => None,
    }
}

fn count(token: &Token) -> Option<u32> {
    if let Token::Number(digits, _) = token { digits.parse().ok() } else { None }
}

struct Tokens<'a> {
    text: &'a str,
    /// Those not yet taken, with the next one last.
    rest: Vec<TokenWithSpan>,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a str) -> Result<Self> {
        let tokens = Tokenizer::new(&MySqlDialect {}, text).tokenize_with_location();
        let mut rest = tokens.map_err(|error| Error::invalid(error).within("LOAD DATA"))?;
        rest.retain(|each| !matches!(each.token, Token::Whitespace(_)));
        rest.reverse();
        Ok(Self { text, rest })
    }

    fn is_at(&self, word: &str) -> bool {
        self.rest.last().is_some_and(|next| next.to_string().eq_ignore_ascii_case(word))
    }

    fn accept(&mut self, word: &str) -> bool {
        self.is_at(word) && self.rest.pop().is_some()
    }

    fn expect(&mut self, words: &[&str]) -> Result<()> {
        if words.iter().all(|word| self.accept(word)) { Ok(()) } else { Err(self.refusal()) }
    }

    fn take<T>(&mut self, read: fn(&Token) -> Option<T>) -> Result<T> {
        let value = self.rest.last().and_then(|next| read(&next.token));
        value.inspect(|_| _ = self.rest.pop()).ok_or_else(|| self.refusal())
    }

    fn end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.refusal()) }
    }

    /// Quotes the statement from the next token on, which names the clause at fault.
    fn refusal(&self) -> Error {
        let fault = self.rest.last().map_or("ends too early".into(), |next| {
            let at = next.span.start;
            let clause = quoted(&self.text[offset(self.text, at)..]);
            format!("does not take {clause} at line {}, column {}", at.line, at.column)
        });
        Error::invalid(format!("LOAD DATA {fault}; its form is {FORM}"))
    }
}
