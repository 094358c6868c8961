//! Parses SQL within limits.
//!
//! sqlparser backtracks over some keywords, and recurses without a limit on others, so a few hundred
//! bytes could otherwise take hours or overflow the stack.

use std::any::TypeId;
use std::cell::Cell;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, ObjectName, Query, Select, Statement, TableFactor, Visit, Visitor,
};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use foldhash::HashMap;

use super::fold_case;
use crate::error::{Error, Result};

const MAX_TOKENS: usize = 1_000_000;
/// Of brackets, `CASE` and the like, as the parser counts them.
const MAX_NESTING: usize = 100;
/// Of an expression's tree, in which each operator of a chain is a level.
const MAX_DEPTH: usize = 500;
/// What `WITH` defines counts again each time that it is read, as it is planned again.
const MAX_RELATIONS: usize = 1000;
/// Set operations and array types, which nest without the parser counting.
const MAX_CHAINED: usize = 500;
/// How much an expression may grow where the planner copies its operands.
const SPARE_NODES: usize = 2000;
const MAX_GROUPING_SETS: usize = 4096;
/// How often the parser may start on an expression, for each token.
const STEPS_PER_TOKEN: usize = 10;
/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs work that recurses over a statement's tree.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 8 * 7, STACK_BYTES, work)
}

/// Without spaces and comments.
pub fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(&Sql::default(), sql).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| syntax_error(error.location, &error.message))?;
    tokens.retain(|each| !matches!(each.token, Token::Whitespace(_)));
    Ok(tokens)
}

pub fn parse(tokens: Vec<TokenWithSpan>) -> Result<Vec<Statement>> {
    let is_chained = |pair: &&[TokenWithSpan]| match (&pair[0].token, &pair[1].token) {
        (Token::Word(word), next) => match word.keyword {
            Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS => true,
            Keyword::ARRAY | Keyword::STRUCT => *next == Token::Lt,
            _ => false,
        },
        (token, next) => (token, next) == (&Token::RBracket, &Token::LBracket),
    };
    if tokens.len() > MAX_TOKENS {
        return Err(past_limit(format!("has more than {MAX_TOKENS} tokens")));
    }
    if tokens.windows(2).filter(is_chained).count() > MAX_CHAINED {
        return Err(past_limit(format!(
            "has more than {MAX_CHAINED} set operations or array types"
        )));
    }
    let end = tokens.last().map_or(Location::new(1, 1), |last| last.span.end);
    let most_nodes = 2 * tokens.len() + SPARE_NODES;
    let dialect = Sql { steps_left: Cell::new(10_000 + STEPS_PER_TOKEN * tokens.len()) };
    with_deep_stack(|| {
        let mut parser = Parser::new(&dialect)
            .with_recursion_limit(MAX_NESTING)
            .with_tokens_with_locations(tokens);
        let statements = parser.parse_statements().map_err(|error| match error {
            ParserError::ParserError(message) | ParserError::TokenizerError(message)
                if dialect.steps_left.get() > 0 =>
            {
                let (message, place) = placed(&message).unwrap_or((&message, end));
                syntax_error(place, message)
            }
            _ => too_deep(),
        })?;
        match statements.visit(&mut Size { most_nodes, ..Size::default() }) {
            ControlFlow::Break(error) => Err(error),
            ControlFlow::Continue(()) => Ok(statements),
        }
    })
}

