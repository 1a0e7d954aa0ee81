//! The part of a route that differs from one kind of route to another.

use std::pin::Pin;

use hyper::{Request, Response, StatusCode};

use super::redactor::Redactor;
use crate::{
    http::{self, Body},
    verdict::route_refusal::RouteRefusal,
};

/// A trait with `async fn` cannot be used as a trait object, so a guard's methods return this.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub trait Guard: Send + Sync {
    /// Judges a request, and returns it with the path and body that the upstream is to get.
    fn admit(&self, request: Request<Body>) -> BoxFuture<'_, Result<Request<Body>, RouteRefusal>>;

    /// Returns the answer that the client is to get. If it is an error, the credential has been removed from its body.
    fn process_response<'a>(&'a self, response: Response<Body>, _: &'a Redactor) -> BoxFuture<'a, Response<Body>> {
        Box::pin(async { response })
    }

    /// Makes an answer of the gateway's own, in the form that this route's clients show to their users.
    fn error_response(&self, status: StatusCode, message: &str) -> Response<Body> {
        http::text_response(status, message)
    }
}
