//! `INSERT`: its columns, and the literals and queries that give its rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, SetExpr, TableObject, UnaryOperator, Value,
};
use foldhash::HashMap;

use super::query::key_of;
use super::{Param, Query, unsupported};
use crate::error::{Error, Result};
use crate::schema::Template;
use crate::schema::syntax::with_deep_stack;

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
                    return Err(error.in_row(number as u64 + 1, 0));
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
            let query = |values: &[Expr]| Ok(Query::parse("SELECT 1")?.selecting(values.to_vec()));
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
pub fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Identifier(Ident { value, quote_style: None, .. }) if value == "default")
}

pub fn positions<'a>(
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
