//! The loopback ports at which a run finds its hooks, the proxy and the routes.

use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4},
    ops::RangeInclusive,
};

use tokio::net::TcpListener;

use crate::{
    namespace::{self, NetworkNamespace},
    verdict::access_token::AccessToken,
};

/// The port is above the kernel's range for outgoing connections, and away from those that test servers choose.
pub const PROXY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 61080);

// The position of each port in the range.
const HOOKS_OFFSET: u16 = 0;
const PROXY_OFFSET: u16 = 1;
const FIRST_ROUTE_OFFSET: u16 = 2;

/// Binding this port makes the kernel choose a free one.
const ANY_PORT: u16 = 0;
const RESERVATION_ATTEMPTS: u32 = 100;
const TOKEN_BYTES: usize = 16;

#[derive(Debug, thiserror::Error)]
enum ReserveError {
    #[error("{0}")]
    NoRandomness(getrandom::Error),
    #[error("there is no row of free ports on 127.0.0.1")]
    NoFreePorts,
}

impl From<ReserveError> for io::Error {
    fn from(error: ReserveError) -> Self {
        Self::other(error)
    }
}

/// Where one route listens.
pub struct RoutePort {
    pub(crate) address: SocketAddrV4,
    pub(crate) token: Option<AccessToken>,
}

impl RoutePort {
    /// The URL inside the sandbox, without a final slash. The token, if there is one, is its whole path.
    pub(crate) fn url(&self) -> String {
        match &self.token {
            Some(token) => format!("http://{}/{}", self.address, token.as_str()),
            None => format!("http://{}", self.address),
        }
    }
}

/// Consecutive ports: the hooks', the proxy's, then one for each route. By default they are the same in every run.
pub struct LoopbackPorts {
    first: u16,
    /// What clients must present. It is set only if the ports are on the host's own loopback.
    pub token: Option<AccessToken>,
    /// One listener for each port, or none if the ports are to be bound in the sandbox's network namespace.
    held: Vec<std::net::TcpListener>,
}

impl Default for LoopbackPorts {
    fn default() -> Self {
        Self {
            first: PROXY_ADDRESS.port() - PROXY_OFFSET,
            token: None,
            held: Vec::new(),
        }
    }
}

impl LoopbackPorts {
    /// Binds the default ports, in a container of Orion's own.
    pub fn hold(routes: u16) -> io::Result<Self> {
        let mut ports = Self::default();
        ports.held = bind_all(ports.range(routes))?;
        Ok(ports)
    }

    /// Binds free ports on the host's own loopback and keeps them, so that no other process can answer there.
    pub fn reserve(routes: u16) -> io::Result<Self> {
        let token = random_token()?;
        for _ in 0..RESERVATION_ATTEMPTS {
            let first = bind(ANY_PORT)?.local_addr()?.port();
            let Some(last) = first.checked_add(PROXY_OFFSET + routes) else {
                continue;
            };
            if let Ok(held) = bind_all(first..=last) {
                return Ok(Self {
                    first,
                    token: Some(token),
                    held,
                });
            }
        }
        Err(ReserveError::NoFreePorts.into())
    }

    /// All the ports, given the number of routes.
    pub fn ports(&self, routes: u16) -> impl Iterator<Item = u16> + use<> {
        self.range(routes)
    }

    pub fn hooks(&self) -> SocketAddrV4 {
        self.address(HOOKS_OFFSET)
    }

    pub fn proxy(&self) -> SocketAddrV4 {
        self.address(PROXY_OFFSET)
    }

    pub fn proxy_url(&self) -> String {
        match &self.token {
            Some(token) => format!("http://orion:{}@{}", token.as_str(), self.proxy()),
            None => format!("http://{}", self.proxy()),
        }
    }

    /// Routes are numbered from 0.
    pub fn route(&self, number: usize) -> RoutePort {
        RoutePort {
            address: self.address(FIRST_ROUTE_OFFSET + number as u16),
            token: self.token.clone(),
        }
    }

    /// Listens in the sandbox's network namespace if it has one, and otherwise on a port that is held.
    pub fn listen(&self, sandbox: Option<&dyn NetworkNamespace>, address: SocketAddrV4) -> io::Result<TcpListener> {
        if let Some(sandbox) = sandbox {
            return namespace::listen_tcp(sandbox, address.into());
        }
        let offset = usize::from(address.port() - self.first);
        let held = self.held.get(offset).ok_or(io::ErrorKind::AddrNotAvailable)?;
        let listener = held.try_clone()?;
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }

    fn range(&self, routes: u16) -> RangeInclusive<u16> {
        self.first..=self.first.saturating_add(PROXY_OFFSET + routes)
    }

    fn address(&self, offset: u16) -> SocketAddrV4 {
        SocketAddrV4::new(Ipv4Addr::LOCALHOST, self.first.saturating_add(offset))
    }
}

fn random_token() -> Result<AccessToken, ReserveError> {
    let mut bytes = [0; TOKEN_BYTES];
    getrandom::fill(&mut bytes).map_err(ReserveError::NoRandomness)?;
    Ok(AccessToken::new(&hex::encode(bytes)))
}

fn bind(port: u16) -> io::Result<std::net::TcpListener> {
    std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

fn bind_all(ports: RangeInclusive<u16>) -> io::Result<Vec<std::net::TcpListener>> {
    ports.map(bind).collect()
}
