//! What the proxy, the routes and the client share of HTTP.

use std::{io, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap, Request, Response, StatusCode,
    client::conn::http1::SendRequest,
    header::{self, HeaderName, HeaderValue},
    server::conn::http1,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use orion_policy::Endpoint;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Failure;

pub type Body = UnsyncBoxBody<Bytes, hyper::Error>;

const MAX_HEAD: usize = 64 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);

pub fn server() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD);
    builder
        .preserve_header_case(true)
        .title_case_headers(true)
        .auto_date_header(false);
    builder
}

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn boxed(body: hyper::body::Incoming) -> Body {
    body.boxed_unsync()
}

/// An answer of the gateway's own.
pub fn text(status: StatusCode, message: &str) -> Response<Body> {
    let mut response = Response::new(full(format!("orion: {message}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("text/plain; charset=utf-8"),
    );
    response
}

impl Failure {
    /// Clients show nothing of a failed CONNECT but its status line, so the message is the reason phrase too.
    pub(crate) fn response(&self) -> Response<Body> {
        let message = self.to_string();
        let mut response = match self {
            Self::Refused { .. } => text(StatusCode::FORBIDDEN, &message),
            Self::Unreachable(..) => text(StatusCode::BAD_GATEWAY, &message),
            Self::Unrecorded(_) => text(StatusCode::SERVICE_UNAVAILABLE, &message),
        };
        if let Self::Refused { rule, .. } = self {
            response
                .headers_mut()
                .insert("x-orion-rule", HeaderValue::from_static(rule));
        }
        if let Ok(reason) = hyper::ext::ReasonPhrase::try_from(format!("orion: {message}")) {
            response.extensions_mut().insert(reason);
        }
        response
    }
}

/// Removes the headers that speak of one connection only (RFC 9110, 7.6.1).
pub fn strip_hop_headers(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let listed: Vec<HeaderName> = listed
        .flat_map(|value| value.split(','))
        .filter_map(|name| name.trim().parse().ok())
        .collect();
    for name in listed {
        headers.remove(name);
    }
    for name in [
        "connection",
        "proxy-connection",
        "keep-alive",
        "proxy-authorization",
        "proxy-authenticate",
        "te",
        "upgrade",
    ] {
        headers.remove(name);
    }
}

/// Addresses `request` to `to`: with a path alone, or with a whole URL and a login for a company proxy.
pub fn address<B>(
    request: &mut Request<B>,
    to: &Endpoint,
    default_port: u16,
    proxied: Option<&(Endpoint, Option<HeaderValue>)>,
) -> io::Result<()> {
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
    let uri = proxied.map_or_else(|| path.to_owned(), |(target, _)| format!("http://{target}{path}"));
    *request.uri_mut() = uri.parse().map_err(io::Error::other)?;
    let host = if to.port == default_port {
        to.host.to_string()
    } else {
        to.to_string()
    };
    request
        .headers_mut()
        .insert(header::HOST, host.try_into().map_err(io::Error::other)?);
    if let Some((_, Some(login))) = proxied {
        request.headers_mut().insert(header::PROXY_AUTHORIZATION, login.clone());
    }
    Ok(())
}

/// Speaks HTTP/1.1 on `stream` until the returned sender and its last response are dropped.
pub async fn handshake(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> io::Result<SendRequest<Body>> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    let (sender, connection) = builder
        .preserve_header_case(true)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
