//! Numbers from text, with no digit lost.

use std::borrow::Cow;

use alloy::primitives::U256;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What separates a number's whole part from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Which decimal marks a text is a number with. Each has it with a point and no thousands separators.
pub enum Marked<'a> {
    Neither,
    /// It is the same number with both.
    Either(Cow<'a, str>),
    Only(DecimalMark, Cow<'a, str>),
    /// It is a different number with each.
    Both,
}

impl DecimalMark {
    /// Rewrites `text` with a point and no thousands separators, if it is a number with this mark.
    pub(super) fn plain(self, text: &str) -> Option<Cow<'_, str>> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (negative, unsigned) = split_sign(text);
        let (whole, rest) =
            unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
        let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
        let first = groups.next()?;
        let may_group = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !is_digits(first) || !groups.clone().all(|group| may_group && group.len() == 3) {
            return None;
        }
        let mut plain = String::with_capacity(text.len());
        plain.extend(negative.then_some('-'));
        plain.extend([first].into_iter().chain(groups));
        let fraction = rest.strip_prefix(mark).or_else(|| (!rest.contains('.')).then_some(rest))?;
        plain.extend((fraction.len() < rest.len()).then_some('.'));
        plain.push_str(fraction);
        plain.parse::<f64>().is_ok().then_some(plain.into())
    }
}

#[inline]
fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[inline]
pub fn marked(text: &str) -> Marked<'_> {
    use DecimalMark::{Comma, Point};
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let whole = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    // One mark cannot be a thousands separator unless it stands where that would.
    let is_decimal = |fraction: &[u8]| {
        fraction.iter().all(u8::is_ascii_digit)
            && (fraction.len() != 3 || whole > 3 || unsigned.starts_with('0'))
    };
    match &unsigned.as_bytes()[whole..] {
        [] if whole > 0 => Marked::Either(text.into()),
        [b'.', fraction @ ..] if whole > 0 && is_decimal(fraction) => {
            Marked::Only(Point, text.into())
        }
        [b',', fraction @ ..] if whole > 0 && is_decimal(fraction) => {
            Marked::Only(Comma, text.replacen(',', ".", 1).into())
        }
        [b'.' | b',', fraction @ ..] if whole > 0 && fraction.iter().all(u8::is_ascii_digit) => {
            Marked::Both
        }
        _ => match (Point.plain(text), Comma.plain(text)) {
            (Some(point), Some(comma)) if point == comma => Marked::Either(point),
            (Some(_), Some(_)) => Marked::Both,
            (Some(point), None) => Marked::Only(Point, point),
            (None, Some(comma)) => Marked::Only(Comma, comma),
            (None, None) => Marked::Neither,
        },
    }
}

/// Takes off what a spreadsheet's format puts around a number: a currency sign or `%`, which is
/// returned, and brackets or another way to write a minus.
pub fn undress(text: &str) -> (String, Option<char>) {
    let is_unit = |each| matches!(each, '%' | '$' | '£' | '¥' | '\u{20a0}'..='\u{20bf}');
    let (mut rest, mut signs, mut units) = (text, String::new(), Vec::new());
    loop {
        let (first, last) = (rest.chars().next(), rest.chars().next_back());
        let (front, back) = match (first, last) {
            (Some('('), Some(')')) => (first, last),
            (Some(first), _) if is_unit(first) || matches!(first, '-' | '−') => {
                (Some(first), None)
            }
            (_, Some(last)) if is_unit(last) || last == '-' => (None, Some(last)),
            _ => break,
        };
        match front.or(back) {
            Some(unit) if is_unit(unit) => units.push(unit),
            _ => signs.push('-'),
        }
        let length = |end: Option<char>| end.map_or(0, char::len_utf8);
        rest = rest[length(front)..rest.len() - length(back)].trim();
    }
    // Accountants write a dash for nothing.
    if rest.is_empty() && signs == "-" && units.len() == 1 {
        return ("0".into(), units.pop());
    }
    if units.len() > 1 { (text.into(), None) } else { (signs + rest, units.pop()) }
}

