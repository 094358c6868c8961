//! Turns each value into the state of a group of one.

use std::sync::Arc;

use alloy::primitives::Uint;
use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int64Array, new_empty_array};
use arrow::compute::kernels::numeric::mul_wrapping;
use arrow::compute::{binary, cast};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Int32Type, Int64Type};

use super::{Combine, Part};
use crate::error::{Error, Result};
use crate::schema::{I320, Type, int320_values};

impl Part {
    /// Values that are summed must be in the form that their type has in queries.
    pub fn lift(self, values: &ArrayRef) -> Result<ArrayRef> {
        let limbs = match (self, values.data_type()) {
            (Self::Count, _) => {
                return Ok(Arc::new(match values.logical_nulls() {
                    Some(present) => Int64Array::from_iter_values(present.iter().map(i64::from)),
                    None => Int64Array::from_value(1, values.len()),
                }));
            }
            // The MIN and MAX kernels take neither booleans nor fixed-size bytes.
            (Self::Min | Self::Max, DataType::Boolean) => {
                return Ok(cast(values, &DataType::Int32)?);
            }
            (Self::Min | Self::Max, DataType::FixedSizeBinary(_)) => {
                return Ok(cast(values, &DataType::Binary)?);
            }
            (Self::Min | Self::Max, _) | (Self::Sum(_), DataType::Float64) => {
                return Ok(values.clone());
            }
            (Self::Sum(limb), _) => addends(values, limb)?,
            (Self::Squares(limb), _) => squares(values, limb)?,
        };
        Ok(Arc::new(limbs.with_data_type(Type::Integer.arrow())))
    }

    pub fn data_type(self, input: &DataType) -> Result<DataType> {
        Ok(self.lift(&new_empty_array(input))?.data_type().clone())
    }
}

/// The states of groups in which each value is there `weights` times.
pub fn weigh(part: Part, states: &ArrayRef, weights: &ArrayRef) -> Result<ArrayRef> {
    Ok(match states.as_primitive_opt::<Decimal128Type>() {
        _ if part.combine() != Combine::Sum => states.clone(),
        Some(limbs) => {
            let times = |limb: i128, weight: i64| limb.wrapping_mul(weight.into());
            let weighed: Decimal128Array =
                binary(limbs, weights.as_primitive::<Int64Type>(), times)?;
            Arc::new(weighed.with_data_type(Type::Integer.arrow()))
        }
        None => mul_wrapping(states, &cast(weights, states.data_type())?)?,
    })
}

pub(super) fn limb_count(input: &DataType) -> u8 {
    match input {
        DataType::FixedSizeBinary(_) => 5,
        DataType::Decimal256(..) => 4,
        DataType::Decimal128(19.., _) => 2,
        _ => 1,
    }
}

/// The top limb carries the sign; the others are unsigned.
fn addends(values: &ArrayRef, limb: u8) -> Result<Decimal128Array> {
    let is_top = limb + 1 == limb_count(values.data_type());
    let signed = move |bits: u64| if is_top { i128::from(bits as i64) } else { i128::from(bits) };
    Ok(match values.data_type() {
        DataType::Int32 => values.as_primitive::<Int32Type>().unary(i128::from),
        DataType::Int64 => values.as_primitive::<Int64Type>().unary(i128::from),
        DataType::Decimal128(..) => match (values.as_primitive::<Decimal128Type>(), is_top, limb) {
            (values, true, 0) => values.clone(),
            (values, ..) => values.unary(|value| signed((value >> (64 * limb)) as u64)),
        },
        _ => wide_values(values)?
            .map(|value| Some(signed(value?.into_raw().as_limbs()[usize::from(limb)])))
            .collect(),
    })
}

fn squares(values: &ArrayRef, limb: u8) -> Result<Decimal128Array> {
    if limb_count(values.data_type()) == 1 {
        return Ok(addends(values, 0)?
            .unary(|value| i128::from((value.wrapping_mul(value) >> (64 * limb)) as u64)));
    }
    let square =
        |value: I320| value.unsigned_abs().widening_mul::<320, 5, 640, 10>(value.unsigned_abs());
    Ok(wide_values(values)?
        .map(|value| Some(square(value?).as_limbs()[usize::from(limb)].into()))
        .collect())
}

fn wide_values(values: &ArrayRef) -> Result<Box<dyn Iterator<Item = Option<I320>> + '_>> {
    let extended = |bytes: &[u8], is_negative: bool| {
        let mut all = [if is_negative { 0xff } else { 0 }; 40];
        all[..bytes.len()].copy_from_slice(bytes);
        I320::from_raw(Uint::from_le_bytes(all))
    };
    Ok(match values.data_type() {
        DataType::FixedSizeBinary(40) => Box::new(int320_values(values)),
        DataType::Decimal128(..) => Box::new(
            (values.as_primitive::<Decimal128Type>().iter())
                .map(move |value| value.map(|value| extended(&value.to_le_bytes(), value < 0))),
        ),
        DataType::Decimal256(..) => {
            Box::new((values.as_primitive::<Decimal256Type>().iter()).map(move |value| {
                value.map(|value| extended(&value.to_le_bytes(), value.is_negative()))
            }))
        }
        other => {
            return Err(Error::internal(format!("values of the type {other} cannot be summed")));
        }
    })
}
