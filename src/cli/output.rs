//! Prints results as a table, CSV or JSON.

use comfy_table::{Table, presets};
use reqwest::RequestBuilder;
use serde_json::Value;

use super::{client, print};
use crate::csv_text;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// A table is followed, on stderr, by how the answer was got.
pub async fn answer(request: RequestBuilder, format: Format) -> Result<()> {
    match format {
        Format::Csv => print(&client::send(request.header("accept", "text/csv")).await?),
        Format::Json => print(&[&client::send(request).await?[..], b"\n"].concat()),
        Format::Table => {
            let answer = client::json(request).await?;
            let names = elements(&answer["columns"]).iter().map(|column| text(&column["name"]));
            let rows = elements(&answer["rows"])
                .iter()
                .map(|row| elements(row).iter().map(text).collect());
            print_table(names.collect(), rows.collect())?;
            eprintln!("{}", printable(&summary(&answer)));
            Ok(())
        }
    }
}

fn summary(answer: &Value) -> String {
    let (plan, as_of) = (&answer["plan"][0], &answer["asOf"][0]);
    let mut source = format!("{} facts", plan["deltaFacts"]);
    if plan["source"] == "view" {
        let dimensions: Vec<_> = elements(&plan["view"]["dimensions"]).iter().map(text).collect();
        source = format!("the cached view ({}) and {source}", dimensions.join(", "));
    }
    let skipped =
        as_of.get("skippedCommits").map(|count| format!("; {count} invalid commits skipped"));
    format!(
        "{} rows from {source}, cost {}, in {} ms; true of {} facts at block {}{}",
        elements(&answer["rows"]).len(),
        plan["cost"],
        answer["timings"]["totalMs"],
        as_of["facts"],
        as_of["block"],
        skipped.unwrap_or_default(),
    )
}

/// Prints an object or an array of them. A table or CSV shows only `keys`.
pub fn records(value: &Value, keys: &[&str], format: Format) -> Result<()> {
    let records = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let header: Vec<_> = keys.iter().map(|&key| key.to_owned()).collect();
    let row = |record: &Value| keys.iter().map(|&key| text(&record[key])).collect();
    let rows: Vec<Vec<_>> = records.iter().map(row).collect();
    match format {
        Format::Json => print(format!("{value}\n").as_bytes()),
        Format::Table => print_table(header, rows),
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

fn print_table(header: Vec<String>, rows: Vec<Vec<String>>) -> Result<()> {
    let shown = |row: Vec<String>| row.into_iter().map(|cell| printable(&cell));
    let mut table = Table::new();
    table.load_preset(presets::ASCII_FULL_CONDENSED).set_header(shown(header));
    print(format!("{}\n", table.add_rows(rows.into_iter().map(shown))).as_bytes())
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "NULL".into(),
        other => other.to_string(),
    }
}

/// Escapes control characters, which a terminal would obey.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for each in text.chars() {
        if each.is_control() { shown.extend(each.escape_default()) } else { shown.push(each) }
    }
    shown
}
