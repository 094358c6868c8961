//! Time grains. A view by day can stand in for a time in any expression whose value is the same all
//! day long: the month, the weekday, or a comparison with some midnight.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use chrono::{DateTime, Offset, Utc};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::datetime::expr_fn::{date_trunc, make_date};
use datafusion::logical_expr::{Expr, Operator, cast, lit};
use serde::{Deserialize, Serialize};

use super::derivation::compile;
use super::term::{Key, Term};
use crate::schema::batch_of;

const MICROS_A_DAY: i64 = 86_400_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// Says of a term that it is the start of the period that a time falls in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grain {
    time: Key,
    unit: Unit,
    /// None for UTC.
    zone: Option<Arc<str>>,
    /// Whether it is the year's number instead.
    is_number: bool,
}

/// Says of a term how little it needs to know of a time.
#[derive(Debug)]
pub struct Tolerance {
    pub time: Term,
    need: Need,
}

#[derive(Debug)]
enum Need {
    Period(Unit, Option<Arc<str>>),
    /// Only whether it comes before these microseconds since 1970.
    Side(i64),
    /// Only whether there is one.
    Nothing,
}

/// Periods in UTC that are taken to lie within a zone's own. Offsets have not always been whole hours,
/// so that depends on which periods a view has.
pub struct Alignment {
    seconds: i64,
    zone: Tz,
}

impl Alignment {
    fn of(unit: Unit, zone: &str) -> Option<Self> {
        let seconds = [1, 60, 3600].get(unit as usize)?;
        Some(Self { seconds: *seconds, zone: zone.parse().ok()? })
            .filter(|alignment| alignment.holds_at(Utc::now().timestamp()))
    }

    /// `starts` has the start of each period.
    pub fn holds_for(&self, starts: &ArrayRef) -> bool {
        let starts = starts.as_primitive_opt::<TimestampMicrosecondType>();
        starts.is_some_and(|starts| {
            starts.iter().flatten().all(|micros| self.holds_at(micros.div_euclid(1_000_000)))
        })
    }

    fn holds_at(&self, start: i64) -> bool {
        let offset = |time| {
            Some(i64::from(
                DateTime::from_timestamp(time, 0)?
                    .with_timezone(&self.zone)
                    .offset()
                    .fix()
                    .local_minus_utc(),
            ))
        };
        offset(start).is_some_and(|first| {
            first % self.seconds == 0 && offset(start + self.seconds - 1) == Some(first)
        })
    }
}

impl Unit {
    fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.to_lowercase().into()).ok()
    }

    /// Weeks straddle months.
    fn nests_in(self, coarser: Self) -> bool {
        self == coarser || (self < coarser && self != Self::Week)
    }
}

impl Grain {
    pub(super) fn of(expr: &Expr, operands: &[Term]) -> Option<Self> {
        let Tolerance { time, need: Need::Period(unit, zone), .. } = Tolerance::of(expr, operands)?
        else {
            return None;
        };
        let is_number = match expr {
            Expr::ScalarFunction(call) if call.name() == "date_trunc" => false,
            Expr::ScalarFunction(call)
                if call.name() == "date_part" && unit == Unit::Year && zone.is_none() =>
            {
                true
            }
            Expr::Cast(_) if zone.is_none() => false,
            _ => return None,
        };
        Some(Self { time: time.key, unit, zone, is_number })
    }

    fn starts_at(&self, micros: i64) -> Option<bool> {
        let time = ScalarValue::TimestampMicrosecond(Some(micros), self.zone.clone());
        let start = date_trunc(lit(format!("{:?}", self.unit)), lit(time.clone()));
        let start = compile(&start, &DFSchema::empty())
            .ok()?
            .evaluate(&batch_of(Vec::new(), 1).ok()?)
            .ok()?;
        Some(ScalarValue::try_from_array(&start.into_array(1).ok()?, 0).ok()? == time)
    }
}

