//! `INSERT`, `UPDATE` and `DELETE`, each as the query that finds the rows to write or retract.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use datafusion::sql::sqlparser::ast::{
    self, AssignmentTarget, Expr, FromTable, Ident, LimitClause, OrderBy, OrderByExpr, OrderByKind,
    SelectItem, SetExpr, TableFactor, TableObject, TableWithJoins, UnaryOperator,
    UpdateTableFromKind, Value,
};
use foldhash::HashMap;

use super::query::key_of;
use super::{Param, Query, unsupported};
use crate::error::{Error, Result};
use crate::schema::syntax::with_deep_stack;
use crate::schema::{Template, fold_case};

/// Planning takes quadratic time in a query's columns.
const VALUES_A_QUERY: usize = 100;
const VOLATILE: [&str; 2] = ["rand", "uuid"];

pub struct Insert {
    pub table: String,
    /// Empty for all of them.
    pub columns: Vec<String>,
    rows: Rows,
}

enum Rows {
    Values(Vec<Vec<Expr>>),
    Query(Query),
}

/// The rows of `VALUES`. Each value is read by its column's type alone, which DataFusion, giving each
/// column one type first, would not do.
pub struct Cells {
    /// By column.
    texts: Vec<Vec<Option<String>>>,
    /// The column and row of each value that is not a literal, and its place among those computed.
    computed: Vec<(usize, usize, usize)>,
}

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

impl Insert {
    pub(super) fn read(
        insert: ast::Insert,
        query: impl Fn(Box<ast::Query>) -> Query,
    ) -> Result<Self> {
        let has_conflict_rule = insert.or.is_some()
            || insert.on.is_some()
            || insert.ignore
            || insert.replace_into
            || insert.overwrite;
        if has_conflict_rule
            || insert.returning.is_some()
            || insert.output.is_some()
            || insert.partitioned.is_some()
        {
            return Err(unsupported(
                "INSERT with ON CONFLICT, IGNORE, REPLACE, OVERWRITE, PARTITION or RETURNING",
            ));
        }
        let (TableObject::TableName(table), Some(source)) = (&insert.table, insert.source) else {
            return Err(unsupported("an INSERT other than INTO a table, of VALUES or a SELECT,"));
        };
        let rows = match *source {
            ast::Query {
                body,
                with: None,
                order_by: None,
                limit_clause: None,
                fetch: None,
                ..
            } if matches!(*body, SetExpr::Values(_)) => {
                let SetExpr::Values(values) = *body else { unreachable!("the guard matched it") };
                Rows::Values(values.rows.into_iter().map(|row| row.content).collect())
            }
            other => Rows::Query(query(other.into())),
        };
        Ok(Self {
            table: key_of(table),
            columns: insert.columns.iter().map(key_of).collect(),
            rows,
        })
    }

    /// The positions of the columns that are given, which must be `width` of them.
    pub fn targets(columns: &[String], template: &Template, width: usize) -> Result<Vec<usize>> {
        let mut targets = positions(columns.iter(), template)?;
        if targets.is_empty() {
            targets.extend(0..template.columns.len());
        }
        if targets.len() != width {
            return Err(Error::invalid(format!(
                "the statement gives {width} values for {} columns",
                targets.len()
            )));
        }
        Ok(targets)
    }

    pub fn into_query(self) -> Option<Query> {
        if let Rows::Query(query) = self.rows { Some(query) } else { None }
    }

    /// For each placeholder that is a whole value, its number and its place in the row.
    pub fn placeholders(&self) -> (usize, Vec<(usize, usize)>) {
        let Rows::Values(rows) = &self.rows else { return (0, Vec::new()) };
        let placed = rows.iter().flat_map(|row| row.iter().enumerate()).filter_map(
            |(at, value)| match value {
                Expr::Value(literal) if let Value::Placeholder(name) = &literal.value => {
                    Some((name[1..].parse().ok()?, at))
                }
                _ => None,
            },
        );
        (rows.first().map_or(0, Vec::len), placed.collect())
    }

