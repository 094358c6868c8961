//! Cuboids, the planner that picks a source for one, and the arithmetic of their states. No I/O.
//!
//! ```text
//! facts --lift--> states --group--> states --finish--> answer
//!                   cached states --^
//! ```
//!
//! Every state combines by SUM, MIN or MAX, so rolling up and merging are one operation, and the
//! order in which facts are combined never changes an answer.

mod cuboid;
mod eviction;
mod factor;
mod finish;
mod grouper;
mod lift;
mod planner;
mod touched;
mod widening;

pub use cuboid::{Combine, Cuboid, State};
pub use eviction::{CacheLimits, Demand, EvictionPolicy, Resident};
pub use factor::{FactorEstimate, Sample};
pub use finish::{check_finite, finish};
pub use grouper::Grouper;
pub use lift::lift;
pub use planner::{Candidate, Choice, SourcePolicy, cost};
pub use touched::split_touched;
pub use widening::{Answered, Prospects, worth_building};
