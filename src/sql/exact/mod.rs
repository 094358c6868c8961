//! Arithmetic that is exact or an error. DataFusion's own wraps integers, truncates quotients to a
//! few places, and knows nothing of 256-bit values.

mod accumulators;
mod aggregate;
mod analyzer;
mod arithmetic;
mod convert;
mod double_spread;
mod guards;
mod lossy_cast;
mod placeholders;
mod rounding;
mod shield;
mod times;
mod unify;

pub use aggregate::{Exact, Reads};
pub use analyzer::{Analyzer, Operators};
pub use convert::{Convert, number_type, texts};
pub use double_spread::{DoubleSpread, Split};
pub use placeholders::{Deferred, Tag};
