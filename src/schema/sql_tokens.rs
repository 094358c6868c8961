//! Splits SQL into tokens that the parser is sure to get through quickly.
//!
//! It backtracks over some keywords, and recurses without a limit on others, so a few hundred bytes
//! could otherwise take hours or overflow the stack.

use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::{Error, Result};

const MAX_TOKENS: usize = 20_000;
const MAX_BRACKETS: usize = 4;
/// A chain such as `a + a + ...` or `int[][]...` makes a tree as deep as it is long.
const MAX_TOKENS_BETWEEN_COMMAS: usize = 200;
/// They nest without brackets, and nothing that is supported uses them, so they are read as names.
const NESTING_WORDS: [Keyword; 7] = [
    Keyword::ARRAY,
    Keyword::CASE,
    Keyword::INTERVAL,
    Keyword::LAMBDA,
    Keyword::NOT,
    Keyword::PRIOR,
    Keyword::STRUCT,
];

pub fn sql_tokens(dialect: &dyn Dialect, sql: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokens =
        Tokenizer::new(dialect, sql).tokenize_with_location().map_err(Error::invalid)?;
    tokens.retain(|each| !matches!(each.token, Token::Whitespace(_)));
    if tokens.len() > MAX_TOKENS {
        return Err(Error::too_large(format!("it has more than {MAX_TOKENS} tokens")));
    }
    // The tokens since the last comma, outside brackets and then in each open one.
    let mut runs = vec![0];
    for at in 0..tokens.len() {
        let ends_phrase = matches!(tokens.get(at + 1).map(|next| &next.token),
            Some(Token::Word(next)) if matches!(next.keyword, Keyword::NULL | Keyword::EXISTS));
        match &mut tokens[at].token {
            Token::LParen | Token::LBracket | Token::LBrace => runs.push(0),
            Token::RParen | Token::RBracket | Token::RBrace if runs.len() > 1 => _ = runs.pop(),
            Token::Comma => {
                runs.pop();
                runs.push(0);
            }
            Token::Word(word) if word.keyword == Keyword::NOT && ends_phrase => {}
            Token::Word(word) if NESTING_WORDS.contains(&word.keyword) => {
                word.keyword = Keyword::NoKeyword
            }
            _ => {}
        }
        let depth = runs.len() - 1;
        runs[depth] += 1;
        if runs[depth] > MAX_TOKENS_BETWEEN_COMMAS {
            return Err(Error::too_large(format!(
                "it has more than {MAX_TOKENS_BETWEEN_COMMAS} tokens between two commas"
            )));
        }
        if depth > MAX_BRACKETS {
            return Err(Error::too_large(format!(
                "its brackets are nested more than {MAX_BRACKETS} deep"
            )));
        }
    }
    Ok(tokens)
}
