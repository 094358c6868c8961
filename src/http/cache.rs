//! Cached views: listing them and dropping them.

use alloy::primitives::B256;
use axum::Json;
use axum::extract::{Path, State};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::openapi::ServiceFailure;
use crate::error::Result;
use crate::warehouse::{CachedView, Warehouse};

#[derive(Serialize, ToSchema)]
struct Dropped {
    /// How many views were dropped.
    dropped: usize,
}

pub fn router() -> OpenApiRouter<Warehouse> {
    OpenApiRouter::new().routes(routes!(list_cache, clear_cache)).routes(routes!(drop_cached_view))
}

/// List the cached views
#[utoipa::path(get, path = "/api/cache", tag = "Cache", responses(
    (status = 200, description = "Oldest first", body = [CachedView]),
    ServiceFailure,
))]
async fn list_cache(State(warehouse): State<Warehouse>) -> Result<Json<Vec<CachedView>>> {
    Ok(Json(warehouse.cached_views().await?))
}

/// Drop every cached view
///
/// No answer changes, but the next ones are computed from the facts.
#[utoipa::path(delete, path = "/api/cache", tag = "Cache", responses(
    (status = 200, description = "The cache is empty", body = Dropped),
    ServiceFailure,
))]
async fn clear_cache(State(warehouse): State<Warehouse>) -> Result<Json<Dropped>> {
    Ok(Json(Dropped { dropped: warehouse.clear_cache().await? }))
}

/// Drop one cached view
#[utoipa::path(delete, path = "/api/cache/{id}", tag = "Cache",
    params(("id" = String, Path, description = "Its `id` in the list.", pattern = "^0x[0-9a-f]{64}$")),
    responses((status = 200, description = "It is gone", body = Dropped), ServiceFailure),
)]
async fn drop_cached_view(
    State(warehouse): State<Warehouse>,
    Path(id): Path<B256>,
) -> Result<Json<Dropped>> {
    warehouse.drop_cached_view(id).await?;
    Ok(Json(Dropped { dropped: 1 }))
}
