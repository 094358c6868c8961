//! JSON and NDJSON. Values are taken as raw text, so a number keeps every digit.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text::{self, split_line, whole_lines};
use crate::error::{Error, Result};
use crate::ingest::block::{Block, Emit, Kind, Piece};
use crate::ingest::input::not_utf8;
use crate::ingest::layout::Names;
use crate::ingest::{Input, MAX_ROW_BYTES, row_too_long};

/// What a row is made of.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Its values, in the order of the table's columns.
    Values(&'a Names<'a>),
    /// Its keys, unless they are those of the row before.
    Keys,
}

pub fn line_pieces<'a>(
    input: &Input,
    wanted: Wanted<'a>,
    size: usize,
    emit: Emit<'a, '_>,
) -> Result<()> {
    let cut = |text: &[u8], is_last, mut line: u64| {
        let piece = move |text: Vec<u8>| -> Piece<'a> {
            Box::new(move || {
                let (mut rows, mut rest) = (Rows::new(wanted), &text[..]);
                while !rest.is_empty() {
                    let object;
                    ((object, rest), line) = (split_line(rest), line + 1);
                    if !object.trim_ascii().is_empty() {
                        rows.add(object, line);
                    }
                }
                rows.block
            })
        };
        Some((if is_last { text.len() } else { whole_lines(text)? }, piece))
    };
    text::pieces(input.text()?, size, 0, cut, emit)
}

/// An array of objects, or objects one after another.
pub fn document_pieces<'a>(
    input: &Input,
    wanted: Wanted<'a>,
    size: usize,
    emit: Emit<'a, '_>,
) -> Result<()> {
    let mut place = Place::Start;
    let cut = |text: &[u8], is_last, lines_above| {
        let (mut objects, mut length) = (Vec::new(), 0);
        let fault = place.find_objects(text, is_last, &mut length, &mut objects).err();
        let fault =
            fault.map(|fault| (lines_above + text::count_lines(&text[..length]) + 1, fault));
        if fault.is_some() {
            (place, length) = (Place::Broken, text.len());
        }
        let is_any = length > 0 || fault.is_some();
        let piece = move |text: Vec<u8>| -> Piece<'a> {
            Box::new(move || {
                let mut rows = Rows::new(wanted);
                objects.into_iter().for_each(|object| rows.add(&text[object], 0));
                if let Some((line, fault)) = fault {
                    rows.block.end_row(line, Some(fault));
                }
                rows.block
            })
        };
        is_any.then_some((length, piece))
    };
    text::pieces(input.text()?, size, 0, cut, emit)
}

/// What has just been read of a document.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    /// An object that is not in an array.
    Object,
    Opening,
    Element,
    Comma,
    Closing,
    Broken,
}

impl Place {
    /// Moves `at` past the whole values in `text`, or up to a fault.
    fn find_objects(
        &mut self,
        text: &[u8],
        is_last: bool,
        at: &mut usize,
        objects: &mut Vec<Range<usize>>,
    ) -> Result<()> {
        loop {
            *at = text.len() - text[*at..].trim_ascii_start().len();
            let (next, length) = match (*self, text.get(*at)) {
                (Self::Broken, _) => (Self::Broken, text.len() - *at),
                (Self::Object | Self::Closing, None) => return Ok(()),
                (_, None) if !is_last => return Ok(()),
                (_, None) => return Err(not_json("it ends too early")),
                (Self::Start, Some(b'[')) => (Self::Opening, 1),
                (Self::Opening | Self::Element, Some(b']')) => (Self::Closing, 1),
                (Self::Element, Some(b',')) => (Self::Comma, 1),
                (Self::Element, _) => return Err(not_json("expected `,` or `]`")),
                (Self::Comma, Some(b']')) => return Err(not_json("trailing comma")),
                (Self::Closing, _) => return Err(not_json("trailing characters")),
                _ => {
                    // Half a number, such as `1.`, would count as a fault rather than as too little.
                    let is_whole = |byte: &u8| is_last || !b"+-.eE".contains(byte);
                    let end = text.iter().rposition(is_whole).map_or(0, |last| last + 1).max(*at);
                    let values = serde_json::Deserializer::from_slice(&text[*at..end]);
                    let mut values = values.into_iter::<IgnoredAny>();
                    match values.next() {
                        Some(Err(error)) if error.is_eof() && !is_last => return Ok(()),
                        Some(Err(error)) => return Err(not_json(without_place(&error))),
                        Some(Ok(_)) => objects.push(*at..*at + values.byte_offset()),
                        None => return Ok(()),
                    }
                    let is_alone = matches!(self, Self::Start | Self::Object);
                    (if is_alone { Self::Object } else { Self::Element }, values.byte_offset())
                }
            };
            (*self, *at) = (next, *at + length);
            if length == 0 {
                return Ok(());
            }
        }
    }
}

