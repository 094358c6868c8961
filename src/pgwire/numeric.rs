//! PostgreSQL's binary NUMERIC, to and from decimal text of any length.
//!
//! It is a list of 16-bit words: how many digits follow in base 10,000, the power of the first, the
//! sign, the number of decimal places, and then those digits.

use std::iter::repeat_n;

const POSITIVE: i16 = 0;
const NEGATIVE: i16 = 0x4000;

/// `text` has no exponent.
pub fn write(text: &str, out: &mut Vec<u8>) {
    let (sign, text) = text.strip_prefix('-').map_or((POSITIVE, text), |rest| (NEGATIVE, rest));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let padding = |part: &str| repeat_n(b'0', part.len().next_multiple_of(4) - part.len());
    let padded: Vec<_> = padding(whole)
        .chain(whole.bytes())
        .chain(fraction.bytes())
        .chain(padding(fraction))
        .collect();
    let digit = |four: &[u8]| four.iter().fold(0, |sum, each| sum * 10 + i16::from(each - b'0'));
    let digits: Vec<_> = padded.chunks(4).map(digit).collect();
    let end = digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
    let start = digits.iter().position(|&digit| digit != 0).unwrap_or(0);
    let power = if end == 0 { 0 } else { whole.len().div_ceil(4) as i16 - 1 - start as i16 };
    let header = [(end - start) as i16, power, sign, fraction.len() as i16];
    out.extend(header.iter().chain(&digits[start..end]).flat_map(|word| word.to_be_bytes()));
}

/// None if it is malformed, NaN or infinite.
pub fn read(bytes: &[u8]) -> Option<String> {
    let (words, []) = bytes.as_chunks() else { return None };
    let words: Vec<_> = words.iter().map(|word| i16::from_be_bytes(*word)).collect();
    let [count, power, sign @ (POSITIVE | NEGATIVE), places @ 0..=i16::MAX, ref digits @ ..] =
        words[..]
    else {
        return None;
    };
    if usize::try_from(count) != Ok(digits.len())
        || digits.iter().any(|each| !(0..10_000).contains(each))
    {
        return None;
    }
    let (power, places) = (i32::from(power), places as usize);
    let four = |wanted: i32| {
        let digit = usize::try_from(power - wanted).ok().and_then(|at| digits.get(at));
        format!("{:04}", digit.unwrap_or(&0))
    };
    let whole: String = (0..=power).rev().map(four).collect();
    let fraction: String = (1..=places.div_ceil(4) as i32).map(|at| four(-at)).collect();
    let (sign, point) =
        (if sign == NEGATIVE { "-" } else { "" }, if places > 0 { "." } else { "" });
    Some(format!("{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), &fraction[..places]))
}
