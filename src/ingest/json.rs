//! JSON and NDJSON. Values are taken as raw text, so a number keeps every digit.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::dates::{DateOrder, Readings};
use super::values::{self, Spelling};
use super::{MAX_ROW_BYTES, Sink, row_too_long};
use crate::error::{Error, Result};
use crate::schema::{BatchBuilder, Template, Type, Value};

pub fn read_lines(template: &Template, mut input: impl BufRead, sink: &mut Sink<'_>) -> Result<()> {
    let mut rows = Rows::new(template, sink);
    let mut text = Vec::new();
    for line in 1.. {
        text.clear();
        if input.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut text)? == 0 {
            break;
        }
        if !text.trim_ascii().is_empty() {
            rows.add(&text, Some(line))?;
        }
    }
    Ok(())
}

pub fn read_document(
    template: &Template,
    mut input: impl BufRead,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let mut rows = Rows::new(template, sink);
    if !input.fill_buf()?.trim_ascii_start().starts_with(b"[") {
        let mut text = Vec::new();
        input.take(MAX_ROW_BYTES as u64 + 1).read_to_end(&mut text)?;
        return rows.add(&text, None);
    }
    let row_bytes = Cell::new(0);
    let mut elements = Elements { rows, row_bytes: &row_bytes, failure: None };
    let mut parser =
        serde_json::Deserializer::from_reader(BufReader::new(Metered { input, read: &row_bytes }));
    let parsed = parser.deserialize_seq(&mut elements).and_then(|()| parser.end());
    parsed.map_err(|error| {
        let fault = if row_bytes.get() > MAX_ROW_BYTES { row_too_long() } else { not_json(&error) };
        elements.failure.unwrap_or_else(|| elements.rows.sink.locate(fault, None))
    })
}

fn not_json(error: &serde_json::Error) -> Error {
    Error::invalid(format!("bad JSON: {error}"))
}

/// Stops an array's element from growing without bound.
struct Metered<'a, R> {
    input: R,
    read: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.read.get() > MAX_ROW_BYTES {
            return Err(io::Error::other(row_too_long()));
        }
        let length = self.input.read(buffer)?;
        self.read.set(self.read.get() + length);
        Ok(length)
    }
}

/// Streams an array, one element at a time.
struct Elements<'a, 'b> {
    rows: Rows<'a, 'b>,
    row_bytes: &'a Cell<usize>,
    /// serde can carry only its own errors out.
    failure: Option<Error>,
}

impl<'de> Visitor<'de> for &mut Elements<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while let Some(element) = array.next_element::<Box<RawValue>>()? {
            self.row_bytes.set(0);
            if let Err(error) = self.rows.add(element.get().as_bytes(), None) {
                return Err(de::Error::custom(self.failure.insert(error)));
            }
        }
        Ok(())
    }
}

/// Turns objects into rows.
struct Rows<'a, 'b> {
    template: &'a Template,
    sink: &'a mut Sink<'b>,
    /// The last object's keys and their columns. The next one's are nearly always the same.
    keys: Vec<(String, usize)>,
}

impl<'a, 'b> Rows<'a, 'b> {
    fn new(template: &'a Template, sink: &'a mut Sink<'b>) -> Self {
        Self { template, sink, keys: Vec::new() }
    }

    fn add(&mut self, object: &[u8], line: Option<u64>) -> Result<()> {
        let values = self.values(object).map_err(|error| self.sink.locate(error, line))?;
        self.sink.add_row(line, |batch, position, column| {
            push(batch, position, column.ty, values[position].map_or("null", RawValue::get))
        })
    }

    fn values<'t>(&mut self, object: &'t [u8]) -> Result<Vec<Option<&'t RawValue>>> {
        if object.len() > MAX_ROW_BYTES {
            return Err(row_too_long());
        }
        let Members(members) = serde_json::from_slice(object).map_err(|error| not_json(&error))?;
        let mut values = vec![None; self.template.columns.len()];
        for (index, (Text(key), value)) in members.into_iter().enumerate() {
            if self.keys.get(index).is_none_or(|(known, _)| *known != key) {
                self.keys.truncate(index);
                self.keys.push((key.to_string(), self.template.position(&key)?));
            }
            if values[self.keys[index].1].replace(value).is_some() {
                return Err(Error::invalid("it is given twice").in_column(&key));
            }
        }
        Ok(values)
    }
}

fn push(batch: &mut BatchBuilder<'_>, position: usize, ty: Type, json: &str) -> Result<()> {
    let text = match json.as_bytes()[0] {
        b'n' => return batch.push(position, Value::Null),
        b'"' => serde_json::from_str::<Text<'_>>(json).map_err(|error| not_json(&error))?.0,
        b'{' | b'[' => {
            return Err(Error::invalid(format!("an object or array is not a {ty} value")));
        }
        b't' | b'f' if !matches!(ty, Type::Boolean | Type::Text) => {
            return Err(Error::invalid(format!("{json} does not fit the type {ty}")));
        }
        _ => json.into(),
    };
    values::push(batch, position, ty, &text, &mut Standard)
}

/// JSON is written by programs, so it gets no local spellings.
pub(super) struct Standard;

impl Spelling for Standard {
    fn plain_number<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        Ok(text.into())
    }

    fn date_order(&mut self, readings: Readings) -> Result<DateOrder> {
        match readings {
            Readings::Only(order) => Ok(order),
            Readings::Both { .. } => {
                Err(Error::invalid("the day and month are ambiguous; write it like 2024-01-31"))
            }
        }
    }
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, repeated keys included.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a fact as an object of column names and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
