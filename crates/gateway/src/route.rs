//! Credential routes: plain HTTP on the sandbox's loopback, and TLS with the real credential to one fixed upstream.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::Incoming,
    header::{self, HeaderName, HeaderValue},
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use orion_journal::{Kind, Via};
use orion_policy::{Endpoint, route::Upstream};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpStream;

use crate::{
    Client, Failure, Gateway, RoutePort, allowed,
    client::Session,
    http::{self, Body},
};

/// The most of one body that a route holds in memory in order to read it.
const MAX_HELD: usize = 64 << 20;
const MAX_IDLE_SESSIONS: usize = 8;

pub(crate) type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Why a route cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error("the token has characters that no header can carry. Set it again")]
    UnusableToken,
    #[error("the upstream has no host")]
    NoHost,
}

/// Why a guard turns a request down.
pub(crate) struct Objection {
    pub status: StatusCode,
    pub rule: &'static str,
    pub message: String,
}

impl Objection {
    pub fn forbidden(rule: &'static str, message: String) -> Self {
        Self {
            status: StatusCode::FORBIDDEN,
            rule,
            message,
        }
    }
}

/// What makes one kind of route differ from another.
pub(crate) trait Guard: Send + Sync {
    /// Judges a request and gives it the form, and the path, in which it goes upstream.
    fn admit(&self, request: Request<Incoming>) -> Pending<'_, Result<Request<Body>, Objection>>;

    /// Sees the answer, from which the credential has been removed if it is an error.
    fn pass<'a>(&'a self, _route: &'a Route, response: Response<Body>) -> Pending<'a, Response<Body>> {
        Box::pin(async { response })
    }

    /// The gateway's own answer, in the form that this route's clients show to their users.
    fn complain(&self, status: StatusCode, message: &str) -> Response<Body> {
        http::text(status, message)
    }
}

pub struct Credential {
    pub header: String,
    /// The header's value, with `{token}` standing for the secret.
    pub template: String,
    pub secret: SecretString,
    /// More headers that the upstream needs, which may be secret too.
    pub others: Vec<(String, String)>,
}

pub struct Route {
    pub(crate) slot: RoutePort,
    pub(crate) upstream: url::Url,
    to: Endpoint,
    headers: Vec<(HeaderName, HeaderValue)>,
    secret: SecretString,
    guard: Box<dyn Guard>,
    client: Arc<Client>,
    idle: Mutex<Vec<Session>>,
}

