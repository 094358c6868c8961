//! Receives a file, in memory or in the spool folder.

use std::fmt::Display;
use std::io::Write;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use utoipa::{IntoParams, IntoResponses, ToSchema};

use super::problem::problem;
use crate::error::{Error, Result};
use crate::ingest::{Format, Input, MAX_INPUT_BYTES, ReadOptions};
use crate::runtime::blocking;
use crate::warehouse::Warehouse;

/// A larger file goes to disk, this much at a time.
const BUFFER_BYTES: u64 = 4 << 20;

/// CSV, TSV, JSON, NDJSON, Parquet or xlsx, perhaps gzipped.
#[derive(ToSchema)]
#[schema(as = File, value_type = String, format = Binary)]
#[expect(dead_code, reason = "it describes what `Upload` receives")]
pub struct FileBody(Vec<u8>);

#[derive(IntoResponses)]
#[response(status = 415, description = "The Content-Type is that of no format of facts")]
pub struct UnknownFormat;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// The most bad rows to list.
    #[serde(default = "Listing::usual")]
    #[param(default = 1000, maximum = 1_000_000)]
    pub limit: usize,
}

/// A file that has been received.
pub struct Upload {
    input: Input,
    /// The input's file, which lasts as long as this does.
    _spooled: Option<NamedTempFile>,
}

impl FromRequest<Warehouse> for Upload {
    type Rejection = Response;

    async fn from_request(request: Request, warehouse: &Warehouse) -> Result<Self, Response> {
        let Some(format) = Format::from_media_type(media_type(request.headers())) else {
            let choices: Vec<_> = Format::MEDIA_TYPES.iter().map(|(name, _)| *name).collect();
            let error =
                Error::invalid(format!("Content-Type must be one of: {}", choices.join(", ")));
            return Err(problem(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
        };
        let received = async {
            if request.body().size_hint().lower() > MAX_INPUT_BYTES {
                return Err(too_large());
            }
            Self::receive(warehouse, format, request.into_body().into_data_stream()).await
        };
        received.await.map_err(IntoResponse::into_response)
    }
}

impl Listing {
    fn usual() -> usize {
        1000
    }
}

/// Reads a query string that has the reading options, and one parameter of the route's own.
pub fn options_beside<T: DeserializeOwned>(
    own: &str,
    query: Option<String>,
) -> Result<(T, ReadOptions)> {
    fn read<T: DeserializeOwned>(pairs: &[&str]) -> Result<T> {
        serde_urlencoded::from_str(&pairs.join("&"))
            .map_err(|error| Error::invalid(error).within("the query string"))
    }
    let pairs = query.as_deref().unwrap_or_default().split('&');
    let (own, options): (Vec<_>, Vec<_>) =
        pairs.partition(|pair| pair.split('=').next() == Some(own));
    Ok((read(&own)?, read(&options)?))
}

impl Upload {
    /// It can be read for as long as the upload lasts.
    pub fn input(&self, options: ReadOptions) -> Input {
        self.input.clone().with_options(options)
    }

    pub async fn receive(
        warehouse: &Warehouse,
        format: Format,
        mut frames: impl Stream<Item = Result<Bytes, impl Display>> + Unpin,
    ) -> Result<Self> {
        let (mut waiting, mut size, mut spooled) = (Vec::new(), 0, None::<NamedTempFile>);
        let write = |file: &mut NamedTempFile, waiting: &mut Vec<Bytes>| {
            blocking(|| waiting.drain(..).try_for_each(|frame| file.write_all(&frame)))
        };
        while let Some(frame) = frames.next().await {
            let frame = frame.map_err(cut_short)?;
            let parts = size / BUFFER_BYTES;
            size += frame.len() as u64;
            waiting.push(frame);
            if size > MAX_INPUT_BYTES {
                return Err(too_large());
            }
            if size / BUFFER_BYTES > parts {
                let file = spooled.take().map_or_else(|| warehouse.spool_file(), Ok)?;
                write(spooled.insert(file), &mut waiting)?;
            }
        }
        let input = match &mut spooled {
            None => Input::bytes(format, waiting.concat()),
            Some(file) => {
                write(file, &mut waiting)?;
                Input::file(format, file.path())
            }
        };
        Ok(Self { input, _spooled: spooled })
    }
}

pub fn media_type(headers: &HeaderMap) -> &str {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value.and_then(|value| value.split(';').next()).unwrap_or_default().trim()
}

pub fn cut_short(error: impl Display) -> Error {
    Error::invalid(format!("the body was cut short: {error}"))
}

fn too_large() -> Error {
    Error::too_large("the body is larger than 64 GiB; load it in parts")
}
