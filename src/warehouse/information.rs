//! `SHOW TABLES`, `DESCRIBE` and `information_schema`.

use arrow::array::RecordBatch;

use super::Warehouse;
use super::answer::{Answer, AnswerColumn};
use super::resolve::Resolver;
use crate::error::{Error, ErrorKind, Result, quoted, suggestion};
use crate::schema::{Column, Type, View};
use crate::sql::Signature;

const CATALOG: &str = "smartviews";
const TABLES: [&str; 6] =
    ["columns", "key_column_usage", "schemata", "table_constraints", "tables", "views"];

/// A table or a named view.
pub struct Listing {
    pub name: String,
    /// Those of a view are filled in only where they are asked for.
    pub columns: Vec<Column>,
    /// A view's table and statement.
    pub view: Option<(String, String)>,
    address: String,
    facts: Option<u64>,
}

impl Warehouse {
    /// Every table, then every view that a query can name.
    pub(crate) async fn listings(&self, with_view_columns: bool) -> Result<Vec<Listing>> {
        let (mut tables, mut views) = (Vec::new(), Vec::<Listing>::new());
        for (table, snapshot) in self.0.tables.all().await? {
            let (template, address) =
                (&snapshot.definition.template, format!("{:#x}", table.ledger.address));
            for view in &template.views {
                let mut columns = Vec::new();
                if with_view_columns {
                    let mut resolver = Resolver::new(self, None);
                    let own = resolver.pin(table.clone(), snapshot.clone());
                    columns = self.view_columns(view, own, resolver).await.unwrap_or_default();
                }
                let (name, view) =
                    (view.name.clone(), Some((table.name.clone(), view.sql(template))));
                views.push(Listing { name, columns, view, address: address.clone(), facts: None });
            }
            let (columns, facts) = (template.columns.clone(), Some(snapshot.position.live()));
            tables.push(Listing { name: table.name, columns, view: None, address, facts });
        }
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        views.sort_by(|a, b| a.name.cmp(&b.name));
        tables.extend(views);
        Ok(tables)
    }

    async fn view_columns(
        &self,
        view: &View,
        own: usize,
        mut resolver: Resolver<'_>,
    ) -> Result<Vec<Column>> {
        let (query, scope) = resolver.view(view, own).await?;
        let headings =
            Signature::of(&query, 0, &scope, &resolver.shapes)?.columns.unwrap_or_default();
        Ok(headings.iter().map(|(name, ty)| Column::new(name, *ty)).collect())
    }
}

pub async fn show_tables(warehouse: &Warehouse) -> Result<Answer> {
    let mut tables = warehouse.listings(false).await?;
    tables.retain(|each| each.view.is_none());
    Ok(Answer::of([
        AnswerColumn::texts("name", tables.iter().map(|each| Some(&each.name))),
        AnswerColumn::numbers("facts", tables.iter().map(|each| each.facts)),
        AnswerColumn::texts("address", tables.iter().map(|each| Some(&each.address))),
    ]))
}

