//! An answer as JSON, CSV, an Arrow stream or Parquet, whichever the caller accepts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};
use arrow::ipc::writer::StreamWriter;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::Serialize;
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};
use utoipa::{IntoResponses, ToSchema};

use crate::csv_text;
use crate::error::{Error, Result};
use crate::runtime::computing;
use crate::schema::Type;
use crate::warehouse::{Answer, AnswerColumn, AsOf, Effect, Plan, Timings, Why};

type Encoder = fn(&Answer) -> Result<Vec<u8>>;

/// What is asked for, what is sent, and how it is made. The first is the default.
const ENCODINGS: [(&str, &str, Encoder); 4] = [
    ("application/json", "application/json", to_json),
    ("text/csv", "text/csv; charset=utf-8", to_csv),
    ("application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.stream", to_arrow),
    ("application/vnd.apache.parquet", "application/vnd.apache.parquet", to_parquet),
];

/// Rows, the chain state that they are true of, and how they were got.
#[derive(ToSchema)]
#[schema(as = Answer, rename_all = "camelCase", examples(json!({
    "columns": [{ "name": "port", "type": "text" }, { "name": "sum_value", "type": "decimal(38,2)" }],
    "rows": [["Piraeus", "1200.50"], [null, "7.00"]],
    "asOf": [{ "table": "shipments", "facts": 3, "block": 4, "head": format!("0x{}", "5e".repeat(32)) }],
    "plan": [{
        "table": "shipments", "source": "view", "kind": "plus-deltas",
        "view": { "dimensions": ["port"], "rows": 1, "facts": 1 },
        "deltaFacts": 2, "deltaCostFactor": 450, "cost": 901, "engine": "embedded",
    }],
    "timings": { "chainMs": 0.3, "cacheMs": 0.2, "mergeMs": 0.9, "totalMs": 1.5 },
})))]
#[expect(dead_code, reason = "it describes what `to_json` writes straight from the columns")]
pub struct AnswerDocument {
    columns: Vec<AnswerColumn>,
    /// Doubles, and integers within ±2^53, are numbers. Larger integers, decimals and 256-bit values
    /// are strings.
    rows: Vec<Vec<serde_json::Value>>,
    /// The state of each table that was read.
    as_of: Vec<AsOf>,
    /// How each aggregate was computed, and then each table that was read in full.
    plan: Vec<Plan>,
    /// With `explain`: for each of those plans, the sources that it was chosen among.
    why: Option<Vec<Why>>,
    timings: Timings,
    /// What the statement did, if it writes.
    effect: Option<Effect>,
}

/// The responses of a route that ends in [`respond`].
pub struct Answered;

impl IntoResponses for Answered {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        let mut answer = ResponseBuilder::new().description("The answer, in the form of `Accept`");
        for (at, (media_type, ..)) in ENCODINGS.into_iter().enumerate() {
            let schema = (at == 0).then(|| Ref::from_schema_name(AnswerDocument::name()));
            answer = answer.content(media_type, Content::new(schema));
        }
        let responses = [
            ("200", answer.build()),
            ("413", openapi::Response::new("The request or its answer is past a limit")),
            ("504", openapi::Response::new("It ran past `queryTimeoutSeconds`")),
        ];
        responses.map(|(status, response)| (status.into(), response.into())).into()
    }
}

pub fn respond(request: &HeaderMap, answer: &Answer) -> Result<Response> {
    let accept = request.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let mut accepted = accept.unwrap_or_default().split([',', ';']).map(str::trim);
    let known = |name: &str| ENCODINGS.iter().find(|(each, ..)| name.eq_ignore_ascii_case(each));
    let (_, media_type, encode) = accepted.find_map(known).unwrap_or(&ENCODINGS[0]);
    let body = computing(answer.row_count() as u64, || encode(answer))?;
    Ok(([(header::CONTENT_TYPE, *media_type)], body).into_response())
}

fn provenance(answer: &Answer) -> impl Iterator<Item = (&'static str, String)> {
    fn text(value: &impl Serialize) -> String {
        serde_json::to_string(value).unwrap_or_default()
    }
    let always = [
        ("asOf", text(&answer.as_of)),
        ("plan", text(&answer.plan)),
        ("timings", text(&answer.timings)),
    ];
    let why = answer.why.as_ref().map(|why| ("why", text(why)));
    always.into_iter().chain(why).chain(answer.effect.map(|effect| ("effect", text(&effect))))
}

