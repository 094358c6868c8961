//! Dates and times in the spellings that people and spreadsheets use.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

use super::values::Spelling;
use crate::error::Result;

/// Whether the day or the month comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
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

const UNAMBIGUOUS: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%Y%m%d"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

impl DateOrder {
    /// The date at the start of `text` if it is read in this order, and what follows it.
    pub(super) fn read(self, text: &str) -> Option<(NaiveDate, &str)> {
        match self {
            Self::Dmy => leading_date(text, &["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"]),
            Self::Mdy => leading_date(text, &["%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y"]),
        }
    }
}

/// Days since 1970. A time may follow, if it is midnight where it was written.
pub fn days(text: &str, spelling: &mut impl Spelling) -> Result<Option<i64>> {
    let midnight = moment(text, spelling)?.filter(|time| time.time() == NaiveTime::MIN);
    Ok(midnight.map(|time| time.date_naive().to_epoch_days().into()))
}

/// Microseconds since 1970. A time without an offset is in UTC.
pub fn micros(text: &str, spelling: &mut impl Spelling) -> Result<Option<i64>> {
    Ok(moment(text, spelling)?.map(|time| time.timestamp_micros()))
}

fn moment(text: &str, spelling: &mut impl Spelling) -> Result<Option<DateTime<FixedOffset>>> {
    let time = match DateTime::parse_from_rfc3339(text) {
        Ok(time) => Some(time),
        Err(_) => date(text, spelling)?.and_then(|(date, rest)| at_time(date, rest)),
    };
    // chrono drops digits past the ninth, and counts a leap second in the nanoseconds.
    let lost = |time: &DateTime<_>| {
        let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
        let mut digits = fraction.bytes().take_while(u8::is_ascii_digit).skip(6);
        digits.any(|digit| digit != b'0') || time.nanosecond() >= 1_000_000_000
    };
    Ok(time.filter(|time| !lost(time)))
}

fn date<'a>(text: &'a str, spelling: &mut impl Spelling) -> Result<Option<(NaiveDate, &'a str)>> {
    if let Some(found) = leading_date(text, &UNAMBIGUOUS) {
        return Ok(Some(found));
    }
    let readings = match (DateOrder::Dmy.read(text), DateOrder::Mdy.read(text)) {
        (one, other) if one == other => return Ok(one),
        (Some((_, rest)), Some(_)) => {
            Readings::Both { has_points: text[..text.len() - rest.len()].contains('.') }
        }
        (Some(_), None) => Readings::Only(DateOrder::Dmy),
        (None, _) => Readings::Only(DateOrder::Mdy),
    };
    Ok(spelling.date_order(readings)?.read(text))
}

/// The year must be written with four digits, or 01/02/03 would be in the year 1 or 3.
fn leading_date<'a>(text: &'a str, formats: &[&str]) -> Option<(NaiveDate, &'a str)> {
    formats.iter().find_map(|format| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let written = &text[..text.len() - rest.len()];
        let whole = date.year() >= 1000 || written.contains(&format!("{:04}", date.year()));
        let compact = written.bytes().all(|byte| byte.is_ascii_digit());
        (whole && (!compact || written.len() == 8)).then_some((date, rest))
    })
}

fn at_time(date: NaiveDate, rest: &str) -> Option<DateTime<FixedOffset>> {
    if rest.is_empty() {
        return Some(date.and_time(NaiveTime::MIN).and_utc().fixed_offset());
    }
    let rest = rest.strip_prefix(['T', ' ', ','])?.trim_start();
    TIMES.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(rest, format).ok()?;
        let mut parsed = chrono::format::Parsed::new();
        let zone = match zone.trim_start() {
            "" | "UTC" | "GMT" => "Z",
            zone => zone,
        };
        chrono::format::parse(&mut parsed, zone, chrono::format::StrftimeItems::new("%#z")).ok()?;
        date.and_time(time).and_local_timezone(parsed.to_fixed_offset().ok()?).single()
    })
}
