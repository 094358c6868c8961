//! Combines the states of equal groups, with DataFusion's kernels.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use super::{Combine, Cuboid};
use crate::error::{Error, Result};
use crate::schema::batch_of;

/// Arrow's text offsets are 32 bits wide, so no view can be much larger.
const MAX_VIEW_BYTES: usize = (2 << 30) - (256 << 20);

pub struct Grouper {
    /// Absent without dimensions, when all rows are one group.
    keys: Option<Box<dyn GroupValues>>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    groups: usize,
    max_bytes: usize,
    row_groups: Vec<usize>,
}

impl Grouper {
    /// `schema` is that of the cuboid's rows.
    pub fn new(cuboid: &Cuboid, schema: &Schema) -> Result<Self> {
        let (keys, states) = schema.fields().split_at(cuboid.dimensions.len());
        let keys = (!keys.is_empty())
            .then(|| new_group_values(Arc::new(Schema::new(keys)), &GroupOrdering::None))
            .transpose()?;
        let accumulators = std::iter::zip(&cuboid.states, states)
            .map(|(state, field)| accumulator(state.part.combine(), field))
            .collect::<Result<_>>()?;
        Ok(Self {
            keys,
            accumulators,
            groups: 0,
            max_bytes: MAX_VIEW_BYTES,
            row_groups: Vec::new(),
        })
    }

    pub fn within(self, bytes: usize) -> Self {
        Self { max_bytes: bytes.min(MAX_VIEW_BYTES), ..self }
    }

    /// Groups batches that all have the columns of `first`.
    pub fn group(
        cuboid: &Cuboid,
        first: &RecordBatch,
        rest: &[RecordBatch],
    ) -> Result<RecordBatch> {
        let mut grouper = Self::new(cuboid, first.schema_ref())?;
        std::iter::once(first).chain(rest).try_for_each(|rows| grouper.add(rows))?;
        grouper.finish()
    }

    pub fn add(&mut self, rows: &RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        let (keys, states) = rows.columns().split_at(rows.num_columns() - self.accumulators.len());
        let mut bytes = 0;
        if let Some(values) = &mut self.keys {
            values.intern(keys, &mut self.row_groups)?;
            self.groups = values.len();
            bytes += values.size();
        } else {
            self.row_groups.resize(rows.num_rows(), 0);
            self.groups = 1;
        }
        for (accumulator, state) in self.accumulators.iter_mut().zip(states) {
            let state = std::slice::from_ref(state);
            accumulator.update_batch(state, &self.row_groups, None, self.groups)?;
            bytes += accumulator.size();
        }
        match self.max_bytes {
            most if bytes <= most => Ok(()),
            MAX_VIEW_BYTES => {
                Err(Error::too_large("the view needs more than 1.75 GiB; group by less"))
            }
            _ => Err(Error::out_of_memory()),
        }
    }

    pub fn finish(self) -> Result<RecordBatch> {
        let mut arrays = match self.keys {
            Some(mut keys) => keys.emit(EmitTo::All)?,
            None => Vec::new(),
        };
        for mut accumulator in self.accumulators {
            arrays.push(accumulator.evaluate(EmitTo::All)?);
        }
        batch_of(arrays, self.groups)
    }
}

/// DataFusion's SUM wraps on overflow, which limbs and counts cannot reach.
pub fn accumulator(combine: Combine, field: &FieldRef) -> Result<Box<dyn GroupsAccumulator>> {
    let function = match combine {
        Combine::Sum => sum_udaf(),
        Combine::Min => min_udaf(),
        Combine::Max => max_udaf(),
    };
    Ok(function.create_groups_accumulator(AccumulatorArgs {
        return_field: field.clone(),
        schema: &Schema::empty(),
        ignore_nulls: false,
        order_bys: &[],
        is_reversed: false,
        name: "",
        is_distinct: false,
        exprs: &[],
        expr_fields: std::slice::from_ref(field),
    })?)
}
