//! Tests through the library and the binary, on real services. One binary keeps linking short.

mod adaptive;
mod answers;
mod chains;
mod cli;
mod contract;
mod corrections;
mod differential;
mod durability;
mod http;
mod live;
mod logic;
mod model;
mod mysql_faults;
mod original;
mod policies;
mod postgres;
mod redis_faults;
mod registry;
mod rewrites;
mod shell;
mod sql;
mod support;
mod templates;
mod writes;
