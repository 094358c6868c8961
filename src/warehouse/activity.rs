//! How busy the warehouse is, and how often its cache serves. None of it needs a service to be up.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::answer::PlanKind;
use super::counters::{Recent, Totals};
use super::{Warehouse, live};
use crate::cache::Entry;
use crate::error::Result;

/// A service that takes longer counts as down, well before a monitor gives up on the server itself.
const PROBE_PATIENCE: Duration = Duration::from_secs(4);

/// What this server has done since it started.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// Answers to named views and to queries that read a table.
    pub answers: u64,
    /// Those whose first plan started from a cached view.
    pub from_views: u64,
    /// Those for which that view was the answer.
    pub exact_hits: u64,
    /// The share of answers that came from views, once there is an answer.
    pub hit_rate: Option<f64>,
    /// Over the last minute.
    pub answers_per_second: f64,
    /// Their mean time over the last minute, if it had any.
    pub mean_ms: Option<f64>,
    /// Statements and views that are being worked on now.
    pub in_flight: u64,
    /// Live queries that have a listener now.
    pub live_queries: usize,
    /// Facts added by loads, `INSERT` and `UPDATE`.
    pub facts_written: u64,
    /// How long the warehouse has been open.
    pub uptime_seconds: u64,
    /// How full the cache is. It holds nothing while it is down.
    pub cache: CacheUse,
}

/// What the cache holds, and what it may.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CacheUse {
    /// How many views it has.
    pub views: usize,
    /// Their size.
    pub bytes: u64,
    /// `maxCacheSize`.
    pub max_views: usize,
    /// `maxCacheSizeInKB`, in bytes.
    pub max_bytes: u64,
}

/// All that a monitor wants. What needs a service that is down is left out.
pub struct Readings {
    pub totals: Totals,
    pub live_queries: usize,
    pub cache: Option<CacheUse>,
    pub block: Option<u64>,
    /// Each table's name, and how many facts it has.
    pub tables: Vec<(String, u64)>,
    /// Each service in use, and whether it is up.
    pub services: Vec<(&'static str, bool)>,
}

impl Warehouse {
    /// What this server has done since it started.
    pub async fn activity(&self) -> Activity {
        let totals = self.0.counters.totals();
        let answers = totals.answers();
        let from_views = answers - totals.answers_of(PlanKind::FromFacts);
        let Recent { answers_per_second, mean_ms } = self.0.counters.recent(&totals);
        let entries = probe(self.0.cuboids.entries()).await.unwrap_or_default();
        Activity {
            answers,
            from_views,
            exact_hits: totals.answers_of(PlanKind::ExactHit),
            hit_rate: (answers > 0).then(|| from_views as f64 / answers as f64),
            answers_per_second,
            mean_ms,
            in_flight: totals.in_flight,
            live_queries: self.live_queries(),
            facts_written: totals.facts_written,
            uptime_seconds: totals.uptime.as_secs(),
            cache: self.cache_use(&entries),
        }
    }

    pub(crate) async fn readings(&self) -> Readings {
        let mysql = self.0.mysql.as_ref().map(|mysql| probe(mysql.ping()));
        let (block, cache, mysql, tables) = tokio::join!(
            probe(self.0.ledgers.chain.latest_block()),
            probe(self.0.cuboids.entries()),
            futures::future::OptionFuture::from(mysql),
            probe(self.0.tables.all()),
        );
        let mut services = vec![("chain", block.is_some()), ("cache", cache.is_some())];
        services.extend(mysql.map(|reply| ("mysql", reply.is_some())));
        let tables = tables.into_iter().flatten();
        Readings {
            totals: self.0.counters.totals(),
            live_queries: self.live_queries(),
            cache: cache.map(|entries| self.cache_use(&entries)),
            block,
            tables: tables
                .map(|(table, snapshot)| (table.name, snapshot.position.live()))
                .collect(),
            services,
        }
    }

    fn cache_use(&self, entries: &[Arc<Entry>]) -> CacheUse {
        let limits = self.0.cuboids.cache.limits;
        CacheUse {
            views: entries.len(),
            bytes: entries.iter().map(|entry| entry.bytes).sum(),
            max_views: limits.views,
            max_bytes: limits.bytes,
        }
    }

    fn live_queries(&self) -> usize {
        live::MAX_LISTENERS - self.0.listeners.available_permits()
    }
}

async fn probe<T>(request: impl Future<Output = Result<T>>) -> Option<T> {
    tokio::time::timeout(PROBE_PATIENCE, request).await.ok()?.ok()
}
