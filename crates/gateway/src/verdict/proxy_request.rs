//! Which requests the proxy understands, and which host each one is for.

use hyper::{
    HeaderMap, Method, Request,
    header::{self, HeaderValue},
};
use orion_policy::{Endpoint, host::BadHost};

/// Connections to this port are read as HTTP however they arrive, so that a `Host` header cannot name another site.
pub const HTTP_PORT: u16 = 80;
pub const HTTPS_PORT: u16 = 443;

/// What a client asks for. The network rules must still judge the endpoint.
#[derive(Debug, PartialEq, Eq)]
pub enum ProxyRequest {
    /// A CONNECT, after which bytes are relayed as they are.
    Tunnel(Endpoint),
    /// A CONNECT to [`HTTP_PORT`], after which each request is judged.
    HttpTunnel(Endpoint),
    /// One plain HTTP request.
    Forward(Endpoint),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("this is the sandbox's proxy. Send it a whole http:// URL, or CONNECT for HTTPS")]
    NotForAProxy,
    #[error(transparent)]
    Host(#[from] BadHost),
}

/// `origin` is the server that the client believes it is connected to. It is `None` if the client knows of the proxy.
pub fn classify<B>(request: &Request<B>, origin: Option<&Endpoint>) -> Result<ProxyRequest, BadRequest> {
    if request.method() != Method::CONNECT {
        return forward_target(request, origin).map(ProxyRequest::Forward);
    }
    let to = tunnel_target(request, origin)?;
    if to.port == HTTP_PORT {
        Ok(ProxyRequest::HttpTunnel(to))
    } else {
        Ok(ProxyRequest::Tunnel(to))
    }
}

fn tunnel_target<B>(request: &Request<B>, origin: Option<&Endpoint>) -> Result<Endpoint, BadRequest> {
    let uri = request.uri();
    match (uri.scheme_str(), uri.authority(), origin) {
        (None, Some(authority), None) => parse_authority(authority.as_str(), HTTPS_PORT),
        _ => Err(BadRequest::NotForAProxy),
    }
}

fn forward_target<B>(request: &Request<B>, origin: Option<&Endpoint>) -> Result<Endpoint, BadRequest> {
    let uri = request.uri();
    match (uri.scheme_str(), uri.authority(), origin) {
        (Some("http"), Some(authority), _) => parse_authority(authority.as_str(), HTTP_PORT),
        (None, None, Some(origin)) => match request.headers().get(header::HOST) {
            Some(host) => parse_authority(&String::from_utf8_lossy(host.as_bytes()), origin.port),
            None => Ok(origin.clone()),
        },
        _ => Err(BadRequest::NotForAProxy),
    }
}

/// Parses `[LOGIN@]HOST[:PORT]`, ignoring the login.
fn parse_authority(authority: &str, default_port: u16) -> Result<Endpoint, BadRequest> {
    let host_and_port = match authority.rsplit_once('@') {
        Some((_login, host_and_port)) => host_and_port,
        None => authority,
    };
    Ok(Endpoint::parse(host_and_port, default_port)?)
}

/// Returns the `Upgrade` header if it may be passed on, which is only for WebSocket.
///
/// Other protocols, such as cleartext HTTP/2, could carry requests for hosts that nobody judged.
pub fn permitted_upgrade(headers: &HeaderMap) -> Option<&HeaderValue> {
    let protocol = headers.get(header::UPGRADE);
    protocol.filter(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

#[cfg(test)]
mod tests {
    use super::{ProxyRequest::*, *};

    fn endpoint(text: &str) -> Endpoint {
        Endpoint::parse(text, 1).unwrap()
    }

    /// Every request has a `Host` header, which counts only if the request line names no host.
    fn request(method: &str, uri: &str) -> Request<()> {
        let request = Request::builder().method(method).uri(uri);
        request.header("host", "header.test").body(()).unwrap()
    }

    #[test]
    fn a_request_to_the_proxy_is_for_the_host_in_its_request_line() {
        let cases = [
            ("CONNECT", "a.test", Tunnel(endpoint("a.test:443"))),
            ("CONNECT", "a.test:22", Tunnel(endpoint("a.test:22"))),
            ("CONNECT", "a.test:80", HttpTunnel(endpoint("a.test:80"))),
            ("GET", "http://a.test/x", Forward(endpoint("a.test:80"))),
            ("POST", "http://a.test:8080/x", Forward(endpoint("a.test:8080"))),
            ("GET", "http://login.test:1@a.test/", Forward(endpoint("a.test:80"))),
        ];

        for (method, uri, expected) in cases {
            assert_eq!(classify(&request(method, uri), None), Ok(expected), "{method} {uri}");
        }
    }

    #[test]
    fn other_forms_of_request_are_not_for_a_proxy() {
        let cases = [
            ("GET", "/x"),
            ("GET", "a.test:80"),
            ("GET", "https://a.test/"),
            ("GET", "ftp://a.test/"),
            ("CONNECT", "/x"),
            ("CONNECT", "http://a.test/"),
        ];

        for (method, uri) in cases {
            let verdict = classify(&request(method, uri), None);

            assert_eq!(verdict, Err(BadRequest::NotForAProxy), "{method} {uri}");
        }
    }

    #[test]
    fn a_malformed_host_is_refused() {
        let verdict = classify(&request("CONNECT", "a..test:443"), None);

        assert!(matches!(verdict, Err(BadRequest::Host(_))), "{verdict:?}");
    }

    #[test]
    fn a_request_to_a_server_is_for_the_host_that_it_names() {
        let origin = endpoint("origin.test:8080");
        let cases = [
            (request("GET", "http://a.test/x"), "a.test:80"),
            (request("GET", "/x"), "header.test:8080"),
            (Request::get("/x").body(()).unwrap(), "origin.test:8080"),
        ];

        for (request, expected) in cases {
            assert_eq!(classify(&request, Some(&origin)), Ok(Forward(endpoint(expected))));
        }
    }

    #[test]
    fn a_connection_to_a_server_cannot_open_a_tunnel() {
        let origin = endpoint("origin.test:80");

        for uri in ["a.test:443", "/x"] {
            let verdict = classify(&request("CONNECT", uri), Some(&origin));

            assert_eq!(verdict, Err(BadRequest::NotForAProxy), "{uri}");
        }
    }

    #[test]
    fn only_an_upgrade_to_websocket_is_passed_on() {
        let cases = [
            ("websocket", true),
            ("WebSocket", true),
            ("h2c", false),
            ("websocket, h2c", false),
        ];

        for (protocol, is_permitted) in cases {
            let protocol = HeaderValue::from_static(protocol);
            let headers = HeaderMap::from_iter([(header::UPGRADE, protocol.clone())]);

            assert_eq!(permitted_upgrade(&headers), is_permitted.then_some(&protocol));
        }
    }
}
