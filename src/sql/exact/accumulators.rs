//! Adds up an exact aggregate's states: for many groups at once, for one, and over distinct values.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
};
use arrow::compute::{not, nullif, prep_null_mask_filter, sum};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use foldhash::HashMap;

use super::aggregate::Recipe;
use crate::cube::{Combine, accumulator};
use crate::schema::Type;

pub struct Groups {
    recipe: Recipe,
    sums: Vec<Box<dyn GroupsAccumulator>>,
}

impl Groups {
    pub fn new(recipe: Recipe) -> Result<Self> {
        let sums = recipe
            .fields("")?
            .iter()
            .map(|field| accumulator(Combine::Sum, field))
            .collect::<Result<_, _>>()?;
        Ok(Self { recipe, sums })
    }

    fn add(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        let mut pairs = self.sums.iter_mut().zip(states);
        pairs.try_for_each(|(sum, states)| {
            sum.update_batch(std::slice::from_ref(states), groups, filter, count)
        })
    }
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.add(&self.recipe.states(values)?, groups, filter, count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.add(states, groups, None, count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let states = self.recipe.states(values)?;
        let Some(filter) = filter else { return Ok(states) };
        let is_left_out =
            not(&filter.nulls().map_or_else(|| filter.clone(), |_| prep_null_mask_filter(filter)))?;
        states.iter().map(|states| Ok(nullif(states, &is_left_out)?)).collect()
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        self.sums.iter_mut().map(|sum| sum.evaluate(emit)).collect()
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let mut states = self.state(emit)?;
        // A group whose rows were all filtered out has a NULL over a count of 0.
        states[0] =
            Arc::new(Int64Array::new(states[0].as_primitive::<Int64Type>().values().clone(), None));
        Ok(self.recipe.function.finish(&self.recipe.input, &states)?)
    }

    fn size(&self) -> usize {
        self.sums.iter().map(|sum| sum.size()).sum()
    }
}

#[derive(Debug)]
pub struct Single {
    recipe: Recipe,
    count: i64,
    limbs: Vec<i128>,
    /// The sum of doubles, less `leaving`.
    double: f64,
    window: Option<Window>,
}

/// The doubles in a sliding window. Subtracting one that leaves would keep the digits that it cost.
#[derive(Debug, Default)]
struct Window {
    arrived: Vec<f64>,
    /// For each older value, the newest first, its sum with those before it here.
    leaving: Vec<f64>,
}

impl Single {
    pub fn new(recipe: Recipe, slides: bool) -> Self {
        let limbs = if recipe.input == DataType::Float64 { 0 } else { recipe.parts.len() - 1 };
        Self {
            recipe,
            count: 0,
            limbs: vec![0; limbs],
            double: 0.0,
            window: slides.then(Window::default),
        }
    }

    /// Returns the doubles among the states, which it leaves to the caller.
    fn add<'a>(&mut self, states: &'a [ArrayRef], sign: i8) -> Option<&'a Float64Array> {
        self.count += i64::from(sign) * sum(states[0].as_primitive::<Int64Type>()).unwrap_or(0);
        for (limb, states) in self.limbs.iter_mut().zip(&states[1..]) {
            *limb += i128::from(sign) * sum(states.as_primitive::<Decimal128Type>()).unwrap_or(0);
        }
        states.get(1)?.as_primitive_opt::<Float64Type>()
    }

    fn arrays(&self) -> Vec<ArrayRef> {
        let mut states: Vec<ArrayRef> = vec![Arc::new(Int64Array::from(vec![self.count]))];
        let limb = |&limb| {
            Arc::new(Decimal128Array::from(vec![limb]).with_data_type(Type::Integer.arrow()))
                as ArrayRef
        };
        states.extend(self.limbs.iter().map(limb));
        if states.len() < self.recipe.parts.len() {
            let older = self.window.as_ref().and_then(|window| window.leaving.last());
            states.push(Arc::new(Float64Array::from(vec![self.double + older.unwrap_or(&0.0)])));
        }
        states
    }
}

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.merge_batch(&self.recipe.states(values)?)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        if let Some(doubles) = self.add(states, 1) {
            self.double += sum(doubles).unwrap_or(0.0);
            self.window
                .iter_mut()
                .for_each(|window| window.arrived.extend(doubles.iter().flatten()));
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let states = self.recipe.states(values)?;
        let (Some(doubles), Some(window)) = (self.add(&states, -1), &mut self.window) else {
            return Ok(());
        };
        for _ in doubles.null_count()..doubles.len() {
            if window.leaving.is_empty() {
                self.double = 0.0;
                let mut total = 0.0;
                window.leaving.extend(window.arrived.drain(..).rev().map(|value| {
                    total += value;
                    total
                }));
            }
            window.leaving.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        self.window.is_some()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.arrays().iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(
            &self.recipe.function.finish(&self.recipe.input, &self.arrays())?,
            0,
        )
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + self
                .window
                .as_ref()
                .map_or(0, |window| 8 * (window.arrived.len() + window.leaving.len()))
    }
}

#[derive(Debug)]
pub struct Distinct {
    recipe: Recipe,
    /// How often each value is there.
    seen: HashMap<ScalarValue, i64>,
}

impl Distinct {
    pub fn new(recipe: Recipe) -> Self {
        Self { recipe, seen: HashMap::default() }
    }

    fn add(&mut self, values: &ArrayRef, times: i64) -> Result<()> {
        for row in (0..values.len()).filter(|&row| values.is_valid(row)) {
            let value = ScalarValue::try_from_array(values, row)?;
            let count = self.seen.remove(&value).unwrap_or(0) + times;
            self.seen.extend((count > 0).then_some((value, count)));
        }
        Ok(())
    }
}

impl Accumulator for Distinct {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0], 1)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0], -1)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.add(&values, 1))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values: Vec<_> = self.seen.keys().cloned().collect();
        Ok(vec![ScalarValue::List(ScalarValue::new_list_nullable(&values, &self.recipe.input))])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut total = Single::new(self.recipe.clone(), false);
        if !self.seen.is_empty() {
            total.update_batch(&[ScalarValue::iter_to_array(self.seen.keys().cloned())?])?;
        }
        total.evaluate()
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.seen.capacity() * size_of::<(ScalarValue, i64)>()
    }
}
