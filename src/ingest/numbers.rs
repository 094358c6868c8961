//! Numbers from text, with no digit lost.

use alloy::primitives::U256;
use serde::{Deserialize, Serialize};

/// What separates a number's whole part from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    /// Rewrites `text` with a point and no thousands separators, if it is a number with this mark.
    pub(super) fn plain(self, text: &str) -> Option<String> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (negative, unsigned) = split_sign(text);
        if !unsigned
            .strip_prefix(mark)
            .unwrap_or(unsigned)
            .starts_with(|first: char| first.is_ascii_digit())
        {
            return None;
        }
        let (whole, fraction) =
            unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
        let fraction = fraction.replacen(mark, ".", 1);
        let groups: Vec<_> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let grouped = (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        let plain = format!("{}{}{fraction}", if negative { "-" } else { "" }, groups.concat());
        ((groups.len() == 1 || grouped) && plain.parse::<f64>().is_ok()).then_some(plain)
    }
}

/// The value of one to nine digits.
#[inline]
pub fn few_digits(text: &str) -> Option<u32> {
    let next = |value: u32, byte: u8| Some(value * 10 + char::from(byte).to_digit(10)?);
    if (1..=9).contains(&text.len()) { text.bytes().try_fold(0, next) } else { None }
}

/// The number times `10^scale`, if that is whole.
#[inline]
pub fn scaled(text: &str, scale: u8) -> Option<i128> {
    if let Ok(whole) = text.parse::<i64>() {
        return match scale {
            0 => Some(whole.into()),
            _ => i128::from(whole).checked_mul(10_i128.pow(scale.into())),
        };
    }
    let (negative, magnitude) = wide_scaled(text, scale)?;
    let magnitude = i128::try_from(magnitude).ok()?;
    Some(if negative { -magnitude } else { magnitude })
}

/// Like [`scaled`], as a sign (true if negative) and a magnitude.
pub fn wide_scaled(text: &str, scale: u8) -> Option<(bool, U256)> {
    let (negative, unsigned) = split_sign(text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    let count = whole.len() + fraction.len();
    if count == 0 || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let zeros = digits().rev().take_while(|&digit| digit == b'0').count();
    if zeros == count {
        return Some((negative, U256::ZERO));
    }
    let shift = i64::from(exponent) + i64::from(scale) - fraction.len() as i64 + zeros as i64;
    let padding = std::iter::repeat_n(b'0', usize::try_from(shift).ok()?);
    let big_endian = digits().take(count - zeros).chain(padding).map(|digit| (digit - b'0').into());
    Some((negative, U256::from_base_be(10, big_endian).ok()?))
}

/// The nearest double, unless the number is too large or too small for one.
#[inline]
pub fn double(text: &str) -> Option<f64> {
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
    let is_zero = || wide_scaled(text, 0).is_some_and(|(_, magnitude)| magnitude.is_zero());
    (value != 0.0 || is_zero()).then_some(value)
}

fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(unsigned) => (true, unsigned),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}