/// Splits the place off the end of one of the parser's messages.
fn placed(message: &str) -> Option<(&str, Location)> {
    let (message, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

fn syntax_error(Location { line, column }: Location, message: &str) -> Error {
    let message: String = message.chars().take(300).collect();
    Error::invalid(format!("syntax error at line {line}, column {column}: {message}"))
}

fn past_limit(what: String) -> Error {
    Error::too_large(format!("the statement {what}"))
}

fn too_deep() -> Error {
    past_limit(format!(
        "is nested more than {MAX_NESTING} deep, or so deep that it cannot be parsed quickly"
    ))
}

#[derive(Default)]
struct Size {
    /// For each open expression, the sizes of its operands so far.
    operands: Vec<Vec<usize>>,
    most_nodes: usize,
    relations: usize,
    /// The count at the start of each open query.
    starts: Vec<usize>,
    /// The name of each query under a `WITH`, and how many relations each name stands for.
    names: HashMap<*const Query, String>,
    weights: HashMap<String, usize>,
}

impl Visitor for Size {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        self.names.extend(
            named.map(|table| (&raw const *table.query, fold_case(&table.alias.name.value))),
        );
        self.starts.push(self.relations);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let weight = self.relations - self.starts.pop().unwrap_or_default();
        if let Some(name) = self.names.get(&std::ptr::from_ref(query)) {
            let heaviest = self.weights.entry(name.clone()).or_default();
            *heaviest = weight.max(*heaviest);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, relation: &TableFactor) -> ControlFlow<Error> {
        let weight = match relation {
            TableFactor::Table { name, .. } if let Some(name) = name.0[0].as_ident() => {
                self.weights.get(&fold_case(&name.value))
            }
            _ => None,
        };
        self.relations += 1 + weight.unwrap_or(&0);
        if self.relations > MAX_RELATIONS {
            return ControlFlow::Break(past_limit(format!(
                "reads more than {MAX_RELATIONS} tables and subqueries"
            )));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.operands.push(Vec::new());
        if self.operands.len() > MAX_DEPTH {
            return ControlFlow::Break(past_limit(format!(
                "chains more than {MAX_DEPTH} operators"
            )));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        let operands = self.operands.pop().unwrap_or_default();
        let is_any =
            |call: &ObjectName, names: &[&str]| names.contains(&&*fold_case(&call.to_string()));
        let copied = match expr {
            Expr::Between { .. } | Expr::InList { .. } | Expr::InSubquery { .. } => 1,
            Expr::Function(call) if is_any(&call.name, &["coalesce", "ifnull", "nvl", "nvl2"]) => {
                operands.len().saturating_sub(1)
            }
            _ => 0,
        };
        let nodes = 1 + operands.iter().chain(operands.iter().take(copied)).sum::<usize>();
        if nodes > self.most_nodes {
            return ControlFlow::Break(past_limit("nests COALESCE, BETWEEN or IN too deep".into()));
        }
        self.operands.last_mut().into_iter().for_each(|siblings| siblings.push(nodes));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        let GroupByExpr::Expressions(keys, _) = &select.group_by else {
            return ControlFlow::Continue(());
        };
        let sets = keys.iter().map(|key| match key {
            Expr::Cube(keys) => 2_usize.saturating_pow(keys.len() as u32),
            Expr::Rollup(keys) => keys.len() + 1,
            Expr::GroupingSets(sets) => sets.len(),
            _ => 1,
        });
        if sets.fold(1, usize::saturating_mul) > MAX_GROUPING_SETS {
            return ControlFlow::Break(past_limit(format!(
                "has more than {MAX_GROUPING_SETS} grouping sets"
            )));
        }
        ControlFlow::Continue(())
    }
}

/// The generic dialect, less the clauses that DataFusion would ignore, and counting its steps.
#[derive(Debug, Default)]
struct Sql {
    steps_left: Cell<usize>,
}

macro_rules! supported {
    ($($feature:ident),* $(,)?) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for Sql {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_' || letter == '$'
    }

    /// This is the only error that the parser does not backtrack from.
    fn parse_prefix(&self, _: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        let has_room = stacker::remaining_stack().is_none_or(|bytes| bytes > STACK_BYTES / 4 * 3);
        self.steps_left.set(if has_room { self.steps_left.get().saturating_sub(1) } else { 0 });
        (self.steps_left.get() == 0).then_some(Err(ParserError::RecursionLimitExceeded))
    }

    /// As in PostgreSQL, `||` joins the results of arithmetic, and `^` is a power.
    fn get_next_precedence(&self, parser: &Parser<'_>) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PlusMinus) - 1)),
            Token::Caret => Some(Ok(self.prec_value(Precedence::MulDivModOp) + 1)),
            _ => None,
        }
    }

    supported!(
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_dictionary_syntax,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_left_associative_joins_without_parens,
        supports_limit_comma,
        supports_nested_comments,
        supports_parens_around_table_factor,
        supports_pipe_operator,
        supports_projection_trailing_commas,
        supports_select_wildcard_except,
        supports_select_wildcard_exclude,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_struct_literal,
        supports_unicode_string_literal,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    );
}
