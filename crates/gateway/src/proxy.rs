//! The HTTP proxy: CONNECT tunnels and plain requests, each judged on its own.

use std::{convert::Infallible, io, pin::Pin, sync::Arc};

use bytes::Bytes;
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    client::conn::http1::SendRequest,
    header::{self, HeaderValue},
    service::service_fn,
    upgrade::OnUpgrade,
};
use hyper_util::rt::TokioIo;
use orion_journal::{Kind, Via};
use orion_policy::Endpoint;
use tokio::{net::TcpStream, sync::Mutex};

use crate::{
    Failure, Gateway, allowed,
    dialer::Purpose,
    http::{self, Body},
    loopback_ports::AccessToken,
    server_name,
};

/// Connections to this port are read as HTTP however they arrive, so that a `Host` header cannot name another site.
const HTTP_PORT: u16 = 80;

/// What a connection turns into once its last response has been sent.
enum Next {
    Tunnel(OnUpgrade, Endpoint, TcpStream),
    HttpTunnel(OnUpgrade, Endpoint),
    Switched(OnUpgrade, OnUpgrade),
}

/// The last server that this client spoke to, kept for its next request.
struct Upstream {
    to: Endpoint,
    sender: SendRequest<Body>,
    proxied: Option<(Endpoint, Option<HeaderValue>)>,
}

struct Connection {
    gateway: Arc<Gateway>,
    /// Where the client believes it is connected, if not to a proxy.
    origin: Option<Endpoint>,
    secret: Option<AccessToken>,
    upstream: Mutex<Option<Upstream>>,
    next: Mutex<Option<Next>>,
}

/// Serves a connection to one of the DNS stub's listeners.
pub async fn serve_direct(gateway: Arc<Gateway>, client: TcpStream, to: Endpoint) {
    if to.port == HTTP_PORT {
        return serve_stream(gateway, client, Some(to), None).await;
    }
    match gateway.connect(&to, Via::Direct, Purpose::Tunnel).await {
        Ok(link) => server_name::guard_and_relay(&gateway, &to, client, Bytes::new(), link.stream).await,
        // A reset, because an orderly close would look like the server's answer.
        Err(_) => drop(client.set_zero_linger()),
    }
}

pub async fn serve(gateway: Arc<Gateway>, client: TcpStream, secret: Option<AccessToken>) {
    serve_stream(gateway, client, None, secret).await;
}

/// Boxed because a tunnel to port 80 is served by this function again.
fn serve_stream<S>(
    gateway: Arc<Gateway>,
    client: S,
    origin: Option<Endpoint>,
    secret: Option<AccessToken>,
) -> Pin<Box<dyn Future<Output = ()> + Send>>
where
    S: tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin + Send + 'static,
{
    Box::pin(async move {
        let connection = Connection {
            gateway,
            origin,
            secret,
            upstream: Mutex::default(),
            next: Mutex::default(),
        };
        let service = service_fn(|request| async { Ok::<_, Infallible>(connection.answer(request).await) });
        if http::server()
            .half_close(true)
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await
            .is_ok()
        {
            let _ = connection.carry_on().await;
        }
    })
}

