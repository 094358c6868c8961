//! The connection pool to MySQL or MariaDB, shared by the merge engine and the catalog.

use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions};
use sqlx::{ConnectOptions, Executor, MySqlPool};

use crate::config::SqlConfig;
use crate::error::{Error, Result};

pub const CONNECTIONS: u32 = 8;

/// Strict mode makes a value that does not fit an error. The sizes keep merges in memory.
const SESSION: &str = "SET SESSION sql_mode = 'STRICT_ALL_TABLES', \
    max_heap_table_size = 268435456, tmp_table_size = 268435456";

#[derive(Clone)]
pub struct MySql {
    pub pool: MySqlPool,
    address: String,
}

impl MySql {
    pub async fn connect(config: &SqlConfig) -> Result<Self> {
        let (host, port) =
            (config.host.as_deref().unwrap_or("127.0.0.1"), config.port.unwrap_or(3306));
        let mut options = MySqlConnectOptions::new()
            .host(host)
            .port(port)
            .username(&config.user)
            .database(&config.database)
            .disable_statement_logging();
        if let Some(password) = config.password.as_ref().filter(|password| !password.0.is_empty()) {
            options = options.password(&password.0);
        }
        let pool = MySqlPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(Duration::from_secs(3))
            .after_connect(|connection, _| {
                Box::pin(async { connection.execute(SESSION).await.map(drop) })
            })
            .connect_lazy_with(options);
        let mysql = Self { pool, address: format!("{host}:{port}") };
        mysql.ping().await?;
        Ok(mysql)
    }

    /// The pool pings a connection before it hands it out.
    pub async fn ping(&self) -> Result<()> {
        self.pool.acquire().await.map(drop).map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: sqlx::Error) -> Error {
        let cause = match error {
            sqlx::Error::PoolTimedOut => "it is not accepting connections".into(),
            other => other.to_string(),
        };
        Error::service(format!("MySQL at {} failed: {cause}", self.address))
    }
}
