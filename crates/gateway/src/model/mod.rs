//! The route to a model provider: inference only, metered, and streamed as it arrives.

mod filter;
mod meter;

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::Incoming,
    header::{self, HeaderValue},
};
use jiff::{SignedDuration, Timestamp};
use orion_journal::Usage;
use orion_policy::{provider::Api, route::Upstream, text::one_line};
use serde_json::{Value, json};

use crate::{
    Client, RoutePort,
    http::{self, Body},
    route::{Credential, Guard, Objection, Pending, Route, RouteError, hold},
};

/// A 429 that asks for no longer than this is left to the agent's own retries.
const BRIEF: SignedDuration = SignedDuration::from_secs(60);

fn is_inference(api: Api, path: &str) -> bool {
    match api {
        Api::Anthropic => matches!(path, "/messages" | "/messages/count_tokens"),
        Api::OpenAi => matches!(path, "/responses" | "/responses/compact"),
        Api::Chat => path == "/chat/completions",
        Api::Google => path
            .strip_prefix("/models/")
            .and_then(|rest| rest.split_once(':'))
            .is_some_and(|(model, verb)| {
                matches!(verb, "generateContent" | "streamGenerateContent")
                    && model.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            }),
    }
}

/// What became of a request to the provider.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Whole,
    /// The stream ended before its last event.
    Cut,
    Error {
        status: u16,
        message: String,
    },
    /// A usage limit that lifts at this time.
    Limited(Timestamp),
}

/// The run's view of its model traffic.
pub trait Account: Send + Sync {
    /// Why no more requests may be sent, if so.
    fn exhausted(&self) -> Option<String>;
    /// Called for every piece of an answer, before the agent gets it. Most add no tokens.
    fn spend(&self, usage: Usage);
    fn answered(&self, answer: Answer);
}

struct Model {
    api: Api,
    base_path: String,
    account: Arc<dyn Account>,
}

/// By each provider's convention, Anthropic's base URL lacks `/v1` and the others have their version.
pub fn open(
    slot: RoutePort,
    api: Api,
    upstream: &Upstream,
    credential: Credential,
    account: Arc<dyn Account>,
    client: Arc<Client>,
) -> Result<Arc<Route>, RouteError> {
    let base_path = upstream.0.path().trim_end_matches('/').to_owned() + if api == Api::Anthropic { "/v1" } else { "" };
    Route::new(
        slot,
        upstream,
        credential,
        Box::new(Model {
            api,
            base_path,
            account,
        }),
        client,
    )
}

