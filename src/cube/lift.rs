//! Turns each fact into the states of a group of one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int32Type, Int64Type};

use super::cuboid::limb_count;
use super::{Cuboid, State};
use crate::error::Result;
use crate::schema::{Column, Type, batch_of};

/// `facts` has the columns of [`Cuboid::inputs`].
pub fn lift(cuboid: &Cuboid, columns: &[Column], facts: &RecordBatch) -> Result<RecordBatch> {
    let inputs = cuboid.inputs();
    let input = |column: usize| facts.column(inputs.partition_point(|&each| each < column));
    let ones = || Arc::new(Int64Array::from_value(1, facts.num_rows())) as ArrayRef;
    let mut arrays: Vec<_> = cuboid.dimensions.iter().map(|&each| input(each).clone()).collect();
    for &state in &cuboid.states {
        arrays.push(match state {
            State::Facts => ones(),
            State::Count(column) => input(column).nulls().map_or_else(ones, |present| {
                Arc::new(Int64Array::from_iter_values(present.iter().map(i64::from)))
            }),
            State::Sum { column, limb } => addends(input(column), columns[column].ty, limb),
            State::Min(column) | State::Max(column) => comparable(input(column))?,
        });
    }
    batch_of(arrays, facts.num_rows())
}

/// The top limb carries the sign; the others are unsigned.
fn addends(array: &ArrayRef, ty: Type, limb: u8) -> ArrayRef {
    let limbs: Decimal128Array = match ty {
        Type::Double => return array.clone(),
        Type::Int => array.as_primitive::<Int32Type>().unary(i128::from),
        Type::BigInt => array.as_primitive::<Int64Type>().unary(i128::from),
        Type::Decimal { .. } => {
            let values = array.as_primitive::<Decimal128Type>();
            match (limb_count(ty), limb) {
                (1, _) => values.clone(),
                (_, 0) => values.unary(|value| i128::from(value as u64)),
                _ => values.unary(|value| value >> 64),
            }
        }
        _ => {
            let bias = if ty == Type::Int256 && limb == 3 { 1 << 63 } else { 0 };
            Decimal128Array::from_unary(array.as_fixed_size_binary(), |word| {
                i128::from(u64::from_be_bytes(word.as_chunks().0[3 - usize::from(limb)])) - bias
            })
        }
    };
    Arc::new(limbs.with_data_type(Type::Integer.arrow()))
}

/// The MIN and MAX kernels take neither booleans nor fixed-size bytes.
fn comparable(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Boolean => cast(array, &DataType::Int32)?,
        DataType::FixedSizeBinary(_) => cast(array, &DataType::Binary)?,
        _ => array.clone(),
    })
}