impl Route {
    pub(crate) fn new(
        slot: RoutePort,
        upstream: &Upstream,
        credential: Credential,
        guard: Box<dyn Guard>,
        client: Arc<Client>,
    ) -> Result<Arc<Self>, RouteError> {
        let Credential {
            header,
            template,
            secret,
            others,
        } = credential;
        let parse = |(name, value): (String, String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        let headers = [(header, template.replace("{token}", secret.expose_secret()))]
            .into_iter()
            .chain(others)
            .map(parse);
        let headers = headers.collect::<Option<_>>().ok_or(RouteError::UnusableToken)?;
        let to = Endpoint::of_url(&upstream.0).ok_or(RouteError::NoHost)?;
        Ok(Arc::new(Self {
            slot,
            upstream: upstream.0.clone(),
            to,
            headers,
            secret,
            guard,
            client,
            idle: Mutex::default(),
        }))
    }

    /// Where it is reached inside. A secret, if one is needed, is its only path.
    pub fn origin(&self) -> String {
        let secret = self
            .slot
            .secret
            .as_ref()
            .map(|secret| format!("/{}", secret.as_str()))
            .unwrap_or_default();
        format!("http://{}{secret}", self.slot.address)
    }

    /// Takes the secret off a request's path. None if it is not there.
    fn unlock(&self, mut request: Request<Incoming>) -> Option<Request<Incoming>> {
        if let Some(secret) = &self.slot.secret {
            let (shown, rest) = request
                .uri()
                .path_and_query()?
                .as_str()
                .strip_prefix('/')?
                .split_once('/')?;
            *request.uri_mut() = format!("/{rest}")
                .parse()
                .ok()
                .filter(|_| secret.is(shown.as_bytes()))?;
        }
        Some(request)
    }

    pub(crate) async fn serve(self: Arc<Self>, gateway: Arc<Gateway>, client: TcpStream) {
        let service = service_fn(|request| async {
            let Some(request) = self.unlock(request) else {
                return Ok(http::text(
                    StatusCode::FORBIDDEN,
                    "this route belongs to one run. Use the whole of its URL",
                ));
            };
            let answer = self.answer(&gateway, request).await;
            Ok::<_, Infallible>(
                answer.unwrap_or_else(|(status, failure)| self.guard.complain(status, &failure.to_string())),
            )
        });
        let _ = http::server().serve_connection(TokioIo::new(client), service).await;
    }

    async fn answer(
        &self,
        gateway: &Gateway,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, (StatusCode, Failure)> {
        let refuse = |objection: Objection| {
            (
                objection.status,
                gateway.deny(&self.to, Via::Route, objection.rule, objection.message),
            )
        };
        let unreachable = |error| (StatusCode::BAD_GATEWAY, Failure::Unreachable(self.to.clone(), error));
        let mut request = self.guard.admit(request).await.map_err(refuse)?;
        let headers = request.headers_mut();
        http::strip_hop_headers(headers);
        // Without compression the answer can be read. An override header would get past the check of the method.
        for name in [
            "authorization",
            "x-api-key",
            "cookie",
            "accept-encoding",
            "expect",
            "x-http-method-override",
            "x-http-method",
            "x-method-override",
        ] {
            headers.remove(name);
        }
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        gateway
            .journal
            .record(Kind::Network(allowed(&self.to, Via::Route, "route")))
            .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.into()))?;

        let mut session = match self.idle_session() {
            Some(session) => session,
            None => self.client.open(&self.upstream).await.map_err(unreachable)?,
        };
        let mut response = session.send(request).await.map_err(unreachable)?.map(http::boxed);
        self.keep(session);
        http::strip_hop_headers(response.headers_mut());
        let leaks = |value: &HeaderValue| {
            memchr::memmem::find(value.as_bytes(), self.secret.expose_secret().as_bytes()).is_some()
        };
        let leaking: Vec<HeaderName> = response
            .headers()
            .iter()
            .filter(|(_, value)| leaks(value))
            .map(|(name, _)| name.clone())
            .collect();
        for name in leaking.into_iter().chain([header::SET_COOKIE]) {
            response.headers_mut().remove(name);
        }
        if response.status().is_client_error() || response.status().is_server_error() {
            response = self.rewrite(response, &[]).await;
        }
        Ok(self.guard.pass(self, response).await)
    }

    fn idle_session(&self) -> Option<Session> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.iter().rposition(Session::is_ready).map(|place| idle.remove(place))
    }

    /// A session that is still streaming becomes ready again when its answer ends.
    fn keep(&self, session: Session) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() == MAX_IDLE_SESSIONS {
            idle.remove(0);
        }
        idle.push(session);
    }

    /// Reads a whole answer, takes the credential out of it, and makes the other replacements.
    pub(crate) async fn rewrite(&self, response: Response<Body>, replacements: &[(&str, &str)]) -> Response<Body> {
        let (mut head, body) = response.into_parts();
        let Some(body) = hold(body).await else {
            return self.guard.complain(
                StatusCode::BAD_GATEWAY,
                &format!("the answer of {} broke off or was too large", self.to),
            );
        };
        let secret = [(self.secret.expose_secret(), "[removed by orion]")];
        let body = secret
            .iter()
            .chain(replacements)
            .fold(body, |body, (from, to)| replace(body, from, to));
        head.headers.remove(header::TRANSFER_ENCODING);
        if !body.is_empty() {
            head.headers.remove(header::CONTENT_LENGTH);
        }
        Response::from_parts(head, http::full(body))
    }
}

/// None if the body breaks off or is too large.
pub(crate) async fn hold(body: Body) -> Option<Bytes> {
    Limited::new(body, MAX_HELD)
        .collect()
        .await
        .ok()
        .map(|collected| collected.to_bytes())
}

fn replace(body: Bytes, from: &str, to: &str) -> Bytes {
    let (mut out, mut done) = (Vec::new(), 0);
    for found in memchr::memmem::find_iter(&body, from) {
        out.extend_from_slice(&body[done..found]);
        out.extend_from_slice(to.as_bytes());
        done = found + from.len();
    }
    if done == 0 {
        body
    } else {
        [&out, &body[done..]].concat().into()
    }
}
