//! A data warehouse whose facts live on an EVM chain. A query is answered from the cheapest cached
//! view that covers it, plus the facts that came after that view.
//!
//! ```
//! use smartviews::{Config, Format, Input, Template, Warehouse};
//!
//! # #[tokio::main]
//! # async fn main() -> smartviews::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! let warehouse = Warehouse::open(&Config::default(), folder.path()).await?;
//! let template = br#"{ "name": "sales", "template": { "properties": [
//!     { "key": "port", "type": "text" }, { "key": "value", "type": "decimal(12,2)" } ] } }"#;
//! warehouse.deploy(&Template::from_json(template)?).await?;
//!
//! let facts = Input::bytes(Format::Csv, "port,value\nPiraeus,0.10\nPiraeus,0.20\n");
//! warehouse.append("sales", &facts, None).await?;
//!
//! let answer = warehouse.sql("SELECT port, sum(value) FROM sales GROUP BY port").await?;
//! assert_eq!(answer.text_rows(), [[Some("Piraeus".into()), Some("0.30".into())]]);
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod cache;
mod chain;
mod cli;
mod codec;
mod config;
mod contract;
mod csv_text;
mod cube;
mod error;
mod files;
mod http;
mod ingest;
mod json;
mod ledger;
mod merge;
mod mysql;
mod pgwire;
mod progress;
mod record_log;
mod runtime;
mod schema;
mod sql;
mod warehouse;

#[cfg(test)]
#[expect(dead_code, reason = "the integration tests use the rest")]
#[path = "../tests/it/support/service.rs"]
mod service;

pub use cli::main as run_command_line;
pub use config::Config;
pub use contract::solidity;
pub use cube::Outline;
pub use error::{Error, ErrorKind, Result};
pub use ingest::{
    DateOrder, DecimalMark, Format, Guess, Input, Preview, ReadOptions, Totals, guess,
};
pub use ledger::{CommitInfo, CommitKind, LoadReport, Moment, SkippedCommit, Written};
pub use schema::{Column, Template, Type};
pub use sql::Param;
pub use warehouse::{
    Activity, Answer, AnswerColumn, AsOf, CacheUse, CachedView, Commits, Contract, Effect, Health,
    Origin, Plan, PlanKind, PlannedView, RegisteredView, Request, Signature, TableInfo,
    TemplateReport, Timings, Warehouse, WeighedSource, Why,
};
