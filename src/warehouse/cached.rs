//! Lists and drops cached views.

use std::collections::BTreeMap;

use alloy::primitives::B256;
use chrono::{DateTime, SecondsFormat};
use serde::Serialize;
use utoipa::ToSchema;

use super::Warehouse;
use crate::error::{Error, ErrorKind, Result};

/// A view in the cache.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CachedView {
    /// Stands for the table, the grouping and the head, so a view gets a new one with new facts.
    #[schema(value_type = String)]
    pub id: B256,
    /// The table's name.
    pub table: String,
    /// What it is grouped by.
    pub dimensions: Vec<String>,
    /// The conditions that its facts meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<String>,
    /// The aggregates that it holds.
    pub measures: Vec<String>,
    /// How many facts and retractions it covers.
    pub facts: u64,
    /// How many have come since. It has none if a reorg undid its head.
    pub lag: Option<u64>,
    /// The head that it is true of.
    #[schema(value_type = String)]
    pub head: B256,
    /// How many groups it has.
    pub rows: u64,
    /// The size of those groups.
    pub bytes: u64,
    /// How often this very grouping has been asked for.
    pub frequency: u64,
    /// When it would go if the cache had to shrink now: 1 is first.
    pub eviction_order: usize,
    /// When it was computed, in RFC 3339.
    #[schema(format = DateTime)]
    pub created: String,
}

impl Warehouse {
    /// The cached views, oldest first.
    pub async fn cached_views(&self) -> Result<Vec<CachedView>> {
        let cuboids = &self.0.cuboids;
        // Listed first, so that no view is newer than its table's snapshot.
        let (entries, tables) = (cuboids.entries().await?, self.0.tables.all().await?);
        tables
            .iter()
            .for_each(|(table, snapshot)| _ = cuboids.frequencies.named_views(table, snapshot));
        let order = cuboids.eviction_order(&entries).into_iter().filter_map(|at| {
            let table = tables.iter().find(|(table, _)| table.ledger.address == entries[at].table);
            Some((at, table?))
        });
        let mut by_age = BTreeMap::new();
        for (eviction_order, (at, (table, snapshot))) in (1..).zip(order) {
            let entry = &entries[at];
            let created = DateTime::from_timestamp_micros(entry.created).unwrap_or_default();
            let position = table.ledger.position_of(entry.head, snapshot);
            let view = CachedView {
                id: entry.id,
                table: table.name.clone(),
                dimensions: entry.dimensions.clone(),
                filter: entry.filter.clone(),
                measures: entry.measures.clone(),
                facts: entry.facts,
                lag: position.map(|then| snapshot.position.changes() - then.changes()),
                head: entry.head,
                rows: entry.rows,
                bytes: entry.bytes,
                frequency: cuboids.frequencies.of(table, snapshot, &entry.cuboid),
                eviction_order,
                created: created.to_rfc3339_opts(SecondsFormat::Micros, true),
            };
            by_age.insert(at, view);
        }
        Ok(by_age.into_values().collect())
    }

    /// Drops every cached view, and returns how many there were.
    pub async fn clear_cache(&self) -> Result<usize> {
        self.0.cuboids.clear(None).await
    }

    /// Drops the cached view with this id.
    pub async fn drop_cached_view(&self, id: B256) -> Result<()> {
        let entries = self.0.cuboids.entries().await?;
        let entry = entries.iter().find(|entry| entry.id == id).ok_or_else(|| {
            let cause = "it may have been dropped, or brought up to date under a new one";
            Error::new(ErrorKind::NotFound, format!("no cached view has the id {id}; {cause}"))
        })?;
        self.0.cuboids.remove(entry).await
    }
}
