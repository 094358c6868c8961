//! Cuboids, the planner that picks a source for one, and the arithmetic of their states. No I/O.
//!
//! ```text
//! facts ---------derive--> states --group--> states --finish--> answer
//! cached view ---derive--> states ----^
//! ```
//!
//! Every state combines by SUM, MIN or MAX, so rolling up and merging are one operation, and the
//! order in which facts are combined never changes an answer.

mod cuboid;
mod derivation;
mod eviction;
mod factor;
mod finish;
mod grain;
mod grouper;
mod implication;
mod lift;
mod measure;
mod planner;
mod retract;
mod term;
mod touched;
mod widening;

pub use cuboid::{Cuboid, Outline, State};
pub use derivation::{Derivation, Deriver};
pub use eviction::{CacheLimits, Demand, EvictionPolicy, Resident};
pub use factor::{FactorEstimate, Sample};
pub use finish::spread;
pub use grouper::{Grouper, accumulator};
pub use lift::weigh;
pub use measure::{Combine, Function, Grouping, Measure, Output, Part};
pub use planner::{Candidate, Choice, SourcePolicy, cost};
pub use retract::{Doubts, drop_empty_groups, negate};
pub use term::Term;
pub use touched::split_touched;
pub use widening::{Answered, Prospects, worth_building};
