//! Bounds the aggregates that collect their values, when they are used over a window.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};

use super::bounded::check;

/// Over a window, each row gets its own copy of all that these have collected.
pub fn bound_window(function: &mut Arc<AggregateUDF>) {
    if COLLECTING.contains(&function.name()) {
        *function = Arc::new(Collecting(function.clone(), Spent::default()).into());
    }
}

/// A plan with one of these over a window counts what it has made, and so can run only once.
pub const COLLECTING: [&str; 2] = ["array_agg", "string_agg"];

#[derive(Debug, PartialEq, Eq, Hash)]
struct Collecting(Arc<AggregateUDF>, Spent);

#[derive(Clone, Debug, Default)]
struct Spent(Arc<AtomicUsize>);

#[derive(Debug)]
struct Collector {
    inner: Box<dyn Accumulator>,
    spent: Spent,
    /// The rows since the last value, which will each get the next.
    rows: usize,
}

impl PartialEq for Spent {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Spent {}

impl std::hash::Hash for Spent {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl AggregateUDFImpl for Collecting {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn state_fields(&self, call: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        self.0.state_fields(call)
    }

    fn accumulator(&self, call: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Collector { inner: self.0.accumulator(call)?, spent: self.1.clone(), rows: 0 }))
    }
}

impl Accumulator for Collector {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.rows += values[0].len();
        self.inner.update_batch(values)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let value = self.inner.evaluate()?;
        let bytes = value.to_array()?.to_data().get_slice_memory_size()?
            * std::mem::take(&mut self.rows).max(1);
        check(
            "a window of array_agg or string_agg",
            (self.spent.0.fetch_add(bytes, Ordering::Relaxed) + bytes) as f64,
        )
        .map(|()| value)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}