impl Connection {
    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let login = request
            .headers()
            .get(header::PROXY_AUTHORIZATION)
            .map_or(&[][..], HeaderValue::as_bytes);
        if self.secret.as_ref().is_some_and(|secret| !secret.is_in(login)) {
            let problem = "this proxy belongs to one run. Use the whole of $HTTPS_PROXY, with its password";
            let mut refusal = http::text(StatusCode::PROXY_AUTHENTICATION_REQUIRED, problem);
            refusal.headers_mut().insert(
                header::PROXY_AUTHENTICATE,
                HeaderValue::from_static("Basic realm=\"orion\""),
            );
            return refusal;
        }
        let outcome = match self.target(&request) {
            Ok(to) if request.method() == Method::CONNECT => self.tunnel(request, to).await,
            Ok(to) => self.forward(request, to).await,
            Err(problem) => Ok(http::text(StatusCode::BAD_REQUEST, &problem)),
        };
        outcome.unwrap_or_else(|failure| failure.response())
    }

    fn target(&self, request: &Request<Incoming>) -> Result<Endpoint, String> {
        let parse = |text: &str, port| {
            Endpoint::parse(text.rsplit('@').next().unwrap_or(text), port).map_err(|error| error.to_string())
        };
        let (uri, connect) = (request.uri(), request.method() == Method::CONNECT);
        match (uri.scheme_str(), uri.authority(), &self.origin) {
            (None, Some(authority), None) if connect => parse(authority.as_str(), 443),
            (Some("http"), Some(authority), _) if !connect => parse(authority.as_str(), HTTP_PORT),
            (None, None, Some(origin)) if !connect => match request.headers().get(header::HOST) {
                Some(host) => parse(&String::from_utf8_lossy(host.as_bytes()), origin.port),
                None => Ok(origin.clone()),
            },
            _ => Err("this is the sandbox's proxy. Send it a whole http:// URL, or CONNECT for HTTPS".to_owned()),
        }
    }

    async fn tunnel(&self, request: Request<Incoming>, to: Endpoint) -> Result<Response<Body>, Failure> {
        let gateway = &self.gateway;
        let next = if to.port == HTTP_PORT {
            let verdict = gateway.judge(|network| network.judge(&to.host, to.port));
            verdict.map_err(|refusal| gateway.refuse(&to.host, Some(to.port), Via::Connect, &refusal))?;
            Next::HttpTunnel(hyper::upgrade::on(request), to)
        } else {
            let link = gateway.connect(&to, Via::Connect, Purpose::Tunnel).await?;
            Next::Tunnel(hyper::upgrade::on(request), to, link.stream)
        };
        *self.next.lock().await = Some(next);
        Ok(Response::new(http::full("")))
    }

    async fn forward(&self, mut request: Request<Incoming>, to: Endpoint) -> Result<Response<Body>, Failure> {
        let unreachable = |error| Failure::Unreachable(to.clone(), error);
        let mut upstream = self.upstream_for(&to).await?;

        // Other protocols, such as cleartext HTTP/2, could carry requests for hosts that nobody judged.
        let websocket = request
            .headers()
            .get(header::UPGRADE)
            .filter(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"))
            .cloned();
        let client_upgrade = hyper::upgrade::on(&mut request);
        let keep_upgrade = |headers: &mut hyper::HeaderMap, protocol: HeaderValue| {
            headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
            headers.insert(header::UPGRADE, protocol);
        };
        http::strip_hop_headers(request.headers_mut());
        websocket
            .clone()
            .into_iter()
            .for_each(|protocol| keep_upgrade(request.headers_mut(), protocol));
        http::address(&mut request, &to, HTTP_PORT, upstream.proxied.as_ref()).map_err(unreachable)?;

        let sent = upstream.sender.send_request(request.map(http::boxed)).await;
        let mut response = sent.map_err(io::Error::other).map_err(unreachable)?;
        http::strip_hop_headers(response.headers_mut());
        match websocket.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            Some(protocol) => {
                keep_upgrade(response.headers_mut(), protocol);
                *self.next.lock().await = Some(Next::Switched(client_upgrade, hyper::upgrade::on(&mut response)));
            }
            None => *self.upstream.lock().await = Some(upstream),
        }
        Ok(response.map(http::boxed))
    }

    async fn upstream_for(&self, to: &Endpoint) -> Result<Upstream, Failure> {
        let kept = self
            .upstream
            .lock()
            .await
            .take()
            .filter(|upstream| upstream.to == *to && upstream.sender.is_ready());
        if let (Some(upstream), Ok(permit)) = (kept, self.gateway.rules(|network| network.judge(&to.host, to.port))) {
            self.gateway
                .journal
                .record(Kind::Network(allowed(to, Via::Http, permit.code())))?;
            return Ok(upstream);
        }
        let link = self.gateway.connect(to, Via::Http, Purpose::PlainHttp).await?;
        let sender = http::handshake(link.stream)
            .await
            .map_err(|error| Failure::Unreachable(to.clone(), error))?;
        Ok(Upstream {
            to: to.clone(),
            sender,
            proxied: link.proxied,
        })
    }

    async fn carry_on(self) -> Result<(), Box<dyn std::error::Error>> {
        match self.next.into_inner() {
            Some(Next::Tunnel(upgrade, to, server)) => {
                let parts = upgrade
                    .await?
                    .downcast::<TokioIo<TcpStream>>()
                    .map_err(|_| "not a socket")?;
                // A copy, so that an idle tunnel does not hold the parser's whole buffer.
                let early = Bytes::copy_from_slice(&parts.read_buf);
                drop(parts.read_buf);
                server_name::guard_and_relay(&self.gateway, &to, parts.io.into_inner(), early, server).await;
            }
            Some(Next::HttpTunnel(upgrade, to)) => {
                serve_stream(self.gateway, TokioIo::new(upgrade.await?), Some(to), None).await
            }
            Some(Next::Switched(client, server)) => {
                let (mut client, mut server) = (TokioIo::new(client.await?), TokioIo::new(server.await?));
                tokio::io::copy_bidirectional(&mut client, &mut server).await?;
            }
            None => {}
        }
        Ok(())
    }
}
