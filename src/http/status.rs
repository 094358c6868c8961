//! Whether the server can answer, and how busy it is.

use alloy::primitives::Address;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::problem;
use crate::warehouse::{Activity, Health, Warehouse};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Health)]
struct HealthReport {
    /// `ok`, or `degraded` while the cache is down.
    status: &'static str,
    chain: ChainHealth,
    cache: CacheHealth,
    /// `a` in the cost function, as it is now.
    delta_cost_factor: f64,
    merge: MergeHealth,
}

#[derive(Serialize, ToSchema)]
struct ChainHealth {
    /// `embedded` or `rpc`.
    kind: &'static str,
    /// The latest block.
    block: u64,
    /// The account that signs, if there is one.
    #[schema(value_type = Option<String>)]
    account: Option<Address>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CacheHealth {
    /// `memory` or `redis`.
    kind: &'static str,
    /// How many facts have been read to prepare views that nobody was waiting for.
    background_facts: u64,
    /// Why it is down. Answers then come from the facts.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct MergeHealth {
    /// `embedded` or `mysql`.
    kind: &'static str,
}

pub fn router() -> OpenApiRouter<Warehouse> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(activity))
}

/// Check the services
#[utoipa::path(get, path = "/api/health", tag = "Server", responses(
    (status = 200, description = "Queries can be answered", body = HealthReport),
    (status = 503, description = "The chain node or MySQL is down"),
))]
async fn health(State(warehouse): State<Warehouse>) -> Response {
    match warehouse.health().await {
        Ok(health) => Json(HealthReport::from(health)).into_response(),
        Err(error) => problem(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}

/// Show the load and the cache's hit rate
#[utoipa::path(get, path = "/api/activity", tag = "Server", responses(
    (status = 200, description = "Counts since the server started", body = Activity),
))]
async fn activity(State(warehouse): State<Warehouse>) -> Json<Activity> {
    Json(warehouse.activity().await)
}

impl From<Health> for HealthReport {
    fn from(health: Health) -> Self {
        let Health { block, account, background_facts, delta_cost_factor, .. } = health;
        Self {
            status: if health.cache_error.is_some() { "degraded" } else { "ok" },
            chain: ChainHealth { kind: health.chain, block, account },
            cache: CacheHealth { kind: health.cache, background_facts, error: health.cache_error },
            delta_cost_factor,
            merge: MergeHealth { kind: health.merge },
        }
    }
}
