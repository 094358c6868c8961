//! Parses a statement, and checks that it is within limits and has only clauses that are honoured.

use std::ops::ControlFlow;

use datafusion::sql::planner::SqlToRel;
use datafusion::sql::sqlparser::ast::{
    self, Expr, GroupByExpr, Ident, LimitClause, SelectItem, SetExpr, TableFactor, Visit, Visitor,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};
use foldhash::HashMap;

use super::context::Context;
use super::{FORM, Query, lower, unsupported};
use crate::error::{Error, Result, quoted};
use crate::schema::{Template, fold_case, sql_tokens};

const MAX_NESTING: usize = 32;

/// A `SELECT` over one table, with every name in lower case.
pub struct Statement {
    query: ast::Query,
    table: String,
    /// Words as they were typed, by where they start.
    spellings: HashMap<Location, String>,
}

impl Statement {
    pub fn parse(sql: &str) -> Result<Self> {
        let mut tokens =
            sql_tokens(&GenericDialect, sql).map_err(|error| error.within("the statement"))?;
        let mut spellings = HashMap::default();
        for each in &mut tokens {
            if let Token::Word(word) = &mut each.token {
                let folded = fold_case(&word.value);
                spellings.insert(each.span.start, std::mem::replace(&mut word.value, folded));
            }
        }
        let mut parser = Parser::new(&GenericDialect)
            .with_recursion_limit(MAX_NESTING)
            .with_tokens_with_locations(tokens);
        let statements = parser
            .parse_statements()
            .map_err(|error| Error::invalid(format!("{error}; {FORM}")))?;
        let Ok([statement]) = <[_; 1]>::try_from(statements) else {
            return Err(Error::invalid("give exactly one statement"));
        };
        let ast::Statement::Query(query) = statement else {
            return Err(unsupported("a statement other than SELECT"));
        };
        if let ControlFlow::Break(error) = query.visit(&mut Shape::default()) {
            return Err(error);
        }
        Ok(Self { table: only_table(&query)?, query: *query, spellings })
    }

    /// The table's name, in lower case.
    pub fn table(&self) -> &str {
        &self.table
    }

    pub fn plan(mut self, template: &Template) -> Result<Query> {
        let mut aliases = Vec::new();
        if let SetExpr::Select(select) = &mut *self.query.body {
            select.projection = expand_wildcards(std::mem::take(&mut select.projection), template)?;
            aliases.extend(select.projection.iter().map(|item| match item {
                SelectItem::ExprWithAlias { alias, .. } => {
                    Some(self.spellings.remove(&alias.span.start).unwrap_or(alias.value.clone()))
                }
                _ => None,
            }));
        }
        let columns = template.with_system_columns();
        let plan = SqlToRel::new(&Context::new(&columns))
            .sql_statement_to_plan(ast::Statement::Query(self.query.into()))
            .map_err(|error| Error::invalid(error.strip_backtrace()))?;
        let mut query = lower::query(&plan, &columns)?;
        for ((name, _), alias) in query.headings.iter_mut().zip(aliases) {
            *name = alias.unwrap_or(std::mem::take(name));
        }
        Ok(query)
    }
}

/// `*` leaves the system columns out.
fn expand_wildcards(items: Vec<SelectItem>, template: &Template) -> Result<Vec<SelectItem>> {
    let mut expanded = Vec::new();
    for item in items {
        match item {
            SelectItem::Wildcard(_) if item.to_string() == "*" => {
                let names = template
                    .columns
                    .iter()
                    .map(|each| Ident::with_quote('"', fold_case(&each.name)));
                expanded.extend(names.map(|name| SelectItem::UnnamedExpr(Expr::Identifier(name))));
            }
            SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. } => expanded.push(item),
            other => return Err(unsupported(quoted(&other.to_string()))),
        }
    }
    if expanded.is_empty() {
        Err(Error::invalid("the statement selects nothing"))
    } else {
        Ok(expanded)
    }
}

/// Takes the honoured clauses out of a copy of the query. Whatever is left, DataFusion might ignore.
fn only_table(query: &ast::Query) -> Result<String> {
    let mut rest = ast::Query { order_by: None, ..query.clone() };
    rest.limit_clause.take_if(|clause| {
        !matches!(clause, LimitClause::LimitOffset { limit_by, .. } if !limit_by.is_empty())
    });
    let mut table = None;
    if let SetExpr::Select(select) = &mut *rest.body {
        (select.projection, select.distinct) = (Vec::new(), None);
        match &mut select.group_by {
            GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers) => {
                if let Some(modifier) = modifiers.first() {
                    return Err(unsupported(modifier));
                }
            }
        }
        select.group_by = GroupByExpr::Expressions(Vec::new(), Vec::new());
        if let Some(TableFactor::Table { name, alias, .. }) =
            select.from.first_mut().map(|from| &mut from.relation)
            && let [part] = &name.0[..]
        {
            table = part.as_ident().map(|name| name.value.clone());
            (*name, *alias) = (Ident::new("t").into(), None);
        }
    }
    let table = table.ok_or_else(|| unsupported("a query that is not over one table"))?;
    match rest.to_string().trim_start_matches("SELECT").trim_start().trim_start_matches("FROM t") {
        "" => Ok(table),
        clauses => Err(unsupported(quoted(clauses.trim()))),
    }
}

/// Stops at depths that the recursive code after it could not take.
#[derive(Default)]
struct Shape {
    depth: usize,
    queries: usize,
}

impl Visitor for Shape {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Error> {
        self.queries += 1;
        match *query.body {
            SetExpr::Select(_) if self.queries == 1 => ControlFlow::Continue(()),
            _ => ControlFlow::Break(unsupported("a subquery or set operation")),
        }
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { .. } => ControlFlow::Continue(()),
            _ => ControlFlow::Break(unsupported("a query that is not over one table")),
        }
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let limit = format!("an expression is nested more than {MAX_NESTING} deep");
            return ControlFlow::Break(Error::too_large(limit));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
