//! The format that contracts and wallets write: `abi.encode` of an array of row structs.
//!
//! It is read here word by word because a general decoder's leniency changes between versions,
//! and lets many offsets point at one long string without bound.

use alloy::primitives::{I256, U256};
use arrow::array::RecordBatch;

use super::bytes::{Budget, Reader, malformed};
use super::check_row_count;
use crate::error::Result;
use crate::schema::{BatchBuilder, Column, Type, Value, flip_sign};

const WORD: usize = 32;

pub fn decode(columns: &[Column], body: &[u8], budget: &mut Budget) -> Result<RecordBatch> {
    let (count, rows) = Words(body).follow(0)?.counted()?;
    let mut batch = BatchBuilder::new(columns);
    for row in 0..check_row_count(columns, count)? {
        push_row(columns, rows.follow(row)?, &mut batch, budget)
            .map_err(|error| error.in_row(row as u64 + 1, 0))?;
    }
    batch.finish()
}

fn push_row(
    columns: &[Column],
    row: Words<'_>,
    batch: &mut BatchBuilder<'_>,
    budget: &mut Budget,
) -> Result<()> {
    let (count, listed) = row.follow(columns.len())?.counted()?;
    let mut nulls = vec![false; columns.len()];
    for index in 0..count {
        match nulls.get_mut(listed.size(index)?) {
            Some(null @ false) => *null = true,
            _ => return Err(malformed("`nulls` repeats a position or has one past the columns")),
        }
    }
    for (position, column) in columns.iter().enumerate() {
        let mut word = row.word(position)?;
        let value = match column.ty {
            _ if nulls[position] => Ok(Value::Null),
            Type::Text | Type::Bytes => row.follow(position)?.string(column.ty, budget),
            ty => fixed_value(ty, &mut word),
        };
        let pushed = value.and_then(|value| batch.push(position, value));
        pushed.map_err(|error| error.in_column(&column.name))?;
    }
    batch.end_row();
    Ok(())
}

fn fixed_value(ty: Type, word: &mut [u8; WORD]) -> Result<Value<'_>> {
    let number = U256::from_be_bytes(*word);
    let value = match ty {
        Type::Boolean => (number <= U256::ONE).then_some(Value::Boolean(number == U256::ONE)),
        Type::Double => u64::try_from(number).ok().map(|bits| Value::Double(f64::from_bits(bits))),
        Type::Address => (number.bit_len() <= 160).then_some(Value::Bytes(&word[12..])),
        Type::Uint256 => Some(Value::Bytes(word)),
        Type::Int256 => {
            *word = flip_sign(*word);
            Some(Value::Bytes(word))
        }
        _ => i128::try_from(I256::from_raw(number)).ok().map(Value::Integer),
    };
    value.ok_or_else(|| malformed("a value is out of range"))
}

/// The bytes from the start of a tuple or array to the end of the body.
#[derive(Clone, Copy)]
struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    fn skip(self, bytes: usize) -> Result<Self> {
        let mut reader = Reader::new(self.0);
        reader.take(bytes)?;
        Ok(Self(reader.rest()))
    }

    fn word(self, index: usize) -> Result<[u8; WORD]> {
        Reader::new(self.skip(index * WORD)?.0).array()
    }

    fn size(self, index: usize) -> Result<usize> {
        let size = u32::try_from(U256::from_be_bytes(self.word(index)?));
        Ok(size.map_err(|_| malformed("an offset or length is out of range"))? as usize)
    }

    fn follow(self, index: usize) -> Result<Self> {
        self.skip(self.size(index)?)
    }

    /// Splits off the length that starts an array or string.
    fn counted(self) -> Result<(usize, Self)> {
        Ok((self.size(0)?, self.skip(WORD)?))
    }

    fn string(self, ty: Type, budget: &mut Budget) -> Result<Value<'a>> {
        let (length, rest) = self.counted()?;
        budget.spend(length)?;
        let bytes = Reader::new(rest.0).take(length)?;
        if ty == Type::Bytes {
            return Ok(Value::Bytes(bytes));
        }
        str::from_utf8(bytes).map(Value::Text).map_err(|_| malformed("text is not UTF-8"))
    }
}
