//! Metrics for Prometheus. Requests are counted here, and all else is read from the warehouse at
//! each scrape.

use std::time::Instant;

use axum::Extension;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::warehouse::{Readings, Warehouse};

const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// A caller can make up any other, and each would be a new series.
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "DELETE", "HEAD"];

/// The requests that have been answered. Clones share their counts.
#[derive(Clone)]
pub struct Traffic {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    method: &'static str,
    route: String,
    status: u16,
}

/// One label's name and value.
type Label = [(&'static str, String); 1];

impl Default for Traffic {
    fn default() -> Self {
        // From a tenth of a millisecond, which a cached answer takes, to a minute and more.
        let histogram = || Histogram::new(exponential_buckets(0.0001, 4.0, 11));
        Self { requests: Family::default(), seconds: Family::new_with_constructor(histogram) }
    }
}

pub fn router(traffic: Traffic) -> OpenApiRouter<Warehouse> {
    OpenApiRouter::new().routes(routes!(metrics)).route_layer(Extension(traffic))
}

/// A stream's time is that until its headers.
pub async fn measure(State(traffic): State<Traffic>, request: Request, next: Next) -> Response {
    let method = METHODS.into_iter().find(|&each| request.method() == each).unwrap_or("other");
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let labels = Labels { method, route, status: response.status().as_u16() };
    traffic.requests.get_or_create(&labels).inc();
    traffic.seconds.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
    response
}

/// Scrape the metrics
///
/// It answers while a service is down, and leaves out what it would need that service for.
#[utoipa::path(get, path = "/metrics", tag = "Server", responses(
    (status = 200, description = "Prometheus's text format", body = String, content_type = "text/plain"),
))]
async fn metrics(
    State(warehouse): State<Warehouse>,
    Extension(Traffic { requests, seconds }): Extension<Traffic>,
) -> Result<Response> {
    let (mut registry, mut text) = (registry_of(warehouse.readings().await), String::new());
    registry.register("http_requests", "HTTP requests that were answered", requests);
    registry.register("http_request_duration_seconds", "How long they took", seconds);
    prometheus_text::encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], text).into_response())
}

fn registry_of(
    Readings { totals, live_queries, cache, block, tables, services }: Readings,
) -> Registry {
    let mut registry = Registry::with_prefix("smartviews");
    let answers = Family::<Label, Counter>::default();
    for (kind, count) in totals.by_kind {
        let kind = serde_json::json!(kind).as_str().unwrap_or_default().to_owned();
        answers.get_or_create(&[("plan", kind)]).inc_by(count);
    }
    registry.register("answers", "Answers, by the kind of their first plan", answers);
    let seconds = ConstCounter::new(totals.answer_time.as_secs_f64());
    registry.register("answer_seconds", "The time that answers took", seconds);
    for (name, help, count) in [
        ("delta_facts", "Facts and retractions that were read for answers", totals.delta_facts),
        ("facts_written", "Facts that this server added", totals.facts_written),
        ("gas_used", "The gas of its loads, inserts and corrections", totals.gas_used),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    for (name, help, level) in [
        ("queries_in_flight", "Statements and views being worked on", Some(totals.in_flight)),
        ("live_queries", "Live queries with a listener", Some(live_queries as u64)),
        ("cache_views", "Views in the cache", cache.map(|cache| cache.views as u64)),
        ("cache_bytes", "The size of the cached views", cache.map(|cache| cache.bytes)),
        ("latest_block", "The chain's latest block", block),
        ("uptime_seconds", "How long the server has run", Some(totals.uptime.as_secs())),
    ] {
        level.into_iter().for_each(|level| registry.register(name, help, ConstGauge::new(level)));
    }
    registry.register("table_facts", "Live facts in each table", gauges("table", tables));
    let services = services.into_iter().map(|(name, is_up)| (name.into(), is_up.into()));
    registry.register("service_up", "Whether a service answers", gauges("service", services));
    registry
}

fn gauges(
    label: &'static str,
    levels: impl IntoIterator<Item = (String, u64)>,
) -> Family<Label, Gauge> {
    let family = Family::<Label, Gauge>::default();
    for (value, level) in levels {
        family.get_or_create(&[(label, value)]).set(level.cast_signed());
    }
    family
}
