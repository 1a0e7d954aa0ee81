//! A request that the gateway makes for an agent, judged like any other, so that it sees both sides in the clear.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{Request, Response, header};
use orion_journal::Via;
use orion_policy::Endpoint;
use rustls::{
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use url::Url;

use crate::{
    Client, Gateway,
    client::{USER_AGENT, purpose},
    company, http,
};

const MAX_BODY: usize = 8 << 20;
const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("only http:// and https:// URLs can be fetched")]
    UnsupportedUrl,
    #[error("{to} gave no whole answer in {}s", DEADLINE.as_secs())]
    TimedOut { to: Endpoint },
    #[error(transparent)]
    Exchange(Box<dyn std::error::Error + Send + Sync>),
}

#[derive(Debug, thiserror::Error)]
pub enum ChainError {
    #[error(transparent)]
    Invalid(Box<dyn std::error::Error + Send + Sync>),
}

pub struct Fetched {
    /// The peer of the connection, which is a company proxy if one is in use.
    pub address: String,
    /// The verified certificates, the server's own first. Plain HTTP has none.
    pub chain: Vec<CertificateDer<'static>>,
    pub response: Response<Vec<u8>>,
    /// False if the body broke off, or was cut at its limit.
    pub whole: bool,
}

impl Gateway {
    /// Follows no redirect, and asks for no compression.
    pub async fn fetch(&self, client: &Client, url: &Url, mut request: Request<Bytes>) -> Result<Fetched, FetchError> {
        let to = Endpoint::of_url(url).filter(|_| matches!(url.scheme(), "http" | "https"));
        let to = to.ok_or(FetchError::UnsupportedUrl)?;
        let exchange = async {
            *request.uri_mut() = url[url::Position::BeforePath..url::Position::AfterQuery].parse()?;
            let headers = request.headers_mut();
            http::strip_hop_headers(headers);
            for name in [
                header::CONTENT_LENGTH,
                header::TRANSFER_ENCODING,
                header::ACCEPT_ENCODING,
                header::EXPECT,
            ] {
                headers.remove(name);
            }
            headers.entry(header::USER_AGENT).or_insert(USER_AGENT.clone());
            if let Some(login) = company::basic_login(url) {
                headers.insert(
                    header::AUTHORIZATION,
                    secrecy::ExposeSecret::expose_secret(&login).parse()?,
                );
            }
            let link = self.connect(&to, Via::Fetch, purpose(url)).await?;
            let address = link.stream.peer_addr()?.ip().to_string();
            let mut session = client.begin(url, to.clone(), link).await?;
            let (head, mut stream) = session.send(request.map(http::full)).await?.into_parts();
            let (mut body, mut whole) = (Vec::new(), true);
            while let Some(frame) = stream.frame().await {
                whole = frame.is_ok();
                body.extend(frame.ok().and_then(|frame| frame.into_data().ok()).unwrap_or_default());
                whole &= body.len() <= MAX_BODY;
                if !whole {
                    body.truncate(MAX_BODY);
                    break;
                }
            }
            let response = Response::from_parts(head, body);
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(Fetched {
                address,
                chain: session.chain,
                response,
                whole,
            })
        };
        let outcome = tokio::time::timeout(DEADLINE, exchange).await;
        outcome
            .map_err(|_| FetchError::TimedOut { to })?
            .map_err(FetchError::Exchange)
    }
}

/// Checks again that `chain` was good for `host` at a past time, by the given roots.
pub fn verify_chain(
    roots: Vec<CertificateDer<'static>>,
    chain: &[Vec<u8>],
    host: &str,
    at: jiff::Timestamp,
) -> Result<(), ChainError> {
    let check = || {
        let mut store = rustls::RootCertStore::empty();
        store.add_parsable_certificates(roots);
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider).build()?;
        let chain: Vec<CertificateDer<'_>> = chain.iter().map(|der| der[..].into()).collect();
        let (own, others) = chain.split_first().ok_or("there is no certificate")?;
        let at = UnixTime::since_unix_epoch(Duration::from_secs(at.as_second().try_into()?));
        verifier.verify_server_cert(own, others, &ServerName::try_from(host)?, &[], at)?;
        Ok::<_, Box<dyn std::error::Error + Send + Sync>>(())
    };
    check().map_err(ChainError::Invalid)
}