/// A percentage is a hundredth of its number.
pub fn in_unit(plain: &str, unit: Option<char>) -> String {
    format!("{plain}{}", if unit == Some('%') { "e-2" } else { "" })
}

/// A spreadsheet's number as it would show it: past 15 digits there is only the noise of arithmetic.
/// `None` for a whole number so large that its last digits are gone.
pub fn as_shown(text: &str) -> Option<Cow<'_, str>> {
    const EXACT_WHOLES: f64 = (1_u64 << 53) as f64;
    if text.len() <= 15 {
        return Some(text.into());
    }
    let number = text.parse::<f64>().ok().filter(|number| number.abs() < EXACT_WHOLES)?;
    if number.fract() == 0.0 {
        return Some(text.into());
    }
    // A difference keeps the noise of the larger numbers that it came from.
    let near = (number * 1e6).round() / 1e6;
    let number = if near != 0.0 && (near - number).abs() < 1e-11 { near } else { number };
    Some(format!("{number:.14e}").parse::<f64>().ok()?.to_string().into())
}

/// The digits of a number that has at most 18 and no exponent, and how many follow its point.
#[inline(always)]
pub fn short(text: &str) -> Option<(i64, u8)> {
    let (sign, digits) = match text.as_bytes() {
        [b'-', digits @ ..] => (-1, digits),
        digits => (1, digits),
    };
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let (mut value, mut scale) = (0, 0);
    for (at, &byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value * 10 + i64::from(digit),
            _ if byte == b'.' && scale == 0 && at + 1 < digits.len() => {
                scale = digits.len() - at - 1
            }
            _ => return None,
        }
    }
    Some((sign * value, scale as u8))
}

/// Like [`short`], for the first `length` bytes of a little-endian word. It has no loop, whose end a
/// processor would mispredict as lengths vary.
#[inline(always)]
pub fn in_word(word: u64, length: usize) -> Option<(i64, u8)> {
    const EACH: u64 = u64::MAX / 0xff;
    let is_negative = word as u8 == b'-';
    let length = length.wrapping_sub(is_negative.into());
    if !(1..=8 - usize::from(is_negative)).contains(&length) {
        return None;
    }
    // Each byte's digit, with the last one in the highest byte and zeros before the first.
    let digits =
        ((word >> (8 * u32::from(is_negative))) ^ (EACH * u64::from(b'0'))) << (64 - 8 * length);
    let others = |digits: u64| (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
    let (digits, places) = match others(digits) {
        0 => (digits, 0),
        other => {
            let point = other.trailing_zeros() - 7;
            let (whole, fraction) = ((1 << point) - 1, (u64::MAX << 8) << point);
            let closed = ((digits & whole) << 8) | (digits & fraction);
            if (digits >> point) as u8 != b'.' ^ b'0' || fraction == 0 || others(closed) != 0 {
                return None;
            }
            (closed, 7 - point as u8 / 8)
        }
    };
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    let value = (fours.wrapping_mul(10_000 << 32 | 1) >> 32).cast_signed();
    Some((if is_negative { -value } else { value }, places))
}

/// `exponent` is at most 18.
#[inline(always)]
pub fn power_of_ten(exponent: u8) -> i64 {
    const POWERS: [i64; 19] = {
        let (mut powers, mut at) = ([1; 19], 1);
        while at < powers.len() {
            (powers[at], at) = (powers[at - 1] * 10, at + 1);
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

/// A [`short`] number times `10^scale`, if that is whole and easily had.
#[inline(always)]
pub fn rescaled((digits, places): (i64, u8), scale: u8) -> Option<i128> {
    match scale.checked_sub(places) {
        Some(shift) => (shift <= 18).then(|| i128::from(digits) * i128::from(power_of_ten(shift))),
        None => {
            let divisor = power_of_ten(places - scale);
            (digits % divisor == 0).then(|| (digits / divisor).into())
        }
    }
}

/// The number times `10^scale`, if that is whole.
#[inline]
pub fn scaled(text: &str, scale: u8) -> Option<i128> {
    if let Some(scaled) = short(text).and_then(|short| rescaled(short, scale)) {
        return Some(scaled);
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
