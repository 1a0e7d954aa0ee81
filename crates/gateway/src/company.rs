//! The operator's own proxy, which the gateway chains through. Its password stays in this process.

use std::{ffi::OsStr, io, sync::Arc};

use base64::Engine;
use hyper::header::HeaderValue;
use ipnet::IpNet;
use orion_policy::{Endpoint, Host, machine::Variables};
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const MAX_REPLY: usize = 16 << 10;

/// The message does not repeat the variable's value, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("{variable} is not the URL of an HTTP proxy. Set it to http://[USER:PASSWORD@]HOST:PORT, or unset it")]
pub struct CompanyProxyError {
    variable: &'static str,
}

/// For callers whose own errors are plain text.
impl From<CompanyProxyError> for String {
    fn from(error: CompanyProxyError) -> Self {
        error.to_string()
    }
}

#[derive(Default)]
pub struct CompanyProxy {
    http: Option<Arc<Hop>>,
    https: Option<Arc<Hop>>,
    bypass: Vec<String>,
}

pub struct Hop {
    pub at: Endpoint,
    login: Option<SecretString>,
}

impl CompanyProxy {
    /// Reads `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`. As in curl, the lower-case spelling wins.
    pub fn from_environment(variables: &Variables) -> Result<Self, CompanyProxyError> {
        let find = |name: &'static str| {
            let value = |name: &str| {
                variables
                    .get(OsStr::new(name))?
                    .to_str()
                    .map(str::trim)
                    .filter(|value| !value.is_empty())
            };
            value(&name.to_lowercase())
                .or_else(|| value(name))
                .map(|value| (name, value))
        };
        let hop = |name| {
            find(name)
                .or_else(|| find("ALL_PROXY"))
                .map(|(name, url)| Hop::parse(name, url).map(Arc::new))
                .transpose()
        };
        let bypass = find("NO_PROXY")
            .map_or("", |(_, list)| list)
            .split([',', ' '])
            .filter(|entry| !entry.is_empty());
        Ok(Self {
            http: hop("HTTP_PROXY")?,
            https: hop("HTTPS_PROXY")?,
            bypass: bypass.map(str::to_lowercase).collect(),
        })
    }

    /// Where the proxy is, for `orion doctor`.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        self.https.as_ref().or(self.http.as_ref()).map(|hop| &hop.at)
    }

    pub(crate) fn hop_for(&self, to: &Endpoint) -> Option<Arc<Hop>> {
        let hop = if to.port == 80 {
            self.http.as_ref().or(self.https.as_ref())
        } else {
            self.https.as_ref()
        };
        hop.filter(|_| !to.host.is_loopback() && !self.bypass.iter().any(|entry| bypasses(entry, to)))
            .cloned()
    }
}

fn bypasses(entry: &str, to: &Endpoint) -> bool {
    if let (Ok(range), Host::Ip(ip)) = (entry.parse::<IpNet>(), &to.host) {
        return range.contains(ip);
    }
    let listed = Endpoint::parse(entry.trim_start_matches(['*', '.']), to.port)
        .ok()
        .filter(|listed| listed.port == to.port);
    entry == "*"
        || listed.is_some_and(|listed| match (&listed.host, &to.host) {
            (Host::Name(domain), Host::Name(name)) => {
                format!(".{}", name.as_str()).ends_with(&format!(".{}", domain.as_str()))
            }
            (listed, host) => listed == host,
        })
}

impl Hop {
    /// The error does not repeat the value, which may hold a password.
    fn parse(variable: &'static str, text: &str) -> Result<Self, CompanyProxyError> {
        let bad = || CompanyProxyError { variable };
        let url = url::Url::parse(&if text.contains("://") {
            text.to_owned()
        } else {
            format!("http://{text}")
        })
        .map_err(|_| bad())?;
        let at = Endpoint::of_url(&url)
            .filter(|_| url.scheme() == "http")
            .ok_or_else(bad)?;
        Ok(Self {
            at,
            login: basic_login(&url),
        })
    }

    pub fn login(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::from_str(self.login.as_ref()?.expose_secret()).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    pub async fn open_tunnel(&self, stream: &mut TcpStream, target: &Endpoint) -> io::Result<()> {
        let login = self
            .login
            .as_ref()
            .map(|login| format!("Proxy-Authorization: {}\r\n", login.expose_secret()))
            .unwrap_or_default();
        stream
            .write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes())
            .await?;
        // Byte by byte, so that the first bytes of a server that speaks first stay in the socket.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_REPLY {
            reply.push(stream.read_u8().await?);
        }
        match reply
            .split(|byte| *byte == b' ')
            .nth(1)
            .and_then(|code| str::from_utf8(code.get(..3)?).ok()?.parse().ok())
        {
            Some(200..300) if reply.len() < MAX_REPLY => Ok(()),
            status => Err(self.turned_down(status.unwrap_or(0))),
        }
    }

    fn turned_down(&self, status: u16) -> io::Error {
        let advice = if status == 407 {
            "Check the user and password in HTTPS_PROXY"
        } else {
            "Ask its operators to allow the host"
        };
        io::Error::other(format!("the company proxy at {} answered {status}. {advice}", self.at))
    }
}

/// The `Authorization` value for the user and password in `url`.
pub fn basic_login(url: &url::Url) -> Option<SecretString> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
    (login != ":").then(|| format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(decoded)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(variables: &[(&str, &str)]) -> Result<CompanyProxy, CompanyProxyError> {
        CompanyProxy::from_environment(
            &variables
                .iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_ranges() {
        let list = "Corp.test, .lab.test,*.x.test,db.test:5432,10.0.0.0/8,192.0.2.1";
        let proxy = proxy(&[("https_proxy", "proxy.test:3128"), ("NO_PROXY", list)]).unwrap();
        let chained = |target| proxy.hop_for(&Endpoint::parse(target, 443).unwrap()).is_some();
        for direct in [
            "corp.test",
            "a.corp.test",
            "lab.test",
            "y.x.test",
            "db.test:5432",
            "10.1.2.3",
            "192.0.2.1",
            "localhost",
        ] {
            assert!(!chained(direct), "{direct}");
        }
        for through in ["notcorp.test", "db.test", "192.0.2.10", "a.test:80"] {
            assert!(chained(through), "{through}");
        }
    }

    #[test]
    fn a_password_is_decoded_and_never_repeated() {
        let hop = proxy(&[("HTTPS_PROXY", "http://me:p%40ss@proxy.test:1")])
            .unwrap()
            .https
            .unwrap();
        assert_eq!(hop.login().unwrap(), "Basic bWU6cEBzcw==");
        let message = proxy(&[("HTTPS_PROXY", "socks5://me:hunter2@proxy.test:1")])
            .err()
            .unwrap()
            .to_string();
        assert!(
            message.contains("HTTPS_PROXY") && !message.contains("hunter2"),
            "{message}"
        );
    }
}
