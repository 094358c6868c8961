//! Dates and times in the spellings that people and spreadsheets use.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::Spelling;
use crate::error::Result;

/// Whether the day or the month comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// 31/01/2024
    Dmy,
    /// 01/31/2024
    Mdy,
}

/// What a date's digits allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readings {
    Only(DateOrder),
    /// Two different days. With points between its parts, custom puts the day first.
    Both {
        has_points: bool,
    },
}

/// A date and time as it is written.
#[derive(Clone, Copy)]
pub struct Moment {
    date: NaiveDate,
    micros_of_day: i64,
    offset_seconds: Option<i64>,
}

/// A run of digits: its value and its length.
type Digits = (u32, usize);

const WITH_MONTH_NAMES: [&str; 4] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
const MICROS: i64 = 1_000_000;

impl Moment {
    /// Days since 1970, if it is midnight where it was written.
    pub fn days(self) -> Option<i64> {
        (self.micros_of_day == 0).then(|| self.date.to_epoch_days().into())
    }

    /// Microseconds since 1970. A time without an offset is in UTC.
    pub fn micros(self) -> i64 {
        let seconds = i64::from(self.date.to_epoch_days()) * 86_400;
        (seconds - self.offset_seconds.unwrap_or(0)) * MICROS + self.micros_of_day
    }

    pub fn has_offset(self) -> bool {
        self.offset_seconds.is_some()
    }
}

#[inline]
pub fn moment(text: &str, spelling: &mut impl Spelling) -> Result<Option<Moment>> {
    let found = match three_numbers(text.as_bytes()) {
        Some(([(year, 4), (month, 1..=2), (day, 1..=2)], _, rest)) => {
            NaiveDate::from_ymd_opt(year as i32, month, day).zip(Some(rest))
        }
        Some((numbers, separator, rest)) => {
            year_last(numbers, separator, spelling)?.zip(Some(rest))
        }
        None => other_date(text, spelling)?,
    };
    Ok(found.and_then(|(date, rest)| match rest {
        [] => Some(Moment { date, micros_of_day: 0, offset_seconds: None }),
        [b'T' | b't' | b' ' | b',', time @ ..] => at_time(date, time.trim_ascii_start()),
        _ => None,
    }))
}

/// The one order in which a text is a date, if there is just one.
pub fn proven_order(text: &str) -> Option<DateOrder> {
    let (numbers, separator, _) = three_numbers(text.as_bytes())?;
    match readings(numbers, separator)? {
        Some(Readings::Only(order)) => Some(order),
        _ => None,
    }
}

/// `None` unless it is a date with the year last, and then `None` if both orders give the same day.
#[inline]
fn readings(numbers: [Digits; 3], separator: u8) -> Option<Option<Readings>> {
    let has_points = separator == b'.';
    let [(first, first_length @ 1..=2), (second, second_length @ 1..=2), (_, length)] = numbers
    else {
        return None;
    };
    // 1.2.10 is more likely a version.
    let may_be_short = !has_points || first_length + second_length == 4;
    match (first, second) {
        _ if length != 4 && (length != 2 || !may_be_short) => None,
        (1..=12, _) if first == second => Some(None),
        (1..=12, 1..=12) => Some(Some(Readings::Both { has_points })),
        (13..=31, 1..=12) => Some(Some(Readings::Only(DateOrder::Dmy))),
        (1..=12, 13..=31) => Some(Some(Readings::Only(DateOrder::Mdy))),
        _ => None,
    }
}

#[inline]
fn year_last(
    numbers: [Digits; 3],
    separator: u8,
    spelling: &mut impl Spelling,
) -> Result<Option<NaiveDate>> {
    let Some(readings) = readings(numbers, separator) else { return Ok(None) };
    let [(first, _), (second, _), year] = numbers;
    let (day, month) = match readings.map(|each| spelling.date_order(each)).transpose()? {
        Some(DateOrder::Mdy) => (second, first),
        _ => (first, second),
    };
    Ok(NaiveDate::from_ymd_opt(full_year(year, spelling)?, month, day))
}

fn full_year((year, length): Digits, spelling: &mut impl Spelling) -> Result<i32> {
    if length != 2 {
        return Ok(year as i32);
    }
    let first = i32::from(spelling.first_year()?);
    Ok(first + (year as i32 - first).rem_euclid(100))
}

