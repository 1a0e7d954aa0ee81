//! A route of `network.routes`, for a private registry or API.

use std::sync::Arc;

use hyper::{Request, Response, body::Incoming, header};
use orion_policy::{route::CredentialRoute, text::one_line};
use secrecy::SecretString;

use crate::{
    Client, RoutePort,
    http::{self, Body},
    route::{Credential, Guard, Objection, Pending, Route, RouteError},
};

struct Rules {
    name: String,
    route: CredentialRoute,
}

/// Returns the route and its base URL inside, which has the upstream's path so that links in answers stay true.
pub fn open(
    slot: RoutePort,
    name: &str,
    route: &CredentialRoute,
    secret: SecretString,
    client: Arc<Client>,
) -> Result<(Arc<Route>, String), RouteError> {
    let credential = Credential {
        header: route.header.name.clone(),
        template: route.header.value.clone(),
        secret,
        others: Vec::new(),
    };
    let opened = Route::new(
        slot,
        &route.upstream,
        credential,
        Box::new(Rules {
            name: name.to_owned(),
            route: route.clone(),
        }),
        client,
    )?;
    let url = opened.origin() + route.upstream.0.path();
    Ok((opened, url))
}

impl Guard for Rules {
    fn admit(&self, request: Request<Incoming>) -> Pending<'_, Result<Request<Body>, Objection>> {
        let (method, path) = (
            request.method(),
            percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy(),
        );
        let objection = (!self.route.permits(method.as_str(), &path)).then(|| {
            let (name, path) = (&self.name, one_line(&path, 120));
            Objection::forbidden("route", format!("{method} {path} is outside the route {name}. To permit it, extend its methods or paths in network.routes"))
        });
        Box::pin(async { objection.map_or_else(|| Ok(request.map(http::boxed)), Err) })
    }

    /// A registry's index names its downloads by whole URL. Those must lead back to the route, which has the token.
    fn pass<'a>(&'a self, route: &'a Route, mut response: Response<Body>) -> Pending<'a, Response<Body>> {
        Box::pin(async move {
            let (theirs, ours) = (
                route.upstream.origin().ascii_serialization() + "/",
                route.origin() + "/",
            );
            let headers = response.headers();
            let header = |name| {
                headers
                    .get(name)
                    .and_then(|value| value.to_str().ok())
                    .unwrap_or_default()
            };
            let is_index = ["json", "html"]
                .iter()
                .any(|kind| header(header::CONTENT_TYPE).contains(kind));
            let location = header(header::LOCATION)
                .strip_prefix(&theirs)
                .map(|rest| format!("{ours}{rest}"));
            if let Some(Ok(location)) = location.map(TryInto::try_into) {
                response.headers_mut().insert(header::LOCATION, location);
            }
            if is_index {
                route.rewrite(response, &[(&theirs, &ours)]).await
            } else {
                response
            }
        })
    }
}
