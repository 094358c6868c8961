//! Reads a parameter's value exactly, from text or binary.

use alloy::hex;
use chrono::{DateTime, NaiveDate, SecondsFormat};
use datafusion_postgres::pgwire::api::Type as WireType;

use super::numeric;
use super::settings::switch;
use super::types::{EPOCH_DAYS, EPOCH_MICROS};
use crate::error::{Error, Result};
use crate::sql::Param;

pub fn read(value: Option<&[u8]>, ty: Option<&WireType>, is_binary: bool) -> Result<Param> {
    let (Some(bytes), ty) = (value, ty.unwrap_or(&WireType::TEXT)) else { return Ok(Param::Null) };
    let is_textual = matches!(
        *ty,
        WireType::TEXT | WireType::VARCHAR | WireType::BPCHAR | WireType::NAME | WireType::CHAR
    );
    // The name of an array type is its element's, after an underscore.
    if ty.name().starts_with('_') {
        return Err(Error::invalid("an array is not supported; write IN ($1, $2)"));
    }
    let param = match is_binary && !is_textual {
        true => binary(bytes, ty)?,
        false => str::from_utf8(bytes).ok().and_then(|value| text(value, ty)),
    };
    param.ok_or_else(|| Error::invalid(format!("the value does not fit the type {ty}")))
}

fn text(value: &str, ty: &WireType) -> Option<Param> {
    Some(match *ty {
        WireType::BOOL => Param::Boolean(switch(&value.trim().to_lowercase())?),
        WireType::INT2
        | WireType::INT4
        | WireType::INT8
        | WireType::OID
        | WireType::NUMERIC
        | WireType::FLOAT4
        | WireType::FLOAT8 => Param::Number(value.trim().into()),
        WireType::BYTEA => {
            Param::Text(format!("0x{}", value.strip_prefix("\\x").or(value.strip_prefix("0x"))?))
        }
        _ => Param::Text(value.into()),
    })
}

/// None if the bytes are no value of the type.
fn binary(bytes: &[u8], ty: &WireType) -> Result<Option<Param>> {
    fn number<T: std::fmt::Debug, const N: usize>(
        bytes: &[u8],
        read: fn([u8; N]) -> T,
    ) -> Option<Param> {
        // Unlike Display, this writes a very large or small float with an exponent.
        Some(Param::Number(format!("{:?}", read(bytes.try_into().ok()?))))
    }
    let date = || {
        let days = i32::from_be_bytes(bytes.try_into().ok()?).checked_add(EPOCH_DAYS)?;
        Some(NaiveDate::from_epoch_days(days)?.to_string())
    };
    let time = || {
        let micros = i64::from_be_bytes(bytes.try_into().ok()?).checked_add(EPOCH_MICROS)?;
        Some(DateTime::from_timestamp_micros(micros)?.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    };
    Ok(match *ty {
        WireType::BOOL => <[u8; 1]>::try_from(bytes).ok().map(|[byte]| Param::Boolean(byte != 0)),
        WireType::INT2 => number(bytes, i16::from_be_bytes),
        WireType::INT4 => number(bytes, i32::from_be_bytes),
        WireType::INT8 => number(bytes, i64::from_be_bytes),
        WireType::OID => number(bytes, u32::from_be_bytes),
        WireType::FLOAT4 => number(bytes, f32::from_be_bytes),
        WireType::FLOAT8 => number(bytes, f64::from_be_bytes),
        WireType::NUMERIC => numeric::read(bytes).map(Param::Number),
        WireType::BYTEA => Some(Param::Text(hex::encode_prefixed(bytes))),
        WireType::DATE => date().map(Param::Text),
        WireType::TIMESTAMP | WireType::TIMESTAMPTZ => time().map(Param::Text),
        _ => return Err(Error::invalid(format!("the type {ty} is not supported in binary"))),
    })
}
