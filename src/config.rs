//! Settings: `config.json`, and the secrets that come from the environment.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;

use crate::error::{Error, Result};

/// How a warehouse is set up. The default runs with no service. `docs/configuration.md` describes
/// each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object of settings")]
pub struct Config {
    #[serde(rename = "blockchainIP")]
    pub(crate) node_url: Option<Secret>,
    #[serde(rename = "redisIP")]
    redis_host: Option<String>,
    redis_port: Option<u16>,
    redis_url: Option<Secret>,
    pub(crate) sql: Option<SqlConfig>,
    merge_engine: Option<MergeEngine>,
    delta_cost_factor: Option<f64>,
    adaptive_views: Option<bool>,
    archive: Option<bool>,
    cache_enabled: Option<bool>,
    max_cache_size: Option<usize>,
    #[serde(rename = "maxCacheSizeInKB")]
    max_cache_kilobytes: Option<u64>,
    pub(crate) records_slice: Option<NonZeroUsize>,
    max_transaction_bytes: Option<usize>,
    #[serde(default)]
    pub(crate) logging: bool,
    #[serde(skip)]
    pub(crate) private_key: Option<Secret>,
    #[serde(skip)]
    pub(crate) cache_key: Option<Secret>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with host, port, user, password and database")]
pub struct SqlConfig {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: String,
    pub password: Option<Secret>,
    pub database: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum MergeEngine {
    Mysql,
    Embedded,
}

/// Text that must not reach a log.
#[derive(Clone, Deserialize)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl Config {
    /// Reads and checks settings. An error names the key at fault.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let config: Self = crate::json::from_bytes(json)?;
        let faults = [
            (config.delta_cost_factor() < 0.0, "deltaCostFactor: it cannot be negative"),
            (config.delta_cost_factor() > 1e12, "deltaCostFactor: it can be at most 1e12"),
            (config.adaptive_views == Some(true), "adaptiveViews: only false is supported"),
            (config.archive == Some(false), "archive: only true is supported"),
            (
                config.merge_engine == Some(MergeEngine::Mysql) && config.sql.is_none(),
                "mergeEngine: mysql needs the key `sql`",
            ),
            (
                config.redis_url.is_some()
                    && (config.redis_host.is_some() || config.redis_port.is_some()),
                "redisUrl: give either it, or redisIP and redisPort",
            ),
            (
                !(16_000..=131_072).contains(&config.max_transaction_bytes()),
                "maxTransactionBytes: it must be from 16000 to 131072",
            ),
        ];
        match faults.into_iter().find(|(is_fault, _)| *is_fault) {
            Some((_, fault)) => Err(Error::invalid(fault)),
            None => Ok(config),
        }
    }

    /// Like [`Config::from_json`], for a file.
    pub fn from_file(path: &Path) -> Result<Self> {
        let json = std::fs::read(path).map_err(Error::invalid);
        json.and_then(|json| Self::from_json(&json)).map_err(|error| error.within(path.display()))
    }

    /// Takes the secrets that are set in the environment, over those in the file.
    #[must_use]
    pub fn with_environment(mut self) -> Self {
        let secret = |name| std::env::var(name).ok().filter(|value| !value.is_empty()).map(Secret);
        self.private_key = secret("SMARTVIEWS_PRIVATE_KEY");
        self.cache_key = secret("SMARTVIEWS_CACHE_KEY");
        self.node_url = secret("SMARTVIEWS_NODE_URL").or(self.node_url);
        self.redis_url = secret("SMARTVIEWS_REDIS_URL").or(self.redis_url);
        if let Some(sql) = &mut self.sql {
            sql.password = secret("SMARTVIEWS_SQL_PASSWORD").or(sql.password.take());
        }
        self
    }

    pub(crate) fn redis_url(&self) -> Option<Secret> {
        let host = self.redis_host.as_deref().or(self.redis_port.map(|_| "127.0.0.1"));
        let port = self.redis_port.unwrap_or(6379);
        let from_parts = host.map(|host| match host.parse::<std::net::Ipv6Addr>() {
            Ok(_) => Secret(format!("redis://[{host}]:{port}")),
            Err(_) => Secret(format!("redis://{host}:{port}")),
        });
        self.redis_url.clone().or(from_parts)
    }

    pub(crate) fn merges_in_mysql(&self) -> bool {
        self.merge_engine != Some(MergeEngine::Embedded)
    }

    pub(crate) fn delta_cost_factor(&self) -> f64 {
        self.delta_cost_factor.unwrap_or(450.0)
    }

    pub(crate) fn max_cached_views(&self) -> usize {
        if self.cache_enabled == Some(false) { 0 } else { self.max_cache_size.unwrap_or(1000) }
    }

    pub(crate) fn max_cached_bytes(&self) -> u64 {
        self.max_cache_kilobytes.unwrap_or(512 << 10).saturating_mul(1024)
    }

    /// The default is Arbitrum's limit, the lowest among common chains.
    pub(crate) fn max_transaction_bytes(&self) -> usize {
        self.max_transaction_bytes.unwrap_or(95_000)
    }
}
