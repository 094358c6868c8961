//! Splits SQL into tokens that the parser is sure to get through quickly.
//!
//! It backtracks over some keywords, and recurses without a limit on others, so a few hundred bytes
//! could otherwise take hours or overflow the stack.

use datafusion_sql::sqlparser::dialect::Dialect;
use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::{Error, Result};

const MAX_TOKENS: usize = 20_000;
const MAX_BRACKETS: usize = 4;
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
    let mut depth = 0_usize;
    for at in 0..tokens.len() {
        let ends_phrase = matches!(tokens.get(at + 1).map(|next| &next.token),
            Some(Token::Word(next)) if matches!(next.keyword, Keyword::NULL | Keyword::EXISTS));
        match &mut tokens[at].token {
            Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
            Token::RParen | Token::RBracket | Token::RBrace => depth = depth.saturating_sub(1),
            Token::Word(word) if word.keyword == Keyword::NOT && ends_phrase => {}
            Token::Word(word) if NESTING_WORDS.contains(&word.keyword) => {
                word.keyword = Keyword::NoKeyword
            }
            _ => {}
        }
        if depth > MAX_BRACKETS {
            return Err(Error::too_large(format!(
                "its brackets are nested more than {MAX_BRACKETS} deep"
            )));
        }
    }
    Ok(tokens)
}
