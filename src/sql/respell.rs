//! Respells a query so that DataFusion's planner reads it as it is meant, and refuses the clauses
//! that it would ignore.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident,
    LimitClause, OrderBy, OrderByKind, Select, SelectItem, SetExpr, TableFactor, Value, VisitMut,
    VisitorMut, visit_expressions,
};
use foldhash::{HashMap, HashSet};

use super::from_clause::{FromClause, Shape};
use super::headings::Headings;
use super::spelling::respelled;
use super::{Param, Query, Relation, Scope, TableShape, unsupported};
use crate::error::{Error, Result, quoted};
use crate::schema::{Operation, SYSTEM_COLUMNS, fold_case};

/// Which of them a query names.
#[derive(Clone, Copy, Default)]
pub struct SystemColumns([bool; SYSTEM_COLUMNS.len()]);

struct Respeller<'a> {
    query: &'a Query,
    params: Option<&'a [Param]>,
    scope: &'a Scope,
    tables: &'a [TableShape],
    system: SystemColumns,
    headings: Headings,
    /// The names that `WITH` has given so far.
    shadowed: HashMap<String, Shape>,
}

pub fn for_datafusion(
    query: &Query,
    params: Option<&[Param]>,
    scope: &Scope,
    tables: &[TableShape],
) -> Result<(ast::Query, Headings, SystemColumns)> {
    let columns = tables.iter().rev().flat_map(|table| &table.definition.columns);
    let headings =
        Headings(columns.map(|column| (fold_case(&column.name), column.name.clone())).collect());
    let system = SystemColumns::named_in(&query.ast);
    let mut respeller =
        Respeller { tables, query, params, scope, system, headings, shadowed: HashMap::default() };
    let mut ast = ast::Query::clone(&query.ast);
    match ast.visit(&mut respeller) {
        ControlFlow::Break(error) => Err(error),
        ControlFlow::Continue(()) => Ok((ast, respeller.headings, system)),
    }
}

impl SystemColumns {
    fn named_in(query: &ast::Query) -> Self {
        let mut named = Self::default();
        _ = visit_expressions(query, |expr| {
            let at = column_name(expr)
                .and_then(|name| SYSTEM_COLUMNS.iter().position(|(each, _)| *each == name.value));
            at.into_iter().for_each(|at| named.0[at] = true);
            ControlFlow::<()>::Continue(())
        });
        named
    }

    pub fn positions(self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&at| self.0[at])
    }
}

impl VisitorMut for Respeller<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Error> {
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        self.shadowed.extend(named.map(|table| {
            (table.alias.name.value.clone(), Shape::of_query(&table.query, Some(&table.alias)))
        }));
        if let (
            SetExpr::Select(select),
            Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }),
        ) = (&*query.body, &mut query.order_by)
        {
            keys.iter_mut().for_each(|key| self.respell_order(&mut key.expr, select));
        }
        flow(respell_query(query))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        if select.into.is_some() || select.prewhere.is_some() || !select.connect_by.is_empty() {
            return ControlFlow::Break(unsupported("SELECT with INTO, PREWHERE or CONNECT BY"));
        }
        resolve_positions(select);
        let hidden: Vec<_> = self.system.positions().map(|at| SYSTEM_COLUMNS[at].0).collect();
        let from = FromClause::read(&mut select.from, &|name| self.shape(name));
        flow(from.and_then(|from| {
            self.name_columns(select, &from);
            from.apply(select, &hidden)
        }))
    }

    fn pre_visit_table_factor(&mut self, relation: &mut TableFactor) -> ControlFlow<Error> {
        match relation {
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break(unsupported("TABLESAMPLE"))
            }
            TableFactor::Table { partitions, with_hints, with_ordinality, .. }
                if !partitions.is_empty() || !with_hints.is_empty() || *with_ordinality =>
            {
                ControlFlow::Break(unsupported("PARTITION or WITH after a table's name"))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let (Expr::Value(literal), Some(params)) = (&mut *expr, self.params)
            && let Value::Placeholder(name) = &literal.value
        {
            match Param::bound_to(name, params) {
                Ok(value) => literal.value = value,
                Err(error) => return ControlFlow::Break(error),
            }
        }
        *expr = respelled(std::mem::replace(expr, Expr::value(Value::Null)));
        ControlFlow::Continue(())
    }
}

