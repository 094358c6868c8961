//! SQL. DataFusion parses, plans and runs it; this module makes its arithmetic exact, and has cuboids
//! stand in for the facts under its aggregates.
//!
//! ```text
//! text -> statement -> query -> logical plan -> exact types -> optimize -> rewrite -> Planned
//! Planned + a feed for each of its leaves -> operators -> columns
//! ```
//!
//! Nothing here reads a table: the warehouse says what the names stand for, and feeds the leaves.

mod bounded;
mod collecting;
mod context;
mod correction;
mod ddl;
mod exact;
mod execute;
mod from_clause;
mod headings;
mod insert;
mod interrupt;
mod leaf;
mod planner;
mod query;
mod respell;
mod results;
mod rewrite;
mod session;
mod set_operations;
mod spelling;
mod statement;
mod subqueries;

pub use context::{Relation, Scope, TableShape};
pub use correction::Correction;
pub use ddl::Change;
pub use insert::Insert;
pub use leaf::{Feed, Leaf, Source};
pub use planner::{Planned, Rewrites, Signature};
pub use query::{Param, Query};
pub use statement::{Kind, Statement};

use crate::error::Error;

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{what} is not supported"))
}