fn not_json(cause: impl fmt::Display) -> Error {
    Error::invalid(format!("bad JSON: {cause}"))
}

/// The parser counts lines from the start of the row, not of the file.
fn without_place(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}

/// Turns objects into rows.
struct Rows<'a, 't> {
    wanted: Wanted<'a>,
    block: Block,
    /// The last object's keys and their columns. The next one's are nearly always the same.
    keys: Vec<(Cow<'t, str>, Option<usize>)>,
    members: Vec<(Text<'t>, &'t RawValue)>,
    values: Vec<Option<&'t RawValue>>,
}

impl<'a, 't> Rows<'a, 't> {
    fn new(wanted: Wanted<'a>) -> Self {
        let (block, keys, members, values) = Default::default();
        Self { wanted, block, keys, members, values }
    }

    fn add(&mut self, object: &'t [u8], line: u64) {
        let fault = self.parse(object).and_then(|()| match self.wanted {
            Wanted::Values(names) => self.push_values(names),
            Wanted::Keys => {
                self.push_keys();
                Ok(())
            }
        });
        self.block.end_row(line, fault.err());
    }

    fn parse(&mut self, object: &'t [u8]) -> Result<()> {
        if object.len() > MAX_ROW_BYTES {
            return Err(row_too_long());
        }
        let text = str::from_utf8(object).map_err(|_| not_utf8())?;
        let mut parser = serde_json::Deserializer::from_str(text);
        self.members.clear();
        let parsed = parser.deserialize_map(Members(&mut self.members)).and_then(|()| parser.end());
        parsed.map_err(|error| not_json(without_place(&error)))
    }

    fn push_keys(&mut self) {
        let keys = self.members.iter().map(|(Text(key), _)| key);
        if !keys.clone().eq(self.keys.iter().map(|(key, _)| key)) {
            keys.clone().for_each(|key| self.block.push(Kind::Literal, key));
            self.keys = keys.map(|key| (key.clone(), None)).collect();
        }
    }

    fn push_values(&mut self, names: &Names<'_>) -> Result<()> {
        let columns = &names.template.columns;
        self.values.clear();
        self.values.resize(columns.len(), None);
        for (index, (Text(key), value)) in self.members.iter().enumerate() {
            if self.keys.get(index).is_none_or(|(known, _)| known != key) {
                self.keys.truncate(index);
                self.keys.push((key.clone(), names.of_key(key)?));
            }
            if self.keys[index].1.is_some_and(|at| self.values[at].replace(value).is_some()) {
                return Err(Error::invalid("it is given twice").in_column(key));
            }
        }
        for (column, value) in columns.iter().zip(&self.values) {
            let json = value.map_or("null", RawValue::get);
            push(&mut self.block, json).map_err(|error| error.in_column(&column.name))?;
        }
        Ok(())
    }
}

fn push(block: &mut Block, json: &str) -> Result<()> {
    match json.as_bytes()[0] {
        b'n' => block.end_cell(Kind::Null),
        b'"' if !json.contains('\\') => block.push(Kind::Literal, &json[1..json.len() - 1]),
        b'"' => {
            let text = serde_json::from_str::<String>(json);
            block.push(Kind::Literal, &text.map_err(|error| not_json(without_place(&error)))?);
        }
        b'{' | b'[' => return Err(super::nested()),
        _ => block.push(Kind::Exact, json),
    }
    Ok(())
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Collects an object's members in order, repeated keys included.
struct Members<'a, 't>(&'a mut Vec<(Text<'t>, &'t RawValue)>);

impl<'t> Visitor<'t> for Members<'_, 't> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a fact as an object of column names and values")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(())
    }
}
