//! One value's text to its column's type, exactly or not at all.

use std::borrow::Cow;

use alloy::hex;
use alloy::primitives::{I256, U256};

use super::dates::{self, DateOrder, Moment, Readings};
use super::numbers;
use crate::error::{Error, Result, quoted};
use crate::schema::{BatchBuilder, Type, Value, flip_sign};

/// How an input spells numbers and dates, where there is more than one way.
pub trait Spelling {
    /// Rewrites a number with a decimal point and no thousands separators.
    fn plain_number<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>>;
    /// Picks among what a date is in each order. It is valid in at least one.
    fn date_order(&mut self, readings: Readings) -> Result<DateOrder>;
    /// The earliest year that two digits stand for.
    fn first_year(&mut self) -> Result<u16>;
}

/// Programs write no local spellings.
pub struct Standard;

impl Spelling for Standard {
    #[inline]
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

    fn first_year(&mut self) -> Result<u16> {
        Err(Error::invalid("the century is ambiguous; write it like 2024-01-31"))
    }
}

/// Parses `text` and adds it to the column at `position`.
pub fn push(
    batch: &mut BatchBuilder<'_>,
    position: usize,
    ty: Type,
    text: &str,
    spelling: &mut impl Spelling,
) -> Result<()> {
    if ty == Type::Text {
        return batch.push(position, Value::Text(text));
    }
    let mut bytes = Vec::new();
    let pushed = match parse(ty, trim(text), spelling, &mut bytes) {
        Ok(Some(value)) => batch.push(position, value),
        Ok(None) => return Err(misfit(text, ty)),
        Err(error) => Err(error),
    };
    pushed.map_err(|error| error.within(quoted(text)))
}

/// Quick where there is nothing to trim.
#[inline(always)]
pub fn trim(text: &str) -> &str {
    let is_kept = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_kept(text.as_bytes().first()) && is_kept(text.as_bytes().last()) {
        text
    } else {
        text.trim()
    }
}

#[cold]
fn misfit(text: &str, ty: Type) -> Error {
    let hint = match ty {
        _ if ["nan", "-"].contains(&text.trim().to_lowercase().as_str()) => {
            "; if it marks a missing value, give it as the option `null`"
        }
        Type::Boolean => "; write true or false",
        Type::Date => "; write it like 2024-01-31",
        Type::Timestamp => "; write it like 2024-01-31T18:30:00Z, to a microsecond at most",
        Type::Address => "; write 0x and 40 hex digits",
        Type::Bytes => "; write 0x and pairs of hex digits",
        _ => "",
    };
    Error::invalid(format!("{} does not fit the type {ty}{hint}", quoted(text)))
}

#[inline]
fn parse<'a>(
    ty: Type,
    text: &str,
    spelling: &mut impl Spelling,
    bytes: &'a mut Vec<u8>,
) -> Result<Option<Value<'a>>> {
    let mut keep = |value: &[u8]| bytes.extend(value);
    let kept = match ty {
        Type::Int | Type::BigInt | Type::Decimal { .. } => {
            let scale = if let Type::Decimal { scale, .. } = ty { scale } else { 0 };
            return Ok(numbers::scaled(&spelling.plain_number(text)?, scale).map(Value::Integer));
        }
        Type::Double => {
            return Ok(numbers::double(&spelling.plain_number(text)?).map(Value::Double));
        }
        Type::Boolean => return Ok(boolean(text).map(Value::Boolean)),
        Type::Date => {
            let days = dates::moment(text, spelling)?.and_then(Moment::days);
            return Ok(days.map(|days| Value::Integer(days.into())));
        }
        Type::Timestamp => {
            let moment = dates::moment(text, spelling)?;
            return Ok(moment.map(|moment| Value::Integer(moment.micros().into())));
        }
        Type::Uint256 => word(&spelling.plain_number(text)?)
            .filter(|(negative, magnitude)| !negative || magnitude.is_zero())
            .map(|(_, magnitude)| keep(&magnitude.to_be_bytes::<32>())),
        Type::Int256 => word(&spelling.plain_number(text)?)
            .and_then(signed)
            .map(|value| keep(&flip_sign(value.to_be_bytes::<32>()))),
        _ => hex_digits(text)
            .and_then(|_| hex::decode(&text[2..]).ok())
            .filter(|value| ty != Type::Address || value.len() == 20)
            .map(|value| keep(&value)),
    };
    Ok(kept.map(|()| Value::Bytes(bytes)))
}

fn boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let truth = is_any(["true", "t", "yes", "y", "1"]);
    (truth || is_any(["false", "f", "no", "n", "0"])).then_some(truth)
}

pub fn hex_digits(text: &str) -> Option<&str> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))?;
    digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(digits)
}

/// Whether it is negative, and its magnitude. 256-bit values are often written in hex.
fn word(text: &str) -> Option<(bool, U256)> {
    match hex_digits(text) {
        Some("") => None,
        Some(digits) => Some((false, U256::from_str_radix(digits, 16).ok()?)),
        None => numbers::wide_scaled(text, 0),
    }
}

fn signed((negative, magnitude): (bool, U256)) -> Option<I256> {
    use alloy::primitives::Sign;
    let sign = if negative && !magnitude.is_zero() { Sign::Negative } else { Sign::Positive };
    I256::checked_from_sign_and_abs(sign, magnitude)
}
