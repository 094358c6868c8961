//! A column on its way to MySQL and back, always as numbers.
//!
//! A value that is only compared travels as an integer with the same order: itself, or its rank in
//! the column. So no collation, length limit or quoting can touch an answer, and no user's text is
//! ever part of a statement.

use std::fmt::Write;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, UInt32Array,
};
use arrow::compute::{cast, rank, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use crate::error::{Error, Result};

/// Doubles that add up to more are scaled down, since servers differ in what an overflowing SUM gives.
const MAX_MAGNITUDES: f64 = f64::MAX / 2.0;

pub struct WireColumn {
    original: ArrayRef,
    form: Form,
}

/// What is sent, and what has come back.
enum Form {
    Integers(Int64Array, Vec<Option<i64>>),
    /// With the row at which each rank is found. Those rows are what comes back.
    Ranks(Vec<u32>, Vec<u32>, Vec<Option<u32>>),
    Limbs(Decimal128Array, Vec<Option<i128>>),
    /// With the factor that they are scaled by.
    Doubles(Float64Array, f64, Vec<Option<f64>>),
}

impl WireColumn {
    pub fn new(array: &ArrayRef, is_summed: bool) -> Result<Self> {
        let form = match array.data_type() {
            DataType::Decimal128(..) if is_summed => {
                Form::Limbs(array.as_primitive::<Decimal128Type>().clone(), Vec::new())
            }
            DataType::Float64 if is_summed => {
                let values = array.as_primitive::<Float64Type>();
                let magnitudes: f64 = values.iter().flatten().map(f64::abs).sum();
                let scale = if magnitudes < MAX_MAGNITUDES { 1.0 } else { 0.5_f64.powi(40) };
                Form::Doubles(values.clone(), scale, Vec::new())
            }
            DataType::Int32 | DataType::Int64 | DataType::Date32 | DataType::Timestamp(..) => {
                let integers = cast(array, &DataType::Int64)?;
                Form::Integers(integers.as_primitive::<Int64Type>().clone(), Vec::new())
            }
            other => {
                let is_fixed = matches!(other, DataType::FixedSizeBinary(_));
                let ranks =
                    rank(&cast(array, if is_fixed { &DataType::Binary } else { other })?, None)?;
                let mut rows = vec![0; ranks.len() + 1];
                (0..).zip(&ranks).for_each(|(row, &rank)| rows[rank as usize] = row);
                Form::Ranks(ranks, rows, Vec::new())
            }
        };
        Ok(Self { original: array.clone(), form })
    }

    pub fn sql_type(&self) -> &'static str {
        match self.form {
            Form::Integers(..) | Form::Ranks(..) => "BIGINT",
            Form::Limbs(..) => "DECIMAL(39,0)",
            Form::Doubles(..) => "DOUBLE",
        }
    }

    #[inline]
    pub fn write(&self, row: usize, sql: &mut String) {
        let mut digits = itoa::Buffer::new();
        match &self.form {
            _ if self.original.is_null(row) => sql.push_str("NULL"),
            Form::Integers(values, _) => sql.push_str(digits.format(values.value(row))),
            Form::Ranks(ranks, ..) => sql.push_str(digits.format(ranks[row])),
            Form::Limbs(values, _) => sql.push_str(digits.format(values.value(row))),
            // The exponent makes it a double rather than a decimal literal.
            Form::Doubles(values, scale, _) => _ = write!(sql, "{:e}", values.value(row) * scale),
        }
    }

    #[inline]
    pub fn read(&mut self, text: Option<&str>) -> Result<()> {
        match &mut self.form {
            Form::Integers(_, results) => results.push(parse(text)?),
            Form::Limbs(_, results) => results.push(parse(text)?),
            Form::Doubles(_, scale, results) => {
                results.push(parse::<f64>(text)?.map(|sum| sum / *scale + 0.0));
            }
            Form::Ranks(_, rows, results) => {
                let row =
                    parse::<usize>(text)?.map(|rank| rows.get(rank).copied().ok_or_else(unsent));
                results.push(row.transpose()?);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<ArrayRef> {
        let ty = self.original.data_type();
        Ok(match self.form {
            Form::Integers(_, results) => cast(&Int64Array::from(results), ty)?,
            Form::Ranks(.., rows) => take(&self.original, &UInt32Array::from(rows), None)?,
            Form::Limbs(_, sums) => {
                Arc::new(Decimal128Array::from(sums).with_data_type(ty.clone()))
            }
            Form::Doubles(.., sums) => Arc::new(Float64Array::from(sums)),
        })
    }
}

fn parse<T: FromStr>(text: Option<&str>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(|_| unsent())).transpose()
}

fn unsent() -> Error {
    Error::service("a result cannot come from what was sent")
}