/// 20240131, or a date with the month's name.
fn other_date<'a>(
    text: &'a str,
    spelling: &mut impl Spelling,
) -> Result<Option<(NaiveDate, &'a [u8])>> {
    if let ((compact, 8), rest) = digits(text.as_bytes()) {
        let (year, month, day) = ((compact / 10_000) as i32, compact / 100 % 100, compact % 100);
        return Ok(NaiveDate::from_ymd_opt(year, month, day).zip(Some(rest)));
    }
    let mut formats = WITH_MONTH_NAMES.iter();
    let found = formats.find_map(|format| NaiveDate::parse_and_remainder(text, format).ok());
    let Some((date, rest)) = found else { return Ok(None) };
    let written = &text.as_bytes()[..text.len() - rest.len()];
    // Without a space before it, the year of `May 2024` would be 24, and the day 20.
    let length = written.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let numbers = written.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let is_apart = numbers.filter(|run| run[0].is_ascii_digit()).count() == 2;
    if !matches!(length, 2 | 4) || !is_apart || date.year() < 0 {
        return Ok(None);
    }
    let year = full_year((date.year().unsigned_abs(), length), spelling)?;
    Ok(date.with_year(year).zip(Some(rest.as_bytes())))
}

/// The digits at the start of `text`, up to nine of them, and what follows.
#[inline(always)]
fn digits(text: &[u8]) -> (Digits, &[u8]) {
    let (mut value, mut length) = (0, 0);
    while length < 9
        && let Some(digit @ b'0'..=b'9') = text.get(length)
    {
        (value, length) = (value * 10 + u32::from(digit - b'0'), length + 1);
    }
    ((value, length), &text[length..])
}

/// Three numbers with the same separator between them, that separator, and what follows.
#[inline(always)]
fn three_numbers(text: &[u8]) -> Option<([Digits; 3], u8, &[u8])> {
    let (first, [separator @ (b'-' | b'/' | b'.'), rest @ ..]) = digits(text) else { return None };
    let (second, rest) = digits(rest.trim_ascii_start());
    let (third, rest) = digits(rest.strip_prefix(&[*separator])?.trim_ascii_start());
    (second.1 > 0).then_some(([first, second, third], *separator, rest))
}

/// `H:MM`, then perhaps seconds, a fraction, AM or PM, and an offset.
#[inline]
fn at_time(date: NaiveDate, text: &[u8]) -> Option<Moment> {
    let ((mut hour @ 0..=23, 1..=2), [b':', rest @ ..]) = digits(text) else { return None };
    let ((minute @ 0..=59, 1..=2), mut rest) = digits(rest) else { return None };
    let mut micros = 0;
    if let [b':', seconds @ ..] = rest {
        let ((second @ 0..=59, 1..=2), after) = digits(seconds) else { return None };
        (micros, rest) = (i64::from(second) * MICROS, after);
        if let [b'.', fraction @ ..] = rest {
            let length = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let ((value, kept @ 1..), _) = digits(&fraction[..length.min(6)]) else { return None };
            if fraction[kept..length].iter().any(|&digit| digit != b'0') {
                return None;
            }
            micros += i64::from(value) * 10_i64.pow(6 - kept as u32);
            rest = &fraction[length..];
        }
    }
    let mut rest = str::from_utf8(rest).ok()?.trim_start().as_bytes();
    if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', after @ ..] = rest {
        let afternoon = if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
        hour = (1..=12).contains(&hour).then_some(hour % 12 + afternoon)?;
        rest = after.trim_ascii_start();
    }
    let offset_seconds = if rest.is_empty() { None } else { Some(offset(rest)?) };
    Some(Moment {
        date,
        micros_of_day: i64::from(hour * 60 + minute) * 60 * MICROS + micros,
        offset_seconds,
    })
}

fn offset(text: &[u8]) -> Option<i64> {
    let (sign, rest) = match text {
        b"Z" | b"z" | b"UTC" | b"GMT" => return Some(0),
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let (hours, minutes) = match digits(rest) {
        ((hours, 2), []) => (hours, 0),
        ((both, 4), []) => (both / 100, both % 100),
        ((hours, 2), [b':', rest @ ..]) if let ((minutes, 2), []) = digits(rest) => {
            (hours, minutes)
        }
        _ => return None,
    };
    (hours < 24 && minutes < 60).then_some(sign * i64::from(hours * 60 + minutes) * 60)
}
