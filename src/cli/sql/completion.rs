//! Completes keywords, functions, and the names of tables, views and columns.

use std::collections::BTreeSet;

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::{RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer, Whitespace};
use rustyline::Context;
use rustyline::completion::{Completer, Pair};
use serde::Deserialize;

use super::place::offset;
use crate::schema::fold_case;

const KEYWORDS: &str = "ADD ALL ALTER AND AS ASC BETWEEN BY CASE COLUMN COLUMNS CREATE CROSS CUBE \
    DATA DELETE DESC DESCRIBE DISTINCT DROP ELSE ENCLOSED END EXCEPT EXISTS EXPLAIN FALSE FIELDS \
    FILTER FROM FULL GROUP HAVING IGNORE ILIKE IN INFILE INNER INSERT INTERSECT INTERVAL INTO IS \
    JOIN KEY LEFT LIKE LIMIT LINES LOAD LOCAL MATERIALIZED NOT NULL OFFSET ON OPTIONALLY OR ORDER \
    OUTER OVER PARTITION PRIMARY RIGHT ROLLUP ROWS SELECT SET SHOW TABLE TABLES TERMINATED THEN \
    TRUE UNION UPDATE USING VALUES VIEW WHEN WHERE WITH";
const FUNCTIONS: &str = "abs avg cast ceil coalesce concat count date_part date_trunc dense_rank \
    extract floor lag lead length lower max median min now nullif rank replace round row_number \
    stddev substr sum to_char trim upper";
/// What comes before the name of a table or view. `d` is that of `\d`.
const BEFORE_RELATION: [&str; 8] =
    ["from", "join", "into", "update", "table", "view", "describe", "d"];

/// A table as the server lists it.
#[derive(Deserialize)]
pub struct Table {
    name: String,
    columns: Vec<Named>,
    views: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Default)]
pub struct Completion {
    pub tables: Vec<Table>,
}

/// The part of a word that is before the cursor.
struct Partial {
    start: usize,
    text: String,
    is_quoted: bool,
    wants_relation: bool,
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let partial = Partial::at_end_of(&line[..cursor]);
        Ok(partial
            .map_or((cursor, Vec::new()), |partial| (partial.start, self.candidates(&partial))))
    }
}

impl Completion {
    fn candidates(&self, partial: &Partial) -> Vec<Pair> {
        let prefix = fold_case(&partial.text);
        let matches =
            |name: &&str| fold_case(name).starts_with(&prefix) && !name.contains(char::is_control);
        let relations = self.tables.iter().flat_map(|table| {
            table.views.iter().map(|view| view.name.as_str()).chain([table.name.as_str()])
        });
        let mut names: BTreeSet<_> = relations.filter(matches).collect();
        let mut words = Vec::new();
        if !partial.wants_relation || names.is_empty() {
            let columns = self.tables.iter().flat_map(|table| &table.columns);
            names.extend(columns.map(|column| column.name.as_str()).filter(matches));
            if !partial.is_quoted {
                let in_typed_case = if partial.text.contains(char::is_uppercase) {
                    str::to_uppercase
                } else {
                    str::to_lowercase
                };
                let all = KEYWORDS.split(' ').chain(FUNCTIONS.split(' '));
                words.extend(all.filter(matches).map(in_typed_case));
            }
        }

        // The editor inserts what the replacements share, which an opening quote in some would hide.
        let is_bare = |name: &str| !partial.is_quoted && !needs_quotes(name);
        let all_quoted = words.is_empty() && !names.iter().any(|name| is_bare(name));
        let name_pair = |name: &str| {
            let display = if is_bare(name) {
                name.into()
            } else {
                format!("\"{}\"", name.replace('"', "\"\""))
            };
            Pair { replacement: if all_quoted { display.clone() } else { name.into() }, display }
        };
        let word_pair = |word: String| Pair { replacement: word.clone(), display: word };
        names.into_iter().map(name_pair).chain(words.into_iter().map(word_pair)).collect()
    }
}

impl Partial {
    /// There is none in a string or comment.
    fn at_end_of(text: &str) -> Option<Self> {
        let mut tokens = Vec::new();
        let outcome =
            Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens);
        let start = match (outcome, tokens.last().map(|last| &last.token)) {
            (Err(fault), _) => {
                Some(offset(text, fault.location)).filter(|&at| text[at..].starts_with('"'))?
            }
            (_, Some(Token::Word(_))) => offset(text, tokens.pop()?.span.start),
            (_, Some(Token::Whitespace(Whitespace::SingleLineComment { .. })))
                if !text.ends_with('\n') =>
            {
                return None;
            }
            _ => text.len(),
        };
        let previous = tokens.iter().rfind(|each| !matches!(each.token, Token::Whitespace(_)));
        let word = &text[start..];
        Some(Self {
            start,
            text: word.trim_matches('"').replace("\"\"", "\""),
            is_quoted: word.starts_with('"'),
            wants_relation: previous.is_some_and(|previous| {
                BEFORE_RELATION.contains(&fold_case(&previous.to_string()).as_str())
            }),
        })
    }
}

/// Most keywords, such as `year`, do as names; the parser knows which.
fn needs_quotes(name: &str) -> bool {
    let tokens = Tokenizer::new(&GenericDialect, name).tokenize().unwrap_or_default();
    let [Token::Word(word)] = &tokens[..] else { return true };
    word.value != name
        || RESERVED_FOR_COLUMN_ALIAS.contains(&word.keyword)
        || RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword)
        || !matches!(
            Parser::new(&GenericDialect).with_tokens(tokens.clone()).parse_expr(),
            Ok(Expr::Identifier(_))
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn candidates_suit_the_place_and_are_quoted_when_needed() {
        let tables = r#"[{ "name": "sales", "views": [{ "name": "sales by port" }],
            "columns": [{ "name": "year" }, { "name": "Unit Price" }, { "name": "order" }, { "name": "sailed" }] }]"#;
        let completion = Completion { tables: serde_json::from_str(tables).unwrap() };
        let cases: [(&str, &[&str]); 10] = [
            ("sel", &["select"]),
            ("SELECT 'é', DATE_T", &["DATE_TRUNC"]),
            ("select max(ye", &["year"]),
            ("select unit", &["\"Unit Price\""]),
            ("select \"unit p", &["\"Unit Price\""]),
            ("select ord", &["\"order\"", "order"]),
            ("select 1\nfrom sa", &["sales", "\"sales by port\""]),
            ("select extract(day from sai", &["sailed"]),
            ("select 'sa", &[]),
            ("-- sa", &[]),
        ];
        for (typed, expected) in cases {
            let pairs = Partial::at_end_of(typed).map(|partial| completion.candidates(&partial));
            let shown: Vec<_> = pairs.iter().flatten().map(|pair| &pair.display).collect();
            assert_eq!(shown, expected, "{typed}");
        }
    }
}
