//! Parses a statement. Only the kinds here are run, and none of them can name a file.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{self, ShowStatementIn, ShowStatementOptions};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use foldhash::HashMap;

use super::query::key_of;
use super::{Change, Correction, Insert, Param, Query, ddl, unsupported};
use crate::error::{Error, Result, quoted};
use crate::schema::{fold_case, syntax};

pub struct Statement {
    pub kind: Kind,
    /// The number of its last placeholder.
    pub params: usize,
}

pub enum Kind {
    Query(Query),
    Explain { query: Query, is_analyzed: bool, is_verbose: bool },
    ShowTables,
    Describe(String),
    Insert(Insert),
    Correction(Correction),
    Change(Change),
}

impl Statement {
    pub fn parse(sql: &str) -> Result<Self> {
        let mut tokens = syntax::tokens(sql)?;
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        let params = number_placeholders(&mut tokens)?;
        let first = tokens.first().map(|first| first.token.clone());
        let is_change = matches!(&first, Some(Token::Word(word)) if matches!(word.keyword, Keyword::CREATE | Keyword::ALTER | Keyword::DROP));
        // The names that a table is given keep their letter case.
        let mut spellings = HashMap::default();
        for each in tokens.iter_mut().filter(|_| !is_change) {
            if let Token::Word(word) = &mut each.token {
                let folded = fold_case(&word.value);
                spellings.insert(each.span.start, std::mem::replace(&mut word.value, folded));
            }
        }
        let definition = is_change.then(|| ddl::text_after_as(sql, &tokens)).flatten();
        let spellings = Arc::new(spellings);
        let query = |ast| Query { ast, spellings: spellings.clone() };
        let kind = syntax::with_deep_stack(|| {
            let Ok([statement]) = <[_; 1]>::try_from(syntax::parse(tokens)?) else {
                return Err(Error::invalid("give exactly one statement"));
            };
            match statement {
                ast::Statement::Query(ast) => Ok(Kind::Query(query(ast))),
                ast::Statement::Explain {
                    statement,
                    analyze,
                    verbose,
                    format: None,
                    options: None,
                    ..
                } => match *statement {
                    ast::Statement::Query(ast) => Ok(Kind::Explain {
                        query: query(ast),
                        is_analyzed: analyze,
                        is_verbose: verbose,
                    }),
                    _ => Err(unsupported("EXPLAIN of anything but a SELECT")),
                },
                ast::Statement::ShowTables { show_options, .. }
                    if show_options.to_string().is_empty() =>
                {
                    Ok(Kind::ShowTables)
                }
                ast::Statement::ExplainTable { table_name: name, .. }
                | ast::Statement::ShowColumns {
                    show_options:
                        ShowStatementOptions {
                            show_in: Some(ShowStatementIn { parent_name: Some(name), .. }),
                            filter_position: None,
                            ..
                        },
                    ..
                } => Ok(Kind::Describe(key_of(&name))),
                ast::Statement::Insert(insert) => Insert::read(insert, query).map(Kind::Insert),
                ast::Statement::Update(update) => {
                    Correction::of_update(update).map(Kind::Correction)
                }
                ast::Statement::Delete(delete) => {
                    Correction::of_delete(delete).map(Kind::Correction)
                }
                other if is_change => Change::read(other, definition).map(Kind::Change),
                other => Err(unknown(&other)),
            }
        })?;
        Ok(Self { kind, params })
    }

    pub fn check_params(&self, given: &[Param]) -> Result<()> {
        if given.len() == self.params {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the statement takes {} parameters, and {} were given",
            self.params,
            given.len()
        )))
    }
}

pub(super) fn unknown(statement: &ast::Statement) -> Error {
    let kinds = "SELECT, EXPLAIN, INSERT, UPDATE, DELETE, CREATE, ALTER and DROP TABLE, CREATE and DROP MATERIALIZED VIEW, SHOW TABLES and DESCRIBE";
    Error::invalid(format!(
        "{} is not supported; the statements are {kinds}",
        quoted(&statement.to_string())
    ))
}

/// Turns each `?` into `$1`, `$2` and so on, and returns the highest number.
fn number_placeholders(tokens: &mut [TokenWithSpan]) -> Result<usize> {
    let (mut bare, mut highest) = (0, 0);
    for each in tokens {
        match &mut each.token {
            Token::Placeholder(name) if name == "?" => {
                bare += 1;
                *name = format!("${bare}");
            }
            Token::Placeholder(name) => {
                highest = highest.max(name[1..].parse::<u16>().map_or(0, usize::from))
            }
            _ => {}
        }
    }
    if bare > 0 && highest > 0 {
        return Err(Error::invalid("write all parameters as ?, or all as $1, $2 and so on"));
    }
    Ok(bare + highest)
}
