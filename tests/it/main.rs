//! Tests through the library and the binary, on real services. One binary keeps linking short.

mod adaptive;
mod answers;
mod chains;
mod cli;
mod contract;
mod durability;
mod http;
mod logic;
mod model;
mod mysql_faults;
mod original;
mod policies;
mod postgres;
mod redis_faults;
mod registry;
mod shell;
mod sql;
mod support;
mod templates;
mod writes;
