//! Tests through the library and the binary, on real services. One binary keeps linking short.

mod answers;
mod chains;
mod cli;
mod contract;
mod durability;
mod http;
mod model;
mod mysql_faults;
mod redis_faults;
mod sql;
mod support;
mod templates;
mod writes;
