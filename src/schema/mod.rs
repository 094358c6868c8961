//! Templates, column types, and how values sit in Arrow arrays. No I/O.

mod builder;
mod create_table;
mod display;
mod document;
mod sql_tokens;
mod template;
mod types;

pub use builder::{BatchBuilder, Value, batch_of, byte_values};
pub use display::TextWriter;
pub use sql_tokens::sql_tokens;
pub use template::{
    Column, Declared, Grouping, Measure, Operation, Template, View, ViewQuery, fold_case,
};
pub use types::{DATES, TIMESTAMPS, Type, flip_sign};
