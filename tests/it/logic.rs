//! Runs the sqllogictest files in `tests/sql` with the cache off, cold and warm, on both merge engines.
//! A row is written as its values joined by `|`.

use serde_json::json;
use smartviews::{Error, Warehouse};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::support::{Fixture, Service};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cache {
    Off,
    /// Emptied before each query.
    Cold,
    /// It keeps what every earlier query left, and each query must give the same again.
    Warm,
}

struct Database(Warehouse, Cache);

#[async_trait::async_trait]
impl AsyncDB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        if self.1 == Cache::Cold {
            self.0.clear_cache().await?;
        }
        let answer = self.0.sql(sql).await?;
        if let Some(effect) = answer.effect {
            return Ok(DBOutput::StatementComplete(effect.rows));
        }
        if self.1 == Cache::Warm {
            assert_eq!(
                crate::support::lines(&self.0.sql(sql).await?),
                crate::support::lines(&answer),
                "{sql}"
            );
        }
        let rows = answer.text_rows().into_iter().map(|row| vec![crate::support::line(row)]);
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any], rows: rows.collect() })
    }

    async fn shutdown(&mut self) {}
}

async fn run_files(services: &[&Service]) {
    let mut faults = Vec::new();
    let files: Vec<_> =
        std::fs::read_dir("tests/sql").unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in &files {
        for cache in [Cache::Off, Cache::Cold, Cache::Warm] {
            let warehouse =
                Fixture::on(services, json!({ "cacheEnabled": cache != Cache::Off })).await;
            let mut runner = Runner::new(|| async { Ok(Database(warehouse.clone(), cache)) });
            for record in sqllogictest::parse_file(file).unwrap() {
                if let Err(fault) = runner.run_async(record).await {
                    faults.push(format!("cache {cache:?}: {fault}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_files_hold_on_the_embedded_engine() {
    run_files(&[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_files_hold_on_mysql_and_redis() {
    run_files(&[&Service::start("mariadb", &[]), &Service::start("redis", &[])]).await;
}
