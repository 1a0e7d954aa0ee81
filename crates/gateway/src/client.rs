//! Requests that Orion makes itself, to upstreams that the operator named. They go through the same dialer.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    Request, Response,
    body::Incoming,
    client::conn::http1::SendRequest,
    header::{self, HeaderValue},
};
use orion_policy::{Endpoint, environment::CA_VARIABLES, machine::Variables};
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use secrecy::ExposeSecret;
use url::Url;

use crate::{
    Dialer, company,
    dialer::{Link, Purpose},
    http::{self, Body},
};

const MAX_DOCUMENT: usize = 32 << 20;
pub(crate) static USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("orion/", env!("CARGO_PKG_VERSION")));
const MAX_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("{host}: {cause}")]
pub struct ClientError {
    host: String,
    cause: String,
}

pub struct Client {
    dialer: Arc<Dialer>,
    /// Certificate files that the operator's variables name, trusted beside the system's roots.
    extra_roots: BTreeSet<PathBuf>,
    /// Made at first use: reading the roots takes longer than starting a sandbox.
    tls: OnceLock<Result<tokio_rustls::TlsConnector, rustls::Error>>,
}

/// An open connection to one upstream.
pub(crate) struct Session {
    to: Endpoint,
    default_port: u16,
    sender: SendRequest<Body>,
    proxied: Option<(Endpoint, Option<HeaderValue>)>,
    /// The server's verified certificates, its own first. Plain HTTP has none.
    pub chain: Vec<CertificateDer<'static>>,
}

impl Session {
    pub fn is_ready(&self) -> bool {
        self.sender.is_ready()
    }

    pub async fn send(&mut self, mut request: Request<Body>) -> io::Result<Response<Incoming>> {
        http::address(&mut request, &self.to, self.default_port, self.proxied.as_ref())?;
        self.sender.send_request(request).await.map_err(io::Error::other)
    }
}

/// The system's roots, and the certificates in the files that the operator's variables name.
pub fn trusted_roots(variables: &Variables) -> Vec<CertificateDer<'static>> {
    roots_with(&named_roots(variables))
}

fn named_roots(variables: &Variables) -> BTreeSet<PathBuf> {
    CA_VARIABLES
        .iter()
        .filter_map(|name| variables.get(OsStr::new(name)))
        .map(PathBuf::from)
        .collect()
}

fn roots_with(files: &BTreeSet<PathBuf>) -> Vec<CertificateDer<'static>> {
    let named = files.iter().flat_map(CertificateDer::pem_file_iter).flatten().flatten();
    let mut roots: Vec<_> = rustls_native_certs::load_native_certs()
        .certs
        .into_iter()
        .chain(named)
        .collect();
    roots.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
    roots.dedup();
    roots
}

impl Client {
    pub fn new(dialer: Arc<Dialer>, variables: &Variables) -> Self {
        Self {
            dialer,
            extra_roots: named_roots(variables),
            tls: OnceLock::new(),
        }
    }

    fn tls(&self) -> io::Result<&tokio_rustls::TlsConnector> {
        let made = self.tls.get_or_init(|| {
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(roots_with(&self.extra_roots));
            tls_config(roots).map(Into::into)
        });
        made.as_ref().map_err(|error| io::Error::other(error.clone()))
    }

    pub(crate) async fn open(&self, url: &Url) -> io::Result<Session> {
        let to = Endpoint::of_url(url).ok_or_else(|| io::Error::other("the URL has no host"))?;
        let link = self.dialer.plan_trusted(&to).await?.dial(purpose(url)).await?;
        self.begin(url, to, link).await
    }

    /// Speaks HTTP on a link, inside TLS if `url` asks for it.
    pub(crate) async fn begin(&self, url: &Url, to: Endpoint, link: Link) -> io::Result<Session> {
        if purpose(url) == Purpose::PlainHttp {
            let sender = http::handshake(link.stream).await?;
            return Ok(Session {
                to,
                default_port: 80,
                sender,
                proxied: link.proxied,
                chain: Vec::new(),
            });
        }
        let name = ServerName::try_from(to.host.bare()).map_err(io::Error::other)?;
        let stream = tokio::time::timeout(Duration::from_secs(30), self.tls()?.connect(name, link.stream)).await??;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        Ok(Session {
            to,
            default_port: 443,
            sender: http::handshake(stream).await?,
            proxied: None,
            chain,
        })
    }

    /// Sends one request and reads the whole answer. A login in `url` becomes its `Authorization`.
    pub async fn request(
        &self,
        url: &Url,
        mut request: Request<Bytes>,
        deadline: Duration,
    ) -> Result<Response<Bytes>, ClientError> {
        let exchange = async {
            *request.uri_mut() = url[url::Position::BeforePath..url::Position::AfterQuery].parse()?;
            request.headers_mut().insert(header::USER_AGENT, USER_AGENT.clone());
            if let Some(login) = company::basic_login(url) {
                request
                    .headers_mut()
                    .insert(header::AUTHORIZATION, login.expose_secret().parse()?);
            }
            let mut session = self.open(url).await?;
            let (head, body) = session.send(request.map(http::full)).await?.into_parts();
            let body = Limited::new(body, MAX_DOCUMENT).collect().await?.to_bytes();
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(Response::from_parts(head, body))
        };
        let outcome = tokio::time::timeout(deadline, exchange)
            .await
            .unwrap_or_else(|_| Err("no answer in time".into()));
        outcome.map_err(|cause| failure(url, cause))
    }

    /// Fetches a document, following redirects. Returns where it was found and its text.
    pub async fn get(&self, url: &Url, deadline: Duration) -> Result<(Url, String), ClientError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.request(&url, Request::new(Bytes::new()), deadline).await?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|location| url.join(location.to_str().ok()?).ok());
            match (response.status(), location) {
                (status, _) if status.is_success() => {
                    return Ok((url, String::from_utf8_lossy(response.body()).into_owned()));
                }
                (status, Some(next))
                    if status.is_redirection() && (next.scheme() == "https" || url.scheme() == "http") =>
                {
                    url = next
                }
                (status, _) => return Err(failure(&url, format!("it answered {status}"))),
            }
        }
        Err(failure(&url, "too many redirects"))
    }
}

pub(crate) fn tls_config(roots: rustls::RootCertStore) -> Result<Arc<rustls::ClientConfig>, rustls::Error> {
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth()
        .into())
}

pub(crate) fn purpose(url: &Url) -> Purpose {
    if url.scheme() == "http" {
        Purpose::PlainHttp
    } else {
        Purpose::Tunnel
    }
}

fn failure(url: &Url, cause: impl ToString) -> ClientError {
    ClientError {
        host: url.host_str().unwrap_or_default().to_owned(),
        cause: cause.to_string(),
    }
}