pub async fn describe(warehouse: &Warehouse, name: &str) -> Result<Answer> {
    let mut resolver = Resolver::new(warehouse, None);
    let (columns, links) = match resolver.table(name).await {
        Ok(table) => {
            let template = &resolver.shapes[table].definition.template;
            (template.columns.clone(), template.links().collect())
        }
        Err(missing) if missing.kind == ErrorKind::NotFound => {
            let (table, definition) = warehouse.find_view(name).await?.ok_or(missing)?;
            let (own, template) = (resolver.table(&table.name).await?, &definition.template);
            (
                warehouse
                    .view_columns(&template.views[template.view_position(name)?], own, resolver)
                    .await?,
                Vec::new(),
            )
        }
        Err(error) => return Err(error),
    };
    let decided = |at: usize| {
        let names: Vec<_> = links
            .iter()
            .filter(|(finer, _)| *finer == at)
            .map(|&(_, coarser): &(_, usize)| columns[coarser].name.as_str())
            .collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    Ok(Answer::of([
        AnswerColumn::texts("column_name", columns.iter().map(|each| Some(&each.name))),
        AnswerColumn::texts("data_type", columns.iter().map(|each| Some(each.ty.to_string()))),
        AnswerColumn::texts("is_nullable", columns.iter().map(nullable)),
        AnswerColumn::texts(
            "key",
            columns.iter().map(|each| each.primary_key.then_some("PRIMARY")),
        ),
        AnswerColumn::texts("decides", (0..columns.len()).map(decided)),
    ]))
}

/// One of `information_schema`'s tables.
pub async fn table(warehouse: &Warehouse, name: &str) -> Result<RecordBatch> {
    let mut all = warehouse.listings(name == "columns").await?;
    let key_name = |table: &Listing| Some(format!("{}_pkey", table.name));
    let columns = match name {
        "schemata" => vec![
            AnswerColumn::texts("catalog_name", [Some(CATALOG); 2]),
            AnswerColumn::texts("schema_name", ["public", "information_schema"].map(Some)),
        ],
        "tables" => {
            let kinds = all
                .iter()
                .map(|each| Some(if each.view.is_some() { "VIEW" } else { "BASE TABLE" }));
            named(all.iter(), [AnswerColumn::texts("table_type", kinds)])
        }
        "views" => {
            all.retain(|each| each.view.is_some());
            let (tables, statements): (Vec<_>, Vec<_>) = all
                .iter()
                .filter_map(|each| each.view.clone())
                .map(|(table, sql)| (Some(table), Some(sql)))
                .unzip();
            named(
                all.iter(),
                [
                    AnswerColumn::texts("view_definition", statements),
                    AnswerColumn::texts("base_table", tables),
                ],
            )
        }
        "table_constraints" => {
            all.retain(|each| each.columns.iter().any(|column| column.primary_key));
            named(
                all.iter(),
                [
                    AnswerColumn::texts("constraint_schema", all.iter().map(|_| Some("public"))),
                    AnswerColumn::texts("constraint_name", all.iter().map(key_name)),
                    AnswerColumn::texts("constraint_type", all.iter().map(|_| Some("PRIMARY KEY"))),
                ],
            )
        }
        "columns" | "key_column_usage" => {
            let is_listed = |column: &&Column| name == "columns" || column.primary_key;
            let rows: Vec<_> = all
                .iter()
                .flat_map(|table| {
                    (1..)
                        .zip(table.columns.iter().filter(is_listed))
                        .map(move |(at, column)| (table, at, column))
                })
                .collect();
            let texts = |name, text: &dyn Fn(&Column) -> Option<String>| {
                AnswerColumn::texts(name, rows.iter().map(|(.., column)| text(column)))
            };
            let numbers = |name, number: fn(&Column) -> Option<u64>| {
                AnswerColumn::numbers(name, rows.iter().map(|(.., column)| number(column)))
            };
            let mut columns = vec![
                texts("column_name", &|column| Some(column.name.clone())),
                AnswerColumn::numbers("ordinal_position", rows.iter().map(|(_, at, _)| Some(*at))),
            ];
            columns.extend(match name {
                "columns" => vec![
                    texts("column_default", &|_| None),
                    texts("is_nullable", &|column| nullable(column).map(String::from)),
                    texts("data_type", &|column| Some(column.ty.to_string())),
                    numbers("character_maximum_length", |column| column.max_length),
                    numbers("numeric_precision", |column| {
                        digits(column).map(|(precision, _)| precision)
                    }),
                    numbers("numeric_scale", |column| digits(column).map(|(_, scale)| scale)),
                ],
                _ => vec![
                    texts("constraint_schema", &|_| Some("public".into())),
                    AnswerColumn::texts(
                        "constraint_name",
                        rows.iter().map(|(table, ..)| key_name(table)),
                    ),
                ],
            });
            named(rows.iter().map(|(table, ..)| *table), columns)
        }
        _ => {
            let (hint, known) = (suggestion(name, &TABLES), TABLES.join(", "));
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("information_schema has no {}{hint}; it has: {known}", quoted(name)),
            ));
        }
    };
    Ok(RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(|column| (column.name, column.values, true)),
    )?)
}

/// The three columns that name each table, then `rest`.
fn named<'a>(
    tables: impl Iterator<Item = &'a Listing> + Clone,
    rest: impl IntoIterator<Item = AnswerColumn>,
) -> Vec<AnswerColumn> {
    let names = [
        AnswerColumn::texts("table_catalog", tables.clone().map(|_| Some(CATALOG))),
        AnswerColumn::texts("table_schema", tables.clone().map(|_| Some("public"))),
        AnswerColumn::texts("table_name", tables.map(|table| Some(&table.name))),
    ];
    names.into_iter().chain(rest).collect()
}

fn nullable(column: &Column) -> Option<&'static str> {
    Some(if column.not_null { "NO" } else { "YES" })
}

fn digits(column: &Column) -> Option<(u64, u64)> {
    if let Type::Decimal { precision, scale } = column.ty {
        Some((precision.into(), scale.into()))
    } else {
        None
    }
}
