//! Builds Arrow batches value by value, and reads byte strings back out of them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder,
    FixedSizeBinaryBuilder, Float64Builder, Int32Builder, Int64Builder, RecordBatch,
    RecordBatchOptions, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::{DataType, Field, Schema};

use super::{Column, DATES, TIMESTAMPS, Type};
use crate::error::{Error, Result};

/// One value on its way into a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// An integer, a decimal's digits, days for a date or microseconds for a timestamp.
    Integer(i128),
    Double(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// Collects rows, refusing any value that its column does not allow.
pub struct BatchBuilder<'a> {
    columns: &'a [Column],
    builders: Vec<Builder>,
    rows: usize,
    variable_bytes: usize,
}

enum Builder {
    Boolean(BooleanBuilder),
    Int(Int32Builder),
    BigInt(Int64Builder),
    /// With the first magnitude that is too large.
    Decimal(Decimal128Builder, u128),
    Double(Float64Builder),
    Text(StringBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
    Bytes(BinaryBuilder),
    Fixed(FixedSizeBinaryBuilder),
}

impl<'a> BatchBuilder<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self::with_capacity(columns, 64)
    }

    pub fn with_capacity(columns: &'a [Column], rows: usize) -> Self {
        let builders = columns.iter().map(|column| Builder::new(column.ty, rows)).collect();
        Self { columns, builders, rows: 0, variable_bytes: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, index: usize, value: Value<'_>) -> Result<()> {
        let column = &self.columns[index];
        match value {
            Value::Null if column.not_null => return Err(Error::invalid("a value is required")),
            Value::Text(text) => {
                column.check_length(text)?;
                self.variable_bytes += text.len();
            }
            Value::Bytes(bytes) => self.variable_bytes += bytes.len(),
            _ => {}
        }
        let out_of_range =
            || Error::invalid(format!("the value is out of range for {}", column.ty));
        self.builders[index].push(value).ok_or_else(out_of_range)
    }

    /// Stands in for a value that was refused, in a row that will be dropped.
    pub fn push_gap(&mut self, index: usize) {
        self.builders[index].push_null();
    }

    /// Call once every column has had its value.
    pub fn end_row(&mut self) {
        self.rows += 1;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of the text and byte values so far.
    pub fn variable_bytes(&self) -> usize {
        self.variable_bytes
    }

    /// Takes the rows so far, and starts again.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        self.variable_bytes = 0;
        let arrays = self.builders.iter_mut().map(Builder::finish).collect();
        batch_of(arrays, std::mem::take(&mut self.rows))
    }
}

impl Column {
    pub(crate) fn check_length(&self, text: &str) -> Result<()> {
        match self.max_length {
            Some(most) if text.len() as u64 > most && text.chars().count() as u64 > most => {
                Err(Error::invalid(format!("the text is longer than {most} characters")))
            }
            _ => Ok(()),
        }
    }
}

impl Builder {
    fn new(ty: Type, rows: usize) -> Self {
        match ty.arrow() {
            DataType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            DataType::Int32 => Self::Int(Int32Builder::with_capacity(rows)),
            DataType::Int64 => Self::BigInt(Int64Builder::with_capacity(rows)),
            arrow @ DataType::Decimal128(precision, _) => Self::Decimal(
                Decimal128Builder::with_capacity(rows).with_data_type(arrow),
                10_u128.pow(precision.into()),
            ),
            DataType::Float64 => Self::Double(Float64Builder::with_capacity(rows)),
            DataType::Utf8 => Self::Text(StringBuilder::with_capacity(rows, 8 * rows)),
            DataType::Date32 => Self::Date(Date32Builder::with_capacity(rows)),
            arrow @ DataType::Timestamp(..) => Self::Timestamp(
                TimestampMicrosecondBuilder::with_capacity(rows).with_data_type(arrow),
            ),
            DataType::FixedSizeBinary(width) => {
                Self::Fixed(FixedSizeBinaryBuilder::with_capacity(rows, width))
            }
            _ => Self::Bytes(BinaryBuilder::with_capacity(rows, 8 * rows)),
        }
    }

    /// `None` if the value does not fit.
    #[inline(always)]
    fn push(&mut self, value: Value<'_>) -> Option<()> {
        let within = |value: i128, range: std::ops::RangeInclusive<i64>| {
            i64::try_from(value).ok().filter(|value| range.contains(value))
        };
        match (self, value) {
            (Self::Int(to), Value::Integer(value)) => to.append_value(value.try_into().ok()?),
            (Self::BigInt(to), Value::Integer(value)) => to.append_value(value.try_into().ok()?),
            (Self::Decimal(to, bound), Value::Integer(value)) if value.unsigned_abs() < *bound => {
                to.append_value(value);
            }
            (Self::Date(to), Value::Integer(days)) => to.append_value(within(days, DATES)? as i32),
            (Self::Timestamp(to), Value::Integer(micros)) => {
                to.append_value(within(micros, TIMESTAMPS)?);
            }
            // Adding zero turns -0 into 0.
            (Self::Double(to), Value::Double(value)) if value.is_finite() => {
                to.append_value(value + 0.0);
            }
            (Self::Boolean(to), Value::Boolean(value)) => to.append_value(value),
            (Self::Text(to), Value::Text(value)) => to.append_value(value),
            (Self::Bytes(to), Value::Bytes(value)) => to.append_value(value),
            (Self::Fixed(to), Value::Bytes(value)) => to.append_value(value).ok()?,
            (builder, Value::Null) => builder.push_null(),
            _ => return None,
        }
        Some(())
    }
}

/// Writes the methods that are the same call on every kind of builder.
macro_rules! on_each_builder {
    ($($variant:ident),*) => {
        impl Builder {
            fn push_null(&mut self) {
                match self { $(Self::$variant(builder, ..) => builder.append_null()),* }
            }

            fn finish(&mut self) -> ArrayRef {
                match self { $(Self::$variant(builder, ..) => Arc::new(builder.finish())),* }
            }
        }
    };
}

on_each_builder!(Boolean, Int, BigInt, Decimal, Double, Text, Date, Timestamp, Bytes, Fixed);

/// A batch whose columns are known by position. It may have rows but no columns.
pub fn batch_of(arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> =
        arrays.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

/// Reads a row's bytes from any array that a table's column can be. Numbers are little-endian.
pub fn byte_values<'a>(array: &'a dyn Array) -> Box<dyn Fn(usize) -> &'a [u8] + 'a> {
    use arrow::array::downcast_primitive_array;
    use arrow::datatypes::ToByteSlice;
    downcast_primitive_array!(
        array => Box::new(|row| array.values()[row].to_byte_slice()),
        DataType::Boolean => {
            Box::new(|row| if array.as_boolean().value(row) { &[1] } else { &[0] })
        }
        DataType::Utf8 => {
            let text = array.as_string::<i32>();
            Box::new(|row| text.value(row).as_bytes())
        }
        DataType::Binary => {
            let bytes = array.as_binary::<i32>();
            Box::new(|row| bytes.value(row))
        }
        _ => {
            let words = array.as_fixed_size_binary();
            Box::new(|row| words.value(row))
        }
    )
}
