//! The OpenAPI document, which comes from the handlers, and the page on which to try it.
//!
//! A handler lists the statuses that are its own. Those that follow from its having a path parameter,
//! any input or a body are added here, and every failure is given the body [`Problem`].

use axum::Router;
use utoipa::openapi::path::{Operation, Parameter, ParameterIn};
use utoipa::openapi::{Content, Ref, RefOr, Response};
use utoipa::{IntoResponses, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::encode::AnswerDocument;
use super::problem::{self, Problem};
use crate::warehouse::Warehouse;

#[derive(OpenApi)]
#[openapi(
    components(schemas(AnswerDocument, Problem)),
    tags(
        (name = "Answers", description = "SQL and named views. The examples read the table of `serve --demo`."),
        (name = "Tables", description = "Each is a contract on the chain."),
        (name = "Facts", description = "What is written to a chain cannot be removed from it."),
        (name = "Cache", description = "The views that answers start from."),
        (name = "Server"),
    ),
)]
struct Preamble;

/// Among the responses of a route that needs the chain node, MySQL or Redis.
#[derive(IntoResponses)]
#[response(status = 502, description = "A service failed, or the chain no longer has the table")]
pub struct ServiceFailure;

/// The routes, with their document and its page.
pub fn documented(routes: OpenApiRouter<Warehouse>) -> Router<Warehouse> {
    let api = OpenApiRouter::with_openapi(Preamble::openapi()).merge(routes);
    let (router, mut document) = api.split_for_parts();
    for path in document.paths.paths.values_mut() {
        [&mut path.get, &mut path.post, &mut path.put, &mut path.delete]
            .into_iter()
            .flatten()
            .for_each(add_problems);
    }
    // The validator is a service elsewhere, to which the page would send the document's address.
    let config = Config::default().validator_url("none").use_base_layout().try_it_out_enabled(true);
    router.merge(SwaggerUi::new("/api/docs").url("/api/openapi.json", document).config(config))
}

fn add_problems(operation: &mut Operation) {
    let (parameters, has_body) =
        (operation.parameters.as_deref().unwrap_or_default(), operation.request_body.is_some());
    let is_in_path =
        |each: &_| matches!(each, RefOr::T(Parameter { parameter_in: ParameterIn::Path, .. }));
    let common = [
        (has_body || !parameters.is_empty(), "400", "Bad input"),
        (true, "403", "The request came from another site, or may not make this change"),
        (parameters.iter().any(is_in_path), "404", "The path names something that does not exist"),
        (has_body, "413", "Past a limit"),
        (true, "500", "Local trouble, such as a full disk"),
    ];
    let responses = &mut operation.responses.responses;
    for (_, status, cause) in common.into_iter().filter(|(applies, ..)| *applies) {
        responses.entry(status.into()).or_insert_with(|| Response::new(cause).into());
    }
    for (status, response) in responses {
        if let (true, RefOr::T(response)) = (status.starts_with(['4', '5']), response) {
            let content = Content::new(Some(Ref::from_schema_name(Problem::name())));
            response.content = [(problem::MEDIA_TYPE.into(), content.into())].into();
        }
    }
}
