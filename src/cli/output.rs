//! Prints results as a table, CSV or JSON.

use std::borrow::Cow;

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::grid::{Grid, printable};
use super::{client, print, summary};
use crate::csv_text;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// Cells stay as the server wrote them, since a million `Value`s are slow to build.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    columns: Vec<Value>,
    #[serde(borrow)]
    rows: Vec<Vec<&'a RawValue>>,
    plan: Vec<summary::Plan>,
    as_of: Vec<summary::AsOf>,
    effect: Option<summary::Effect>,
    timings: Value,
}

/// A table is followed, on stderr, by how the answer was got.
pub async fn answer(request: RequestBuilder, format: Format) -> Result<()> {
    match format {
        Format::Csv => print_long(&client::send(request.header("accept", "text/csv")).await?).await,
        Format::Json => print_long(&[&client::send(request).await?[..], b"\n"].concat()).await,
        Format::Table => {
            let body = client::send(request).await?;
            let answer: Answer<'_> = serde_json::from_slice(&body).map_err(client::not_json)?;
            let mut grid = Grid::new(answer.columns.iter().map(|column| text(&column["name"])));
            for row in &answer.rows {
                grid.push_row(row.iter().map(|cell| raw_text(cell)));
            }
            for page in grid.pages() {
                print_long(page.as_bytes()).await?;
            }
            eprintln!("{}", printable(&answer.summary()));
            Ok(())
        }
    }
}

impl Answer<'_> {
    fn summary(&self) -> String {
        let outcome = match &self.effect {
            Some(effect) => effect.to_string(),
            None => summary::reading(self.rows.len() as u64, &self.plan),
        };
        format!("{outcome}, in {} ms{}", self.timings["totalMs"], summary::truth(&self.as_of))
    }
}

/// Yields now and then, so that Ctrl-C in the shell can stop it.
async fn print_long(bytes: &[u8]) -> Result<()> {
    for part in bytes.chunks(64 << 10) {
        print(part)?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

pub fn error(error: &Error) {
    eprintln!("error: {}", printable(&error.message));
}

/// Prints an object or an array of them. A table or CSV shows only `keys`.
pub fn records(value: &Value, keys: &[&str], format: Format) -> Result<()> {
    let records = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let header: Vec<_> = keys.iter().map(|&key| key.to_owned()).collect();
    let row = |record: &Value| keys.iter().map(|&key| text(&record[key])).collect();
    let rows: Vec<Vec<_>> = records.iter().map(row).collect();
    match format {
        Format::Json => print(format!("{value}\n").as_bytes()),
        Format::Table => {
            let mut grid = Grid::new(header);
            rows.iter().for_each(|row| grid.push_row(row));
            grid.pages().try_for_each(|page| print(page.as_bytes()))
        }
        Format::Csv => {
            let mut out = Vec::new();
            for row in std::iter::once(header).chain(rows) {
                csv_text::push_line(&mut out, row, |field, out| {
                    csv_text::push(field.as_bytes(), out)
                });
            }
            print(&out)
        }
    }
}

pub fn status(mut health: Value, tables: Value, format: Format) -> Result<()> {
    if format == Format::Json {
        health["tables"] = tables;
        return records(&health, &[], format);
    }
    if format == Format::Table {
        let [chain, cache, merge] =
            ["chain", "cache", "merge"].map(|part| text(&health[part]["kind"]));
        let trouble =
            health["cache"]["error"].as_str().map(|error| format!(" ({})", printable(error)));
        let (block, trouble) = (&health["chain"]["block"], trouble.unwrap_or_default());
        print(
            format!("chain: {chain}, at block {block}\ncache: {cache}{trouble}\nmerge: {merge}\n")
                .as_bytes(),
        )?;
    }
    records(&tables, &["name", "address", "facts"], format)
}

fn raw_text(cell: &RawValue) -> Cow<'_, str> {
    match cell.get() {
        "null" => "NULL".into(),
        json if !json.starts_with('"') => json.into(),
        json if !json.contains('\\') => json[1..json.len() - 1].into(),
        json => serde_json::from_str::<String>(json).map_or(json.into(), Cow::from),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "NULL".into(),
        other => other.to_string(),
    }
}
