//! Settings: `config.json`, and the secrets that come from the environment.

use std::fmt;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;
use std::time::Duration;

use alloy::primitives::Address;
use serde::Deserialize;

use crate::cache::Slicing;
use crate::cube::{CacheLimits, EvictionPolicy, SourcePolicy};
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
    delta_cost_factor: Option<serde_json::Value>,
    #[serde(default, rename = "calculationCostFunction")]
    pub(crate) source_policy: SourcePolicy,
    #[serde(default, rename = "cacheEvictionPolicy")]
    pub(crate) eviction_policy: EvictionPolicy,
    adaptive_views: Option<bool>,
    archive: Option<bool>,
    pub(crate) view_registry: Option<bool>,
    #[serde(default)]
    pub(crate) trusted_writers: Vec<Address>,
    cache_slice: Option<NonZeroU64>,
    auto_cache_slice: Option<SliceMode>,
    #[serde(rename = "maxGbSize")]
    row_bytes: Option<NonZeroU64>,
    cache_enabled: Option<bool>,
    max_cache_size: Option<usize>,
    #[serde(rename = "maxCacheSizeInKB")]
    max_cache_kilobytes: Option<u64>,
    pub(crate) records_slice: Option<NonZeroUsize>,
    max_transaction_bytes: Option<usize>,
    #[serde(rename = "queryMemoryMB")]
    query_megabytes: Option<NonZeroUsize>,
    query_timeout_seconds: Option<f64>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SliceMode {
    Auto,
    Manual,
}

/// What one query may take.
#[derive(Clone, Copy, Debug)]
pub struct QueryLimits {
    pub memory: usize,
    pub time: Duration,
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
        let is_factor = |value: &serde_json::Value| {
            value == "auto" || value.as_f64().is_some_and(|factor| (0.0..=1e12).contains(&factor))
        };
        let faults = [
            (
                !config.delta_cost_factor.iter().all(is_factor),
                "deltaCostFactor: it must be \"auto\" or a number from 0 to 1e12",
            ),
            (
                config.auto_cache_slice == Some(SliceMode::Manual) && config.cache_slice.is_none(),
                "autoCacheSlice: manual needs the key `cacheSlice`",
            ),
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
            (
                !config.query_timeout_seconds.iter().all(|seconds| (0.001..=1e9).contains(seconds)),
                "queryTimeoutSeconds: it must be from 0.001 to 1e9",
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

    /// None if it is to be learned.
    pub(crate) fn fixed_cost_factor(&self) -> Option<f64> {
        self.delta_cost_factor.as_ref()?.as_f64()
    }

    pub(crate) fn adapts_views(&self) -> bool {
        self.adaptive_views != Some(false) && self.cache_limits().views > 0
    }

    pub(crate) fn rereads_node(&self) -> bool {
        self.archive == Some(false)
    }

    pub(crate) fn cache_limits(&self) -> CacheLimits {
        CacheLimits {
            views: if self.cache_enabled == Some(false) {
                0
            } else {
                self.max_cache_size.unwrap_or(1000)
            },
            bytes: self.max_cache_kilobytes.unwrap_or(512 << 10).saturating_mul(1024),
        }
    }

    pub(crate) fn query_limits(&self) -> QueryLimits {
        QueryLimits {
            memory: self.query_megabytes.map_or(2048, usize::from).saturating_mul(1 << 20),
            time: Duration::from_secs_f64(self.query_timeout_seconds.unwrap_or(120.0)),
        }
    }

    pub(crate) fn slicing(&self) -> Slicing {
        match (self.auto_cache_slice, self.cache_slice) {
            (Some(SliceMode::Manual), Some(rows)) => Slicing::Rows(rows),
            _ => Slicing::Size { row_bytes: self.row_bytes },
        }
    }

    /// The default is Arbitrum's limit, the lowest among common chains.
    pub(crate) fn max_transaction_bytes(&self) -> usize {
        self.max_transaction_bytes.unwrap_or(95_000)
    }
}
