//! The warehouse's types as PostgreSQL's, and how columns are described.

use std::sync::Arc;

use arrow::array::{StringArray, new_null_array};
use datafusion_postgres::pgwire::api::Type as WireType;
use datafusion_postgres::pgwire::messages::PgWireBackendMessage as Reply;
use datafusion_postgres::pgwire::messages::data::{FieldDescription, RowDescription};

use super::failure::{FEATURE_NOT_SUPPORTED, Failure, PROTOCOL_VIOLATION, Result};
use crate::schema::{Type, cast};
use crate::warehouse::AnswerColumn;

/// From 1970 to 2000, where PostgreSQL's binary dates and times start.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// Which values are in binary: no code means none, and a single code goes for all.
#[derive(Default)]
pub struct Formats(Vec<i16>);

impl Formats {
    pub fn new(codes: Vec<i16>) -> Self {
        Self(codes)
    }

    pub fn check(&self, values: usize) -> Result<()> {
        match self.0.len() {
            codes if codes <= 1 || codes == values => Ok(()),
            codes => Err(Failure::new(
                PROTOCOL_VIOLATION,
                format!("{codes} formats were given for {values} values"),
            )),
        }
    }

    pub fn is_binary(&self, at: usize) -> bool {
        self.0.get(at).or(self.0.first()) == Some(&1)
    }
}

pub fn on_wire(ty: Type) -> WireType {
    match ty {
        Type::Boolean => WireType::BOOL,
        Type::Int => WireType::INT4,
        Type::BigInt => WireType::INT8,
        Type::Double => WireType::FLOAT8,
        Type::Text | Type::Address => WireType::TEXT,
        Type::Date => WireType::DATE,
        Type::Timestamp => WireType::TIMESTAMPTZ,
        Type::Bytes => WireType::BYTEA,
        Type::Decimal { .. } | Type::Integer | Type::Uint256 | Type::Int256 | Type::Int320 => {
            WireType::NUMERIC
        }
    }
}

pub fn description<'a>(
    headings: impl Iterator<Item = (&'a str, Type)>,
    formats: &Formats,
) -> Reply {
    let field = |(at, (name, ty)): (usize, (&str, Type))| {
        let (size, modifier) = match ty {
            Type::Boolean => (1, -1),
            Type::Int | Type::Date => (4, -1),
            Type::BigInt | Type::Double | Type::Timestamp => (8, -1),
            Type::Decimal { precision, scale } => {
                (-1, (i32::from(precision) << 16) + i32::from(scale) + 4)
            }
            _ => (-1, -1),
        };
        let format = formats.is_binary(at).into();
        FieldDescription::new(name.into(), 0, 0, on_wire(ty).oid(), size, modifier, format)
    };
    Reply::RowDescription(RowDescription::new(headings.enumerate().map(field).collect()))
}

/// Gives an answer the types that its statement was described with. They can differ, since a
/// parameter counts as a literal of its own type, and a table can be replaced.
pub fn conform(columns: Vec<AnswerColumn>, promised: &[Type]) -> Result<Vec<AnswerColumn>> {
    let is_as_wide = columns.len() == promised.len();
    let converted = columns.into_iter().zip(promised).map(|(column, ty)| convert(column, *ty));
    converted.collect::<Option<_>>().filter(|_| is_as_wide).ok_or_else(|| {
        let remedy = "prepare it again, with a cast on each parameter";
        Failure::new(
            FEATURE_NOT_SUPPORTED,
            format!("the statement's columns are not of the types it was prepared with; {remedy}"),
        )
    })
}

/// None if a value would change.
fn convert(column: AnswerColumn, wanted: Type) -> Option<AnswerColumn> {
    if on_wire(column.ty) == on_wire(wanted) {
        return Some(column);
    }
    let ty = if on_wire(wanted) == WireType::NUMERIC { Type::Integer } else { wanted };
    let (values, rows) = (&column.values, column.values.len());
    let values = match (column.ty, ty) {
        _ if values.null_count() == rows => new_null_array(&ty.arrow(), rows),
        (_, Type::Text) => {
            let writer = column.writer();
            let texts = (0..rows).map(|row| values.is_valid(row).then(|| writer.text(row)));
            Arc::new(texts.collect::<StringArray>())
        }
        (Type::Int | Type::BigInt | Type::Integer, Type::Int | Type::BigInt | Type::Integer)
        | (Type::Int | Type::BigInt | Type::Integer | Type::Decimal { .. }, Type::Double)
        | (Type::Text, Type::Date | Type::Timestamp) => cast(values, &ty.arrow()).ok()?,
        _ => return None,
    };
    Some(AnswerColumn { name: column.name, ty, values })
}