    /// The literals among its `VALUES`, and the queries for the other values.
    pub fn cells(&self, params: &[Param]) -> Result<(Cells, Vec<Query>)> {
        let rows = if let Rows::Values(rows) = &self.rows { &rows[..] } else { &[] };
        let width = rows.first().map_or(0, Vec::len);
        let (mut cells, mut values) =
            (Cells { texts: vec![Vec::new(); width], computed: Vec::new() }, Vec::new());
        let mut known = HashMap::default();
        with_deep_stack(|| {
            for (number, row) in rows.iter().enumerate() {
                if row.len() != width || width == 0 {
                    let error = Error::invalid(format!(
                        "it has {} values, and the first has {width}",
                        row.len()
                    ));
                    return Err(error.in_row(number as u64 + 1, None));
                }
                for (column, value) in row.iter().enumerate() {
                    cells.texts[column].push(literal_text(value, params)?.unwrap_or_else(|| {
                        // So `now()` is one time in every row.
                        let mut place = *known.entry(value).or_insert(values.len());
                        if place == values.len()
                            || VOLATILE.iter().any(|name| value.to_string().contains(name))
                        {
                            place = values.len();
                            values.push(value.clone());
                        }
                        cells.computed.push((column, number, place));
                        None
                    }));
                }
            }
            let query =
                |values: &[Expr]| Ok(selecting(&Query::parse("SELECT 1")?, values.to_vec()));
            Ok((cells, values.chunks(VALUES_A_QUERY).map(query).collect::<Result<_>>()?))
        })
    }
}

impl Cells {
    /// `computed` has the rows of the queries that came with them, end to end.
    pub fn columns(mut self, computed: Vec<Option<String>>) -> Vec<ArrayRef> {
        for (column, row, place) in self.computed {
            self.texts[column][row].clone_from(&computed[place]);
        }
        self.texts.into_iter().map(|texts| Arc::new(StringArray::from(texts)) as ArrayRef).collect()
    }
}

/// None if the value is not a literal.
fn literal_text(value: &Expr, params: &[Param]) -> Result<Option<Option<String>>> {
    let text = |literal: &Value| match literal {
        Value::Null => Some(None),
        Value::Number(text, _) | Value::SingleQuotedString(text) => Some(Some(text.clone())),
        Value::Boolean(value) => Some(Some(value.to_string())),
        Value::HexStringLiteral(digits) => Some(Some(format!("0x{digits}"))),
        _ => None,
    };
    Ok(match value {
        Expr::Value(literal) if let Value::Placeholder(name) = &literal.value => {
            text(&Param::bound_to(name, params)?)
        }
        Expr::Value(literal) => text(&literal.value),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if let Expr::Value(literal) = &**expr
                && let Value::Number(digits, _) = &literal.value =>
        {
            Some(Some(format!("-{digits}")))
        }
        _ => is_default(value).then_some(None),
    })
}

/// Every column's default is NULL.
fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Identifier(Ident { value, quote_style: None, .. }) if value == "default")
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
            Ok(selecting(&self.rows, values))
        })
    }
}

/// What the rest of a statement calls a table.
fn called(table: &TableFactor) -> Option<&Ident> {
    let TableFactor::Table { name, alias, .. } = table else { return None };
    alias.as_ref().map(|alias| &alias.name).or(name.0.last()?.as_ident())
}

/// The values get names that no `ORDER BY` can mean.
fn selecting(query: &Query, values: Vec<Expr>) -> Query {
    let mut ast = query.ast.clone();
    if let SetExpr::Select(select) = &mut *ast.body {
        let named = |(at, expr)| SelectItem::ExprWithAlias {
            expr,
            alias: Ident::with_quote('"', format!("#value {at}")),
        };
        select.projection = values.into_iter().enumerate().map(named).collect();
    }
    Query { ast, spellings: Arc::default() }
}

fn positions<'a>(
    names: impl Iterator<Item = &'a String>,
    template: &Template,
) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in names {
        let position = template.position(name)?;
        if positions.contains(&position) {
            return Err(Error::invalid("it is given twice").in_column(name));
        }
        positions.push(position);
    }
    Ok(positions)
}
