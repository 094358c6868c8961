//! SQL: one answer, or a stream of them.

use std::convert::Infallible;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::encode::{Answered, respond, to_json};
use super::openapi::ServiceFailure;
use crate::error::{Error, Result};
use crate::ledger::Moment;
use crate::runtime::computing;
use crate::sql::Param;
use crate::warehouse::{Answer, Request, Warehouse};

/// A statement, and how to run it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object with `sql`")]
#[schema(as = Statement)]
struct Body {
    /// One statement.
    sql: String,
    /// The values of `$1`, `$2` and so on, or of each `?`: strings, numbers, booleans or null.
    #[schema(value_type = Option<Vec<Value>>)]
    params: Option<Vec<Box<RawValue>>>,
    /// Waits up to ten seconds for the chain to have this block.
    min_block: Option<u64>,
    /// Reads the tables as they were at this block number or RFC 3339 time.
    as_of: Option<Value>,
    /// Adds `why` to the answer.
    #[serde(default)]
    explain: bool,
    /// Refuses a statement that writes, with 403.
    #[serde(default)]
    read_only: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Live {
    /// One `SELECT`.
    #[param(example = "SELECT region, sum(revenue) FROM demo_sales GROUP BY region")]
    sql: String,
    /// The values of its parameters, as a JSON array.
    params: Option<String>,
    /// Waits up to ten seconds for the chain to have this block.
    min_block: Option<u64>,
    /// Adds `why` to each answer.
    #[serde(default)]
    explain: bool,
}

/// Live queries end when `stopping` is cancelled, or the server would wait for them for ever.
pub fn router(stopping: CancellationToken) -> OpenApiRouter<Warehouse> {
    let live = OpenApiRouter::new().routes(routes!(live)).route_layer(Extension(stopping));
    OpenApiRouter::new().routes(routes!(execute)).merge(live)
}

/// Run a SQL statement
#[utoipa::path(post, path = "/api/sql", tag = "Answers",
    request_body(content = Body, examples(
        ("Aggregate" = (value = json!({
            "sql": "SELECT country, sum(revenue) FROM demo_sales WHERE category = $1 GROUP BY 1 ORDER BY 2 DESC",
            "params": ["Snow"],
        }))),
        ("Why this answer" = (value = json!({
            "sql": "SELECT region, count(*) FROM demo_sales GROUP BY region", "explain": true,
        }))),
    )),
    responses(
        Answered,
        (status = 404, description = "It names a table or view that does not exist"),
        (status = 409, description = "A name or primary key is taken, a hierarchy would be broken, or `minBlock` did not come"),
        ServiceFailure,
    ),
)]
async fn execute(
    State(warehouse): State<Warehouse>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let request = crate::json::from_bytes(&body).and_then(Body::request);
    respond(
        &headers,
        &warehouse.execute(&request.map_err(|error| error.within("bad request"))?).await?,
    )
}

/// Follow a query
///
/// Server-sent events: the answer now, and again whenever it changes. A later failure is an event
/// named `problem`, and the stream goes on. It never ends, so read it with `EventSource` or `curl -N`.
#[utoipa::path(get, path = "/api/live", tag = "Answers", params(Live), responses(
    (status = 200, description = "Each event's data is an answer as JSON", content_type = "text/event-stream"),
    (status = 404, description = "It names a table or view that does not exist"),
    (status = 409, description = "`minBlock` did not come"),
    (status = 413, description = "The query, or the number of live queries, is past a limit"),
    (status = 504, description = "It ran past `queryTimeoutSeconds`"),
    ServiceFailure,
))]
async fn live(
    State(warehouse): State<Warehouse>,
    Extension(stopping): Extension<CancellationToken>,
    Query(Live { sql, params, min_block, explain }): Query<Live>,
) -> Result<Response> {
    let params = params
        .map(|list| crate::json::from_bytes(list.as_bytes()))
        .transpose()
        .map_err(|error| error.within("params"))?;
    let body = Body { sql, params, min_block, as_of: None, explain, read_only: true };
    let answers = warehouse.live(body.request()?).await?;
    let events = answers
        .map(|answer| Ok::<_, Infallible>(event(answer)))
        .take_until(stopping.cancelled_owned());
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn event(answer: Result<Answer>) -> Event {
    match answer.and_then(|answer| computing(answer.row_count() as u64, || to_json(&answer))) {
        Ok(json) => Event::default().data(String::from_utf8_lossy(&json)),
        Err(error) => {
            Event::default().event("problem").data(json!({ "detail": error.message }).to_string())
        }
    }
}

impl Body {
    fn request(self) -> Result<Request> {
        let params =
            self.params.iter().flatten().map(|value| param(value.get())).collect::<Result<_>>()?;
        Ok(Request {
            sql: self.sql,
            params,
            as_of: self.as_of.as_ref().map(moment).transpose()?,
            min_block: self.min_block,
            explain: self.explain,
            read_only: self.read_only,
        })
    }
}

/// A number is kept as it is written.
fn param(json: &str) -> Result<Param> {
    Ok(match json.as_bytes().first() {
        Some(b'n') => Param::Null,
        Some(first @ (b't' | b'f')) => Param::Boolean(*first == b't'),
        Some(b'"') => Param::Text(serde_json::from_str(json).map_err(Error::invalid)?),
        Some(b'[' | b'{') => {
            return Err(Error::invalid("params: each is a string, a number, true, false or null"));
        }
        _ => Param::Number(json.into()),
    })
}

fn moment(value: &Value) -> Result<Moment> {
    let time =
        || Some(Moment::Time(chrono::DateTime::parse_from_rfc3339(value.as_str()?).ok()?.to_utc()));
    let block = value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(Moment::Block);
    block.or_else(time).ok_or_else(|| {
        Error::invalid("asOf: give a block number, or a time like 2024-01-31T18:30:00Z")
    })
}