impl Tolerance {
    pub(super) fn of(expr: &Expr, operands: &[Term]) -> Option<Self> {
        let period = |operand: usize, unit| {
            let (time, zone) = uncast(&operands[operand])?;
            Some(Self { time: time.clone(), need: Need::Period(unit, zone) })
        };
        match (expr, operands) {
            (Expr::Cast(cast), _) if *cast.field.data_type() == DataType::Date32 => {
                period(0, Unit::Day)
            }
            (Expr::ScalarFunction(call), [first, _]) => {
                period(1, unit_of(call.name(), first.literal()?)?).filter(|found| {
                    call.name() != "date_bin" || matches!(found.need, Need::Period(_, None))
                })
            }
            (Expr::IsNull(_) | Expr::IsNotNull(_), [time]) => {
                Some(Self { time: uncast(time)?.0.clone(), need: Need::Nothing })
            }
            (Expr::BinaryExpr(binary), [time, bound]) => {
                let (value, micros) = match bound.literal()? {
                    ScalarValue::TimestampMicrosecond(micros, _) => ((*micros)?, 1),
                    ScalarValue::Date32(days) => ((*days)?.into(), MICROS_A_DAY),
                    _ => return None,
                };
                let first_after = match binary.op {
                    Operator::Lt | Operator::GtEq => value,
                    Operator::LtEq | Operator::Gt => value.checked_add(1)?,
                    _ => return None,
                };
                let need = Need::Side(first_after.checked_mul(micros)?);
                Some(Self { time: uncast(time)?.0.clone(), need })
            }
            _ => None,
        }
    }

    /// A time that is as good as the real one, given a `column` with this grain, and what that assumes.
    pub(super) fn stand_in(
        &self,
        grain: &Grain,
        column: Expr,
    ) -> Option<(Expr, Option<Alignment>)> {
        let mut alignment = None;
        let is_fine_enough = grain.time == self.time.key
            && match &self.need {
                Need::Period(unit, Some(zone))
                    if grain.zone.is_none() && grain.unit.nests_in(*unit) =>
                {
                    alignment = Some(Alignment::of(grain.unit, zone)?);
                    true
                }
                Need::Period(unit, zone) => grain.zone == *zone && grain.unit.nests_in(*unit),
                Need::Nothing => true,
                Need::Side(micros) => grain.starts_at(*micros)?,
            };
        let start = if grain.is_number { make_date(column, lit(1), lit(1)) } else { column };
        is_fine_enough.then(|| (cast(start, self.time.data_type().clone()), alignment))
    }
}

/// The longest period in which a function of a time cannot change, given its first argument.
fn unit_of(function: &str, argument: &ScalarValue) -> Option<Unit> {
    match (function, argument) {
        ("date_bin", ScalarValue::IntervalMonthDayNano(Some(stride))) => {
            Some(match stride.nanoseconds {
                0 => Unit::Day,
                nanos if nanos % 3_600_000_000_000 == 0 => Unit::Hour,
                nanos if nanos % 60_000_000_000 == 0 => Unit::Minute,
                _ => return None,
            })
        }
        ("date_trunc", name) => Unit::named(name.try_as_str()??),
        ("date_part", name) => match name.try_as_str()??.to_lowercase().as_str() {
            "dow" | "isodow" | "doy" => Some(Unit::Day),
            name => Unit::named(name).filter(|unit| *unit != Unit::Second),
        },
        _ => None,
    }
}

/// A time without the casts that keep its instant, and the zone that it is seen in.
fn uncast(term: &Term) -> Option<(&Term, Option<Arc<str>>)> {
    let zone = match term.data_type() {
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            zone.clone().filter(|zone| &**zone != "UTC")
        }
        DataType::Date32 => return Some((term, None)),
        _ => return None,
    };
    let time = match (&term.formula()?.expr, term.operands()) {
        (Expr::Cast(_), [inner]) => match inner.data_type() {
            DataType::Date32 if zone.is_none() => inner,
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => uncast(inner)?.0,
            _ => term,
        },
        _ => term,
    };
    // A date has no part in another zone's day.
    Some((if zone.is_some() && *time.data_type() == DataType::Date32 { term } else { time }, zone))
}
