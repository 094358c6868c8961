//! An answer's rows as `DataRow` messages, in text or in binary.

use std::io::Write;

use alloy::hex;
use arrow::array::AsArray;
use arrow::datatypes::{Date32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage as Reply;
use datafusion_postgres::pgwire::messages::data::MESSAGE_TYPE_BYTE_DATA_ROW;

use super::failure::Result;
use super::numeric;
use super::socket::CHUNK_BYTES;
use super::types::{self, EPOCH_DAYS, EPOCH_MICROS, Formats};
use crate::error::Error;
use crate::schema::{Type, byte_values};
use crate::warehouse::AnswerColumn;

const NULL: [u8; 4] = (-1_i32).to_be_bytes();

type WriteValue<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub struct Rows {
    columns: Vec<AnswerColumn>,
    width: i16,
    formats: Formats,
    next: usize,
}

impl Rows {
    pub fn new(columns: Vec<AnswerColumn>, formats: Formats) -> Result<Self> {
        formats.check(columns.len())?;
        let too_wide =
            |_| Error::too_large(format!("the answer has more than {} columns", i16::MAX));
        Ok(Self { width: columns.len().try_into().map_err(too_wide)?, columns, formats, next: 0 })
    }

    pub fn description(&self) -> Reply {
        types::description(
            self.columns.iter().map(|each| (each.name.as_str(), each.ty)),
            &self.formats,
        )
    }

    pub fn remaining(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len()) - self.next
    }

    /// Writes the next rows until `out` holds a chunk or `limit` is reached, and returns how many.
    pub fn encode(&mut self, limit: usize, out: &mut Vec<u8>) -> usize {
        let writers: Vec<_> = (self.columns.iter().enumerate())
            .map(|(at, column)| {
                let write = if self.formats.is_binary(at) { binary(column) } else { text(column) };
                (column.values.nulls(), write)
            })
            .collect();
        let first = self.next;
        while self.next - first < limit && out.len() < CHUNK_BYTES {
            out.push(MESSAGE_TYPE_BYTE_DATA_ROW);
            // A message's length counts its own four bytes, and a value's does not.
            with_length(out, 4, |out| {
                out.extend(self.width.to_be_bytes());
                for (nulls, write) in &writers {
                    match nulls {
                        Some(nulls) if nulls.is_null(self.next) => out.extend(NULL),
                        _ => with_length(out, 0, |out| write(self.next, out)),
                    }
                }
            });
            self.next += 1;
        }
        self.next - first
    }
}

fn with_length(out: &mut Vec<u8>, extra: usize, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend([0; 4]);
    let start = out.len();
    write(out);
    let length = (out.len() - start + extra) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

fn text(column: &AnswerColumn) -> WriteValue<'_> {
    let values = column.values.as_ref();
    match column.ty {
        Type::Boolean => {
            let values = values.as_boolean();
            Box::new(|row, out| out.push(if values.value(row) { b't' } else { b'f' }))
        }
        Type::Bytes => {
            let bytes = byte_values(values);
            Box::new(move |row, out| _ = write!(out, "\\x{}", hex::encode(bytes(row))))
        }
        Type::Timestamp => {
            let writer = column.writer();
            // From RFC 3339 to PostgreSQL's spelling.
            Box::new(move |row, out| {
                let date_end = out.len() + "2024-01-31".len();
                writer.write(row, out);
                out[date_end] = b' ';
                if out.pop_if(|last| *last == b'Z').is_some() {
                    out.extend(b"+00");
                }
            })
        }
        _ => {
            let writer = column.writer();
            Box::new(move |row, out| writer.write(row, out))
        }
    }
}

fn binary(column: &AnswerColumn) -> WriteValue<'_> {
    fn fixed<'a, T: Copy, const N: usize>(
        values: &'a [T],
        bytes: impl Fn(T) -> [u8; N] + 'a,
    ) -> WriteValue<'a> {
        Box::new(move |row, out| out.extend(bytes(values[row])))
    }
    let values = column.values.as_ref();
    match column.ty {
        Type::Boolean => Box::new(|row, out| out.push(values.as_boolean().value(row).into())),
        Type::Int => fixed(values.as_primitive::<Int32Type>().values(), i32::to_be_bytes),
        Type::BigInt => fixed(values.as_primitive::<Int64Type>().values(), i64::to_be_bytes),
        Type::Double => fixed(values.as_primitive::<Float64Type>().values(), f64::to_be_bytes),
        Type::Date => fixed(values.as_primitive::<Date32Type>().values(), |days: i32| {
            (days - EPOCH_DAYS).to_be_bytes()
        }),
        Type::Timestamp => {
            fixed(values.as_primitive::<TimestampMicrosecondType>().values(), |micros: i64| {
                (micros - EPOCH_MICROS).to_be_bytes()
            })
        }
        Type::Bytes => {
            let bytes = byte_values(values);
            Box::new(move |row, out| out.extend_from_slice(bytes(row)))
        }
        Type::Text | Type::Address => text(column),
        Type::Decimal { .. } | Type::Integer | Type::Uint256 | Type::Int256 | Type::Int320 => {
            let writer = column.writer();
            Box::new(move |row, out| numeric::write(&writer.text(row), out))
        }
    }
}