impl Guard for Model {
    fn admit(&self, request: Request<Incoming>) -> Pending<'_, Result<Request<Body>, Objection>> {
        Box::pin(async move {
            let (mut head, body) = request.into_parts();

            let Some(endpoint) = head
                .uri
                .path()
                .strip_prefix("/v1")
                .filter(|path| head.method == Method::POST && is_inference(self.api, path))
            else {
                let asked = one_line(&format!("{} {}", head.method, head.uri.path()), 100);
                return Err(Objection::forbidden(
                    "model-endpoint",
                    format!(
                        "{asked} is not an inference request, which is all that the model route passes. Do it outside the sandbox"
                    ),
                ));
            };
            if let Some(message) = self.account.exhausted() {
                return Err(Objection {
                    status: StatusCode::PAYMENT_REQUIRED,
                    rule: "max-tokens",
                    message,
                });
            }
            let bad = |rule, message: &str| Objection {
                status: StatusCode::BAD_REQUEST,
                rule,
                message: message.to_owned(),
            };
            let unreadable = || {
                bad(
                    "model-request",
                    "the request is not a JSON object of at most 64 MiB, so it cannot be checked. Send it as plain JSON",
                )
            };
            let bytes = hold(http::boxed(body)).await.ok_or_else(unreadable)?;
            let mut body = serde_json::from_slice::<Value>(&bytes)
                .ok()
                .filter(Value::is_object)
                .ok_or_else(unreadable)?;
            filter::confine(self.api, &mut body).map_err(|message| bad("model-fetch", message))?;

            // Google streams one JSON array unless it is asked for events, which is what the meter reads.
            let query = if endpoint.ends_with(":streamGenerateContent") {
                Some("alt=sse")
            } else {
                head.uri.query()
            };
            let query = query.map(|query| format!("?{query}")).unwrap_or_default();
            head.uri = format!("{}{endpoint}{query}", self.base_path)
                .parse()
                .map_err(|_| unreadable())?;
            for name in [
                header::CONTENT_LENGTH,
                header::TRANSFER_ENCODING,
                header::CONTENT_ENCODING,
            ] {
                head.headers.remove(name);
            }
            // What was checked is what is sent, so a repeated key cannot mean something else to the provider.
            let mut checked = Vec::with_capacity(bytes.len());
            serde_json::to_writer(&mut checked, &body).map_err(|_| unreadable())?;
            Ok(Request::from_parts(head, http::full(checked)))
        })
    }

    fn pass<'a>(&'a self, _: &'a Route, response: Response<Body>) -> Pending<'a, Response<Body>> {
        Box::pin(async move {
            let (mut head, body) = response.into_parts();
            if head.status.is_success() {
                let is_stream = head
                    .headers
                    .get(header::CONTENT_TYPE)
                    .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
                let mut meter = meter::Meter::new(self.api, is_stream, self.account.clone());
                let metered = body.map_frame(move |frame| {
                    frame.data_ref().inspect(|bytes| meter.read(bytes));
                    frame
                });
                return Response::from_parts(head, metered.boxed_unsync());
            }
            let bytes = hold(body).await.unwrap_or_default();
            let error = serde_json::from_slice::<Value>(&bytes).unwrap_or_default()["error"].take();
            let limit = lifts_at(&head.headers, &error, Timestamp::now())
                .filter(|_| head.status == StatusCode::TOO_MANY_REQUESTS);
            if limit.is_some() || head.status == StatusCode::UNAUTHORIZED {
                head.headers.insert("x-should-retry", HeaderValue::from_static("false"));
            }
            let message = one_line(
                &error["message"]
                    .as_str()
                    .map_or_else(|| String::from_utf8_lossy(&bytes), Into::into),
                300,
            );
            self.account.answered(limit.map_or(
                Answer::Error {
                    status: head.status.as_u16(),
                    message,
                },
                Answer::Limited,
            ));
            Response::from_parts(head, http::full(bytes))
        })
    }

    fn complain(&self, status: StatusCode, message: &str) -> Response<Body> {
        if status.is_server_error() {
            self.account.answered(Answer::Error {
                status: status.as_u16(),
                message: message.to_owned(),
            });
        }
        let body = json!({"type": "error", "error": {"type": "invalid_request_error", "message": format!("orion: {message}")}});
        let mut response = Response::new(http::full(body.to_string()));
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

/// When a 429's usage limit lifts, if it says so.
fn lifts_at(headers: &HeaderMap, error: &Value, now: Timestamp) -> Option<Timestamp> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<i64>().ok();
    let after = |seconds| now.checked_add(SignedDuration::from_secs(seconds)).ok();
    let rejected = headers
        .get("anthropic-ratelimit-unified-status")
        .is_none_or(|status| status == "rejected");
    let stated = number("anthropic-ratelimit-unified-reset")
        .filter(|_| rejected)
        .or(error["resets_at"].as_i64());
    let stated = stated
        .and_then(|second| Timestamp::from_second(second).ok())
        .or_else(|| after(error["resets_in_seconds"].as_i64()?));
    stated.or_else(|| after(number("retry-after").filter(|seconds| *seconds > BRIEF.as_secs())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usage_limit_is_told_from_a_brief_rate_limit() {
        let lifts = |headers: &[(&'static str, &'static str)], error: Value| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_static(value)))
                .collect();
            lifts_at(&headers, &error, Timestamp::from_second(1000).unwrap()).map(Timestamp::as_second)
        };
        assert_eq!(
            lifts(
                &[
                    ("anthropic-ratelimit-unified-status", "rejected"),
                    ("anthropic-ratelimit-unified-reset", "5000")
                ],
                json!({})
            ),
            Some(5000)
        );
        assert_eq!(
            lifts(
                &[
                    ("anthropic-ratelimit-unified-status", "allowed"),
                    ("anthropic-ratelimit-unified-reset", "5000")
                ],
                json!({})
            ),
            None
        );
        assert_eq!(lifts(&[], json!({"resets_in_seconds": 30})), Some(1030));
        assert_eq!(lifts(&[("retry-after", "600")], json!({})), Some(1600));
        assert_eq!(lifts(&[("retry-after", "5")], json!({})), None);
    }
}
