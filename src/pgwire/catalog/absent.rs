//! Clients ask after things that the catalog does not list: defaults, sequences, collations,
//! indexes, options, privileges, sizes and comments. DataFusion cannot plan many of those questions,
//! so each is replaced by its answer, which is nothing.

use datafusion::sql::sqlparser::ast::{
    DataType, Expr, Query, Select, SelectItem, SetExpr, TableFactor, Value,
};

use super::expressions::{column_name, first_argument, is_null, last_part, null};

const TABLES: [&str; 3] = ["pg_attrdef", "pg_collation", "pg_sequence"];
const COLUMNS: [&str; 3] = ["nspacl", "relacl", "reloptions"];
const FUNCTIONS: [&str; 7] = [
    "col_description",
    "obj_description",
    "pg_get_indexdef",
    "pg_get_viewdef",
    "pg_size_pretty",
    "pg_tablespace_location",
    "shobj_description",
];
/// `pg_index` holds these as text, and not as arrays.
const INDEX_VECTORS: [&str; 2] = ["indclass", "indkey"];

/// The parts of `expr` have been replaced already.
pub fn replacement(expr: &Expr) -> Option<Expr> {
    let is_absent = match expr {
        _ if unpacks_index(expr) => return Some(null(DataType::Int(None))),
        Expr::Subquery(query) => reads_absent_table(query),
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter().all(|each| is_null(&each.result))
                && else_result.as_deref().is_none_or(is_null)
        }
        Expr::Function(function) => {
            match (last_part(&function.name).as_str(), first_argument(function)) {
                ("array_to_string", Some(Expr::BinaryOp { left, .. })) => is_null(left),
                ("array_to_string", Some(list)) => is_null(list),
                (name, _) => FUNCTIONS.contains(&name),
            }
        }
        _ => is_absent_column(expr),
    };
    is_absent.then(|| null(DataType::Text))
}

pub fn is_absent_column(expr: &Expr) -> bool {
    column_name(expr).is_some_and(|name| COLUMNS.contains(&name))
}

/// Leaves a listing of indexes' columns with no rows.
pub fn empty_index_listing(select: &mut Select) {
    let unpacks = |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { expr, .. } if unpacks_index(expr));
    if select.projection.iter().any(unpacks) {
        select.selection = Some(Expr::value(Value::Boolean(false)));
    }
}

fn unpacks_index(expr: &Expr) -> bool {
    let Expr::Function(function) = expr else { return false };
    let column = first_argument(function).and_then(column_name);
    matches!(last_part(&function.name).as_str(), "unnest" | "generate_subscripts")
        && column.is_some_and(|name| INDEX_VECTORS.contains(&name))
}

fn reads_absent_table(query: &Query) -> bool {
    let SetExpr::Select(select) = &*query.body else { return false };
    matches!(select.from.first().map(|from| &from.relation),
        Some(TableFactor::Table { name, .. }) if TABLES.contains(&last_part(name).as_str()))
}
