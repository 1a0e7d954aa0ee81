//! The loopback ports at which a run finds its hooks, the proxy and the routes.

use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4},
    sync::Arc,
};

use base64::Engine;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use crate::{NetworkNamespace, PROXY_ADDRESS, listen};

const RESERVATION_ATTEMPTS: u32 = 100;

/// What a client must show where other processes share its loopback.
#[derive(Clone)]
pub struct AccessToken(Arc<str>);

impl AccessToken {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Hashes are compared, so that the time taken tells nothing of the secret.
    pub fn is(&self, shown: &[u8]) -> bool {
        Sha256::digest(shown) == Sha256::digest(&*self.0)
    }

    /// Whether a `Proxy-Authorization` header has it as the password.
    pub(crate) fn is_in(&self, header: &[u8]) -> bool {
        let login = header.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
        let login = base64::prelude::BASE64_STANDARD.decode(login).unwrap_or_default();
        self.is(login.rsplit(|byte| *byte == b':').next().unwrap_or_default())
    }
}

/// Where one route listens.
pub struct RoutePort {
    pub(crate) address: SocketAddrV4,
    pub(crate) secret: Option<AccessToken>,
}

/// A row of ports: the hooks', the proxy's, then one for each route. By default they are the same in every run.
pub struct LoopbackPorts {
    first: u16,
    pub secret: Option<AccessToken>,
    held: Vec<std::net::TcpListener>,
}

impl Default for LoopbackPorts {
    fn default() -> Self {
        Self {
            first: PROXY_ADDRESS.port() - 1,
            secret: None,
            held: Vec::new(),
        }
    }
}

fn bind(port: u16) -> io::Result<std::net::TcpListener> {
    std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

impl LoopbackPorts {
    /// Takes the usual ports, in a container of Orion's own.
    pub fn hold(routes: u16) -> io::Result<Self> {
        Ok(Self {
            held: Self::default().ports(routes).map(bind).collect::<io::Result<_>>()?,
            ..Self::default()
        })
    }

    /// Takes free ports on the host's own loopback and keeps them, so that nobody else can answer there.
    pub fn reserve(routes: u16) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        for _ in 0..RESERVATION_ATTEMPTS {
            let first = bind(0)?.local_addr()?.port();
            let Some(last) = first.checked_add(routes + 1) else {
                continue;
            };
            if let Ok(held) = (first..=last).map(bind).collect() {
                return Ok(Self {
                    first,
                    secret: Some(AccessToken(hex::encode(random).into())),
                    held,
                });
            }
        }
        Err(io::Error::other("there is no row of free ports on 127.0.0.1"))
    }

    fn address(&self, place: u16) -> SocketAddrV4 {
        SocketAddrV4::new(Ipv4Addr::LOCALHOST, self.first.saturating_add(place))
    }

    /// All its ports, given the number of routes.
    pub fn ports(&self, routes: u16) -> impl Iterator<Item = u16> + use<> {
        self.first..=self.first.saturating_add(routes + 1)
    }

    pub fn hooks(&self) -> SocketAddrV4 {
        self.address(0)
    }

    pub fn proxy(&self) -> SocketAddrV4 {
        self.address(1)
    }

    pub fn proxy_url(&self) -> String {
        let login = self
            .secret
            .as_ref()
            .map(|secret| format!("orion:{}@", secret.as_str()))
            .unwrap_or_default();
        format!("http://{login}{}", self.proxy())
    }

    /// Routes are numbered from 0.
    pub fn route(&self, number: usize) -> RoutePort {
        RoutePort {
            address: self.address(2 + number as u16),
            secret: self.secret.clone(),
        }
    }

    /// Listens in the run's own network namespace if it has one, and otherwise on a port that is held.
    pub fn listen(&self, inside: Option<&dyn NetworkNamespace>, address: SocketAddrV4) -> io::Result<TcpListener> {
        let listener = match (inside, self.held.get(usize::from(address.port() - self.first))) {
            (Some(inside), _) => return listen::tcp(inside, address.into()),
            (None, Some(held)) => held.try_clone()?,
            (None, None) => return Err(io::ErrorKind::AddrNotAvailable.into()),
        };
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }
}
