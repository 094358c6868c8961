//! Turns states into the aggregate that was asked for.

use std::sync::Arc;

use alloy::primitives::{Signed, Uint};
use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Decimal256Array, Float64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, i256};

use super::Function;
use super::lift::limb_count;
use crate::error::{Error, Result};
use crate::schema::{I320, Operation, int320_array};

/// Wide enough for any sum.
type Total = Signed<384, 6>;
/// Wide enough for any sum of squares, times any count.
type Moment = Signed<832, 13>;

impl Function {
    /// `states` has an array for each of [`Function::parts`].
    pub fn finish(self, input: &DataType, states: &[ArrayRef]) -> Result<ArrayRef> {
        let result = self
            .result_type(input)
            .ok_or_else(|| Error::internal("an aggregate was not checked"))?;
        if let [only] = states {
            return Ok(cast(only, &result)?);
        }
        let (counts, limbs) = (states[0].as_primitive::<Int64Type>().values(), &states[1..]);
        let with_at_least = |least| {
            let present = NullBuffer::new(BooleanBuffer::collect_bool(counts.len(), |row| {
                counts[row] >= least
            }));
            Some(present).filter(|present| present.null_count() > 0)
        };
        let unit = match input {
            DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => {
                format!("1e{scale}").parse().unwrap_or(1.0)
            }
            _ => 1.0_f64,
        };
        let (doubles, least): (Vec<_>, _) = match (self, limbs[0].as_primitive_opt::<Float64Type>())
        {
            (Self::Basic(Operation::Sum), None) => {
                return exact_sum(limbs, with_at_least(1), result);
            }
            (Self::Basic(Operation::Sum), Some(sums)) => (sums.values().to_vec(), 1),
            (Self::Basic(_), doubles) => {
                let sum = |row| match (doubles, limbs) {
                    (Some(sums), _) => sums.value(row),
                    (None, [only]) => only.as_primitive::<Decimal128Type>().value(row) as f64,
                    (None, _) => to_double::<384, 6>(total(limbs, row)),
                };
                (
                    (0..counts.len())
                        .map(|row| sum(row) / (counts[row].max(1) as f64 * unit))
                        .collect(),
                    1,
                )
            }
            (Self::Spread { is_sample, is_root }, _) => {
                let value = |row| {
                    let (_, deviations) = spread(input, states, row);
                    let variance = deviations
                        / (counts[row] - i64::from(is_sample)).max(1) as f64
                        / (unit * unit);
                    if is_root { variance.sqrt() } else { variance }
                };
                ((0..counts.len()).map(value).collect(), 1 + i64::from(is_sample))
            }
        };
        let doubles = Float64Array::new(doubles.into(), with_at_least(least));
        if !doubles.iter().flatten().all(f64::is_finite) {
            return Err(Error::invalid("the sum is too large for a double"));
        }
        Ok(Arc::new(doubles))
    }
}

/// A group's mean and its sum of squared deviations, from the states of a variance. The difference
/// that cancels is taken in integers, so no digit is lost to it.
pub fn spread(input: &DataType, states: &[ArrayRef], row: usize) -> (f64, f64) {
    let count = states[0].as_primitive::<Int64Type>().value(row).max(1);
    let (sums, squares) = states[1..].split_at(limb_count(input).into());
    let (sum, squares): (Moment, Moment) = (total(sums, row), total(squares, row));
    let deviations =
        Moment::unchecked_from(count).wrapping_mul(squares).wrapping_sub(sum.wrapping_mul(sum));
    (to_double(sum) / count as f64, to_double(deviations) / count as f64)
}

fn exact_sum(
    limbs: &[ArrayRef],
    present: Option<NullBuffer>,
    result: DataType,
) -> Result<ArrayRef> {
    if let ([only], DataType::Decimal128(..)) = (limbs, &result) {
        let sums = only.as_primitive::<Decimal128Type>().values().clone();
        return Ok(Arc::new(Decimal128Array::new(sums, present).with_data_type(result)));
    }
    let is_present = |row| present.as_ref().is_none_or(|present| present.is_valid(row));
    let totals: Vec<Option<Total>> =
        (0..limbs[0].len()).map(|row| is_present(row).then(|| total(limbs, row))).collect();
    let bound = match result {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => {
            Uint::from(10).pow(Uint::from(precision))
        }
        _ => Uint::ONE << (I320::BITS - 1),
    };
    if totals.iter().flatten().any(|total| total.unsigned_abs() >= bound) {
        return Err(Error::invalid("overflow: the sum has too many digits for its type"));
    }
    fn low<const BYTES: usize>(total: Total) -> [u8; BYTES] {
        total.to_le_bytes::<48>().as_chunks().0[0]
    }
    let totals = totals.into_iter();
    Ok(match result {
        DataType::Decimal128(..) => Arc::new(
            totals
                .map(|total| Some(i128::from_le_bytes(low(total?))))
                .collect::<Decimal128Array>()
                .with_data_type(result),
        ),
        DataType::Decimal256(..) => Arc::new(
            totals
                .map(|total| Some(i256::from_le_bytes(low(total?))))
                .collect::<Decimal256Array>()
                .with_data_type(result),
        ),
        _ => int320_array(totals.map(|total| Some(I320::from_le_bytes::<40>(low(total?)))))?,
    })
}

/// Adds a group's limbs up, each in its place.
fn total<const BITS: usize, const LIMBS: usize>(
    limbs: &[ArrayRef],
    row: usize,
) -> Signed<BITS, LIMBS> {
    Signed::from_raw(limbs.iter().rev().fold(Uint::ZERO, |higher, limb| {
        let value =
            if limb.is_valid(row) { limb.as_primitive::<Decimal128Type>().value(row) } else { 0 };
        let magnitude = Uint::from(value.unsigned_abs());
        higher.wrapping_shl(64).wrapping_add(if value < 0 {
            magnitude.wrapping_neg()
        } else {
            magnitude
        })
    }))
}

fn to_double<const BITS: usize, const LIMBS: usize>(total: Signed<BITS, LIMBS>) -> f64 {
    let magnitude = f64::from(total.unsigned_abs());
    if total.is_negative() { -magnitude } else { magnitude }
}
