//! Turns a cuboid's states into the measures that were asked for.

use std::sync::Arc;

use alloy::primitives::Uint;
use arrow::array::{
    Array, ArrayRef, AsArray, Decimal256Array, FixedSizeBinaryArray, Float64Array, Int64Array,
    RecordBatch, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type, i256};

use super::{Cuboid, State};
use crate::error::{Error, Result};
use crate::schema::{Column, Grouping, Measure, Operation, Type, flip_sign};

/// Two's complement, wide enough for any sum.
type Wide = Uint<320, 5>;

/// Returns the grouping's fields, then its measures. `rows` holds each group once.
pub fn finish(
    cuboid: &Cuboid,
    rows: &RecordBatch,
    grouping: &Grouping,
    columns: &[Column],
) -> Result<Vec<ArrayRef>> {
    let mut arrays = Vec::new();
    for &field in &grouping.fields {
        arrays.push(rows.column(cuboid.dimension_position(field)?).clone());
    }
    for &measure in &grouping.measures {
        let ty = measure.result_type(columns)?;
        let states = State::behind(measure, columns)
            .into_iter()
            .map(|state| Ok(rows.column(cuboid.state_position(state)?)))
            .collect::<Result<Vec<_>>>()?;
        // Without GROUP BY, SQL gives one row even for no facts.
        let of_nothing = grouping.fields.is_empty() && rows.num_rows() == 0;
        arrays.push(match measure {
            Measure::Facts | Measure::Of(Operation::Count, _) if of_nothing => {
                Arc::new(Int64Array::from(vec![0]))
            }
            _ if of_nothing => new_null_array(&ty.arrow(), 1),
            Measure::Of(Operation::Sum, _) => sum(&states, ty)?,
            Measure::Of(Operation::Average, column) => average(&states, columns[column].ty),
            _ => cast(states[0], &ty.arrow())?,
        });
    }
    Ok(arrays)
}

fn sum(limbs: &[&ArrayRef], ty: Type) -> Result<ArrayRef> {
    Ok(match (ty, limbs) {
        (Type::Double, _) => limbs[0].clone(),
        (_, [only]) => {
            Arc::new(only.as_primitive::<Decimal128Type>().clone().with_data_type(ty.arrow()))
        }
        (Type::Int320, _) => {
            let words = totals(limbs).map(|total| Some(flip_sign(total?.to_be_bytes::<40>())));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(words, 40)?)
        }
        _ => {
            let low_half = |total: Wide| total.to_le_bytes::<40>().as_chunks().0[0];
            let values = totals(limbs).map(|total| Some(i256::from_le_bytes(low_half(total?))));
            Arc::new(values.collect::<Decimal256Array>().with_data_type(ty.arrow()))
        }
    })
}

fn average(states: &[&ArrayRef], input: Type) -> ArrayRef {
    let (limbs, counts) = states.split_at(states.len() - 1);
    let sums: Float64Array = match (input, limbs) {
        (Type::Double, _) => limbs[0].as_primitive::<Float64Type>().clone(),
        (_, [only]) => only.as_primitive::<Decimal128Type>().unary(|total| total as f64),
        _ => totals(limbs).map(|total| total.map(to_double)).collect(),
    };
    let unit = match input {
        Type::Decimal { scale, .. } => 10_u128.pow(scale.into()) as f64,
        _ => 1.0,
    };
    let averages = std::iter::zip(sums.values(), counts[0].as_primitive::<Int64Type>().values())
        .map(|(total, &count)| total / (count.max(1) as f64 * unit));
    Arc::new(Float64Array::new(averages.collect(), sums.nulls().cloned()))
}

/// Adds each group's limbs up, each in its place.
fn totals<'a>(limbs: &'a [&ArrayRef]) -> impl Iterator<Item = Option<Wide>> + 'a {
    (0..limbs[0].len()).map(move |row| {
        limbs[0].is_valid(row).then(|| {
            limbs.iter().rev().fold(Wide::ZERO, |higher, limb| {
                let value = limb.as_primitive::<Decimal128Type>().value(row);
                let magnitude = Wide::from(value.unsigned_abs());
                let value = if value < 0 { magnitude.wrapping_neg() } else { magnitude };
                higher.wrapping_shl(64).wrapping_add(value)
            })
        })
    })
}

fn to_double(total: Wide) -> f64 {
    if total.bit(Wide::BITS - 1) { -f64::from(total.wrapping_neg()) } else { f64::from(total) }
}

/// Refuses sums of doubles that have overflowed, which no later fact could bring back.
pub fn check_finite(cuboid: &Cuboid, rows: &RecordBatch, columns: &[Column]) -> Result<()> {
    for (state, array) in cuboid.states.iter().zip(&rows.columns()[cuboid.dimensions.len()..]) {
        if let (State::Sum { column, .. }, Some(sums)) =
            (state, array.as_primitive_opt::<Float64Type>())
            && !sums.iter().flatten().all(f64::is_finite)
        {
            let error = Error::invalid("the sum is too large for a double");
            return Err(error.in_column(&columns[*column].name));
        }
    }
    Ok(())
}
