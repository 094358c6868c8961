//! An answer as JSON, CSV or an Arrow stream, whichever the caller accepts.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};
use arrow::ipc::writer::StreamWriter;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::csv_text;
use crate::error::{Error, Result};
use crate::runtime::computing;
use crate::schema::Type;
use crate::warehouse::{Answer, AnswerColumn};

type Encoder = fn(&Answer) -> Result<Vec<u8>>;

/// What is asked for, what is sent, and how it is made. The first is the default.
const ENCODINGS: [(&str, &str, Encoder); 3] = [
    ("application/json", "application/json", to_json),
    ("text/csv", "text/csv; charset=utf-8", to_csv),
    ("application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.stream", to_arrow),
];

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
    always.into_iter().chain(answer.effect.map(|effect| ("effect", text(&effect))))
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

/// The schema's metadata carries the chain state and the plan.
fn to_arrow(answer: &Answer) -> Result<Vec<u8>> {
    let arrays: Vec<_> = answer.columns.iter().map(arrow_values).collect();
    let fields: Vec<_> = std::iter::zip(&answer.columns, &arrays)
        .map(|(column, array)| {
            let ty = HashMap::from([("smartviews.type".into(), column.ty.to_string())]);
            Field::new(&column.name, array.data_type().clone(), true).with_metadata(ty)
        })
        .collect();
    let metadata = provenance(answer).map(|(key, value)| (format!("smartviews.{key}"), value));
    let schema = Schema::new_with_metadata(fields, metadata.collect());
    let size = arrays.iter().map(|array| array.get_buffer_memory_size()).sum::<usize>();
    let mut writer = StreamWriter::try_new(Vec::with_capacity(size.min(16 << 20) + 4096), &schema)?;
    writer.write(&RecordBatch::try_new(schema.into(), arrays)?)?;
    Ok(writer.into_inner()?)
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