impl Respeller<'_> {
    /// Gives each column a name of its own, as DataFusion needs, and notes what to call it.
    fn name_columns(&mut self, select: &mut Select, from: &FromClause) {
        let is_wildcard = |item: &&SelectItem| {
            matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
        };
        let wildcards: Vec<_> = select.projection.iter().filter(is_wildcard).cloned().collect();
        let mut taken = HashSet::default();
        for item in &mut select.projection {
            let (expr, name) = match &*item {
                SelectItem::UnnamedExpr(expr) => (expr, column_name(expr)),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
                _ => continue,
            };
            let is_alias = matches!(item, SelectItem::ExprWithAlias { .. });
            let heading = match name {
                Some(alias) if is_alias => {
                    self.query.spellings.get(&alias.span.start).unwrap_or(&alias.value).clone()
                }
                Some(column) => self.headings.of(&column.value),
                None => self.heading(expr),
            };
            let is_free = |name: &&Ident| {
                let is_system = SYSTEM_COLUMNS.iter().any(|(each, _)| *each == name.value);
                let is_in_wildcard = !is_system && from.repeats(&wildcards, &name.value, is_alias);
                taken.insert(name.value.clone()) && !is_in_wildcard
            };
            match name.filter(is_free) {
                Some(name) => _ = self.headings.0.insert(name.value.clone(), heading),
                None => {
                    let alias = Ident::with_quote('"', format!("#{}", self.headings.0.len()));
                    self.headings.0.insert(alias.value.clone(), heading);
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                }
            }
        }
    }

    /// As in a named view for a plain aggregate, and otherwise the expression itself.
    fn heading(&self, expr: &Expr) -> String {
        if let Expr::Function(Function {
            name,
            args: FunctionArguments::List(list),
            filter: None,
            over: None,
            ..
        }) = expr
            && let Some(operation) = Operation::from_function(&name.to_string())
            && let ([FunctionArg::Unnamed(argument)], None) =
                (&list.args[..], list.duplicate_treatment)
        {
            match argument {
                FunctionArgExpr::Expr(value) if let Some(column) = column_name(value) => {
                    return operation.heading(Some(&self.headings.of(&column.value)));
                }
                FunctionArgExpr::Wildcard | FunctionArgExpr::Expr(Expr::Value(_)) => {
                    return operation.heading(None);
                }
                _ => {}
            }
        }
        expr.to_string()
    }

    fn shape(&self, name: &str) -> Shape {
        match (self.shadowed.get(name), self.scope.get(name)) {
            (Some(shape), _) => shape.clone(),
            (None, Some(Relation::Table(table))) => {
                let columns = self.tables[*table].definition.template.columns.iter();
                Shape {
                    columns: Some(columns.map(|column| fold_case(&column.name)).collect()),
                    is_table: true,
                }
            }
            _ => Shape::default(),
        }
    }

    /// An expression that is selected is named by its position, since its name is about to change.
    fn respell_order(&self, key: &mut Expr, select: &Select) {
        let mut listed = select.projection.iter().map_while(|item| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
            _ => None,
        });
        let is_output = select.projection.iter().any(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => column_name(key) == Some(alias),
            SelectItem::UnnamedExpr(expr) => expr == key,
            _ => false,
        });
        let is_computed = column_name(key).is_none()
            && !matches!(key, Expr::Value(_))
            && !matches!(select.distinct, Some(ast::Distinct::On(_)));
        if let Some(at) = listed.position(|expr| is_computed && expr == key) {
            *key = Expr::value(Value::Number((at + 1).to_string(), false));
        } else if !is_output
            && select.from.iter().any(|from| !from.joins.is_empty())
            && let Ok(from) = FromClause::read(&mut select.from.clone(), &|name| self.shape(name))
        {
            from.spell_out(key);
        }
    }
}

/// DataFusion takes `GROUP BY 1`, but not `GROUP BY ROLLUP (1)`.
fn resolve_positions(Select { group_by, projection, .. }: &mut Select) {
    let GroupByExpr::Expressions(keys, _) = group_by else { return };
    for key in keys {
        let (Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets)) = key else {
            continue;
        };
        for member in sets.iter_mut().flatten() {
            let item = member
                .to_string()
                .parse::<usize>()
                .ok()
                .and_then(|number| projection.get(number.checked_sub(1)?));
            if let Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) =
                item
            {
                *member = expr.clone();
            }
        }
    }
}

fn respell_query(query: &mut ast::Query) -> Result<()> {
    if let SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) =
        *query.body
    {
        return Err(unsupported("a write inside or after WITH"));
    }
    if let Some(clause) = query
        .for_clause
        .as_ref()
        .map(ToString::to_string)
        .or(query.locks.first().map(ToString::to_string))
    {
        return Err(unsupported(quoted(&clause)));
    }
    if let Some(fetch) = query.fetch.take_if(|fetch| !fetch.with_ties && !fetch.percent) {
        let offset = match query.limit_clause.take() {
            None => None,
            Some(LimitClause::LimitOffset { limit: None, offset, .. }) => offset,
            Some(_) => return Err(Error::invalid("give LIMIT or FETCH, not both")),
        };
        let limit = fetch.quantity.unwrap_or(Expr::value(Value::Number("1".into(), false)));
        query.limit_clause =
            Some(LimitClause::LimitOffset { limit: Some(limit), offset, limit_by: Vec::new() });
    }
    Ok(())
}

pub fn column_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        Expr::Nested(inner) => column_name(inner),
        _ => None,
    }
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}
