//! From a file to a template, before any table exists.

use axum::Json;
use axum::extract::{DefaultBodyLimit, Multipart, RawQuery, State};
use futures::TryStreamExt;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::upload::{self, FileBody, Listing, Upload, cut_short, options_beside};
use crate::error::{Error, Result, quoted};
use crate::ingest::{self, Format, Guess, ReadOptions};
use crate::runtime::blocking;
use crate::schema::{Document, Template};
use crate::warehouse::{TemplateReport, Warehouse};

const MAX_TEMPLATE_BYTES: usize = 2 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FileName {
    /// The file's name, after which the table is named.
    #[serde(default)]
    #[param(example = "shipments.csv")]
    name: String,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "its parts are read as they arrive")]
struct TemplateAndFile {
    template: Document,
    #[schema(value_type = Option<String>, format = Binary)]
    file: Option<Vec<u8>>,
}

pub fn router() -> OpenApiRouter<Warehouse> {
    let routes =
        OpenApiRouter::new().routes(routes!(guess_template)).routes(routes!(check_template));
    routes.layer(DefaultBodyLimit::disable())
}

/// Guess a template from a file
///
/// Every row is read. Nothing is written.
#[utoipa::path(post, path = "/api/templates/guess", tag = "Tables", params(FileName, ReadOptions),
    request_body(content(
        (String = "text/csv", example = "region,country,revenue\nEurope,Norway,599.95"),
        (FileBody = "application/octet-stream"),
    )),
    responses(
        (status = 200, description = "A template that the file loads into", body = Guess),
        upload::UnknownFormat,
    ),
)]
async fn guess_template(RawQuery(query): RawQuery, upload: Upload) -> Result<Json<Guess>> {
    let (FileName { name }, options) = options_beside("name", query)?;
    Ok(Json(blocking(|| ingest::guess(name.as_ref(), &upload.input(options)))?))
}

/// Check a template, and a file against it
///
/// Gives its Solidity and estimates the gas. Nothing is written.
#[utoipa::path(post, path = "/api/templates/check", tag = "Tables", params(Listing, ReadOptions),
    request_body(content = inline(TemplateAndFile), content_type = "multipart/form-data"),
    responses((status = 200, description = "What deploying and loading would do", body = TemplateReport)),
)]
async fn check_template(
    State(warehouse): State<Warehouse>,
    RawQuery(query): RawQuery,
    mut parts: Multipart,
) -> Result<Json<TemplateReport>> {
    let (Listing { limit }, options) = options_beside("limit", query)?;
    let (mut json, mut file) = (Vec::new(), None);
    while let Some(mut part) = parts.next_field().await.map_err(cut_short)? {
        match part.name().unwrap_or_default() {
            "file" if file.is_none() => {
                file = Some(Upload::receive(&warehouse, Format::Any, part).await?)
            }
            "template" if json.is_empty() => {
                while let Some(bytes) = part.try_next().await.map_err(cut_short)? {
                    json.extend(bytes);
                    if json.len() > MAX_TEMPLATE_BYTES {
                        return Err(Error::too_large("the template is larger than 2 MiB"));
                    }
                }
            }
            other => {
                let rule = "the form has one `template`, and perhaps one `file`";
                return Err(Error::invalid(format!(
                    "{} is one part too many: {rule}",
                    quoted(other)
                )));
            }
        }
    }
    let (template, input) =
        (Template::from_json(&json)?, file.as_ref().map(|file| file.input(options)));
    Ok(Json(warehouse.check_template(&template, input.as_ref(), limit).await?))
}