pub fn to_json(answer: &Answer) -> Result<Vec<u8>> {
    let cells: Vec<_> = answer.columns.iter().map(json_cell).collect();
    let mut out = Vec::with_capacity(1024 + 8 * answer.row_count() * cells.len());
    out.extend(b"{\"columns\":");
    serde_json::to_writer(&mut out, &answer.columns).map_err(Error::internal)?;
    out.extend(b",\"rows\":[");
    for row in 0..answer.row_count() {
        out.extend_from_slice(if row == 0 { b"[" } else { b",[" });
        for cell in &cells {
            cell(row, &mut out);
            out.push(b',');
        }
        out.pop();
        out.push(b']');
    }
    out.push(b']');
    for (key, value) in provenance(answer) {
        out.extend(format!(",\"{key}\":{value}").bytes());
    }
    out.push(b'}');
    Ok(out)
}

pub fn json_cell(column: &AnswerColumn) -> impl Fn(usize, &mut Vec<u8>) {
    let (writer, nulls, ty) = (column.writer(), column.values.nulls(), column.ty);
    let text = column.values.as_string_opt::<i32>();
    move |row, out| {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return out.extend(b"null");
        }
        if let Some(text) = text {
            _ = serde_json::to_writer(out, text.value(row));
            return;
        }
        let start = out.len();
        writer.write(row, out);
        let is_bare = match ty {
            Type::Boolean | Type::Int | Type::Double => true,
            Type::BigInt | Type::Integer => is_safe_integer(&out[start..]),
            _ => false,
        };
        if !is_bare {
            out.insert(start, b'"');
            out.push(b'"');
        }
    }
}

/// Whether a double, which is what most JSON readers use, holds the integer: ±2^53 at most.
fn is_safe_integer(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    (digits.len(), digits) <= (16, b"9007199254740992")
}

/// NULL is an empty field and empty text is `""`, as they are read.
fn to_csv(answer: &Answer) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    csv_text::push_line(&mut out, &answer.columns, |column, out| {
        csv_text::push(column.name.as_bytes(), out)
    });
    let columns: Vec<_> = (answer.columns.iter())
        .map(|column| (&column.values, column.writer(), column.values.as_string_opt::<i32>()))
        .collect();
    for row in 0..answer.row_count() {
        csv_text::push_line(&mut out, &columns, |(values, writer, text), out| match text {
            _ if values.is_null(row) => {}
            Some(text) => csv_text::push(text.value(row).as_bytes(), out),
            None => writer.write(row, out),
        });
    }
    Ok(out)
}

fn to_arrow(answer: &Answer) -> Result<Vec<u8>> {
    let rows = batch(answer)?;
    let bytes = Vec::with_capacity(rows.get_array_memory_size().min(16 << 20) + 4096);
    let mut writer = StreamWriter::try_new(bytes, rows.schema_ref())?;
    writer.write(&rows)?;
    Ok(writer.into_inner()?)
}

/// Readers find a file's columns by name, so a heading that repeats is numbered.
fn to_parquet(answer: &Answer) -> Result<Vec<u8>> {
    let (mut answer, mut taken) = (answer.clone(), HashSet::new());
    for column in &mut answer.columns {
        let (heading, mut number) = (column.name.clone(), 0);
        while !taken.insert(column.name.clone()) {
            number += 1;
            column.name = format!("{heading}_{number}");
        }
    }
    let rows = batch(&answer)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let write = || {
        let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties))?;
        writer.write(&rows)?;
        writer.into_inner()
    };
    write().map_err(Error::internal)
}

/// The schema's metadata carries the chain state and the plan.
fn batch(answer: &Answer) -> Result<RecordBatch> {
    let arrays: Vec<_> = answer.columns.iter().map(arrow_values).collect();
    let fields: Vec<_> = std::iter::zip(&answer.columns, &arrays)
        .map(|(column, array)| {
            let ty = HashMap::from([("smartviews.type".into(), column.ty.to_string())]);
            Field::new(&column.name, array.data_type().clone(), true).with_metadata(ty)
        })
        .collect();
    let metadata = provenance(answer).map(|(key, value)| (format!("smartviews.{key}"), value));
    let schema = Schema::new_with_metadata(fields, metadata.collect());
    Ok(RecordBatch::try_new(schema.into(), arrays)?)
}

/// Arrow has no type for addresses or for integers this wide, so they go as text.
fn arrow_values(column: &AnswerColumn) -> ArrayRef {
    if !matches!(column.ty, Type::Address | Type::Uint256 | Type::Int256 | Type::Int320) {
        return column.values.clone();
    }
    let (values, writer) = (&column.values, column.writer());
    let texts = (0..values.len()).map(|row| values.is_valid(row).then(|| writer.text(row)));
    Arc::new(texts.collect::<StringArray>())
}
