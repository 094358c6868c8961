//! Templates, column types, and how values sit in Arrow arrays. No I/O.

mod builder;
pub mod create_table;
mod definition;
mod display;
mod document;
mod query_form;
pub mod syntax;
mod template;
mod types;

pub use builder::{BatchBuilder, Value, batch_of, byte_values};
pub use definition::Definition;
pub use display::TextWriter;
pub use document::{Document, MAX_COLUMNS, ViewEntry};
pub use query_form::{I320, cast, int320_array, int320_values};
pub use template::{
    Column, Declared, Operation, SYSTEM_COLUMNS, Template, View, ViewQuery, fold_case,
};
pub use types::{DATES, TIMESTAMPS, Type, flip_sign};
