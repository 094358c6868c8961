//! `UPDATE` and `DELETE`, as the query that finds the facts to retract and their successors.

use datafusion::sql::sqlparser::ast::{
    self, AssignmentTarget, Expr, FromTable, Ident, LimitClause, OrderBy, OrderByExpr, OrderByKind,
    SetExpr, TableFactor, TableWithJoins, UpdateTableFromKind, Value,
};

use super::insert::{is_default, positions};
use super::query::key_of;
use super::{Query, unsupported};
use crate::error::{Error, Result};
use crate::schema::syntax::with_deep_stack;
use crate::schema::{Template, fold_case};

/// An `UPDATE`, or a `DELETE`.
pub struct Correction {
    pub table: String,
    /// What the statement calls the table.
    alias: Ident,
    /// None for `DELETE`.
    assignments: Option<Vec<(String, Expr)>>,
    /// It selects nothing yet.
    rows: Query,
}

impl Correction {
    pub(super) fn of_update(update: ast::Update) -> Result<Self> {
        if update.returning.is_some() || update.output.is_some() || update.or.is_some() {
            return Err(unsupported("UPDATE with RETURNING or OR"));
        }
        let assignment = |each: ast::Assignment| match each.target {
            AssignmentTarget::ColumnName(name) => {
                let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident());
                let (column, table) = (parts.next().map(|name| name.value.clone()), parts.next());
                if table.is_some_and(|table| Some(table) != called(&update.table.relation)) {
                    return Err(Error::invalid(format!(
                        "SET {name}: only the table that follows UPDATE can be changed"
                    )));
                }
                Ok((
                    column.unwrap_or_default(),
                    if is_default(&each.value) { Expr::value(Value::Null) } else { each.value },
                ))
            }
            AssignmentTarget::Tuple(_) => Err(unsupported("SET of several columns at once")),
        };
        let assignments = update.assignments.into_iter().map(assignment).collect::<Result<_>>()?;
        let others = update.from.into_iter().flat_map(
            |(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from))| from,
        );
        let from = [update.table].into_iter().chain(others).collect();
        Self::new(from, update.selection, update.order_by, update.limit, Some(assignments))
    }

    pub(super) fn of_delete(delete: ast::Delete) -> Result<Self> {
        let (FromTable::WithFromKeyword(mut from) | FromTable::WithoutKeyword(mut from)) =
            delete.from;
        if delete.returning.is_some()
            || delete.output.is_some()
            || !delete.tables.is_empty()
            || from.len() != 1
        {
            return Err(unsupported("DELETE with RETURNING, or from several tables,"));
        }
        from.extend(delete.using.into_iter().flatten());
        Self::new(from, delete.selection, delete.order_by, delete.limit, None)
    }

    fn new(
        from: Vec<TableWithJoins>,
        selection: Option<Expr>,
        order: Vec<OrderByExpr>,
        limit: Option<Expr>,
        assignments: Option<Vec<(String, Expr)>>,
    ) -> Result<Self> {
        let (TableFactor::Table { name, args: None, .. }, Some(alias)) =
            (&from[0].relation, called(&from[0].relation).cloned())
        else {
            return Err(Error::invalid("only a table can be corrected"));
        };
        let (table, mut rows) = (key_of(name), Query::parse("SELECT 1")?);
        rows.ast.order_by = (!order.is_empty())
            .then_some(OrderBy { kind: OrderByKind::Expressions(order), interpolate: None });
        rows.ast.limit_clause = limit.map(|limit| LimitClause::LimitOffset {
            limit: Some(limit),
            offset: None,
            limit_by: Vec::new(),
        });
        if let SetExpr::Select(select) = &mut *rows.ast.body {
            (select.from, select.selection) = (from, selection);
        }
        Ok(Self { table, alias, assignments, rows })
    }

    pub fn is_update(&self) -> bool {
        self.assignments.is_some()
    }

    /// Selects the `_id` of each fact to retract, and for `UPDATE` every column of its successor.
    pub fn query(&self, template: &Template) -> Result<Query> {
        let column = |name: &str| {
            Expr::CompoundIdentifier(vec![
                self.alias.clone(),
                Ident::with_quote('"', fold_case(name)),
            ])
        };
        with_deep_stack(|| {
            let mut values = vec![column("_id")];
            if let Some(assignments) = &self.assignments {
                values.extend(template.columns.iter().map(|each| column(&each.name)));
                let targets = positions(assignments.iter().map(|(name, _)| name), template)?;
                targets
                    .into_iter()
                    .zip(assignments)
                    .for_each(|(at, (_, value))| values[at + 1] = value.clone());
            }
            Ok(self.rows.selecting(values))
        })
    }
}

/// What the rest of a statement calls a table.
fn called(table: &TableFactor) -> Option<&Ident> {
    let TableFactor::Table { name, alias, .. } = table else { return None };
    alias.as_ref().map(|alias| &alias.name).or(name.0.last()?.as_ident())
}
