//! The one dialer: it resolves a name once and connects only to the addresses that were judged.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use hyper::header::HeaderValue;
use orion_policy::{
    Endpoint, Host,
    network::{Mode, Refusal},
};
use tokio::{net::TcpStream, task::JoinSet, time::timeout};

use crate::company::{CompanyProxy, Hop};

const TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has to answer before the next is tried beside it (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);
/// How long an answer or the host's own addresses are remembered. They are judged again at every use.
const FRESH: Duration = Duration::from_secs(2);
const MAX_ADDRESSES: usize = 16;

type Remembered = (Instant, Arc<[IpAddr]>);

pub struct Dialer {
    company: CompanyProxy,
    answers: Mutex<HashMap<Host, Remembered>>,
    own: Mutex<Option<Remembered>>,
}

pub enum DialError {
    Refused(Refusal),
    Failed(io::Error),
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

/// What will be spoken on a connection, which decides how a company proxy is asked for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Tunnel,
    PlainHttp,
}

/// A way to an endpoint that has passed judgement. Only the dialer makes one.
pub struct Route {
    addresses: Vec<SocketAddr>,
    /// A company proxy, and the target that it is given.
    through: Option<(Arc<Hop>, Endpoint)>,
}

pub struct Link {
    pub stream: TcpStream,
    /// Set when `stream` leads to a company proxy that expects whole URLs: the authority to use, and its login.
    pub proxied: Option<(Endpoint, Option<HeaderValue>)>,
}

impl Dialer {
    pub fn new(company: CompanyProxy) -> Arc<Self> {
        Arc::new(Self {
            company,
            answers: Mutex::default(),
            own: Mutex::default(),
        })
    }

    /// Finds the way to an endpoint whose name has been allowed. One bad address refuses the whole name.
    pub(crate) async fn plan(
        &self,
        to: &Endpoint,
        mode: Mode,
        judge: impl Fn(IpAddr, &[IpAddr]) -> Result<(), Refusal>,
    ) -> Result<Route, DialError> {
        let hop = self.company.hop_for(to);
        // Behind a company proxy this machine often cannot resolve outside names at all.
        if let (Some(hop), Mode::Allowlist, Host::Name(_)) = (&hop, mode, &to.host) {
            return self.through(hop.clone(), to.clone()).await.map_err(Into::into);
        }
        let (ips, own) = (self.resolve(&to.host).await?, self.own_addresses()?);
        ips.iter()
            .try_for_each(|ip| judge(*ip, &own))
            .map_err(DialError::Refused)?;
        match (hop, ips.iter().min_by_key(|ip| ip.is_ipv6())) {
            (Some(hop), Some(ip)) => Ok(self
                .through(
                    hop,
                    Endpoint {
                        host: Host::Ip(*ip),
                        port: to.port,
                    },
                )
                .await?),
            _ => Ok(Route {
                addresses: with_port(&ips, to.port),
                through: None,
            }),
        }
    }

    /// Finds the way to an upstream that the operator named, which is trusted as given.
    pub(crate) async fn plan_trusted(&self, to: &Endpoint) -> io::Result<Route> {
        match self.company.hop_for(to) {
            Some(hop) => self.through(hop, to.clone()).await,
            None => Ok(Route {
                addresses: with_port(&self.resolve(&to.host).await?, to.port),
                through: None,
            }),
        }
    }

    async fn through(&self, hop: Arc<Hop>, target: Endpoint) -> io::Result<Route> {
        let addresses = with_port(&self.resolve(&hop.at.host).await?, hop.at.port);
        Ok(Route {
            addresses,
            through: Some((hop, target)),
        })
    }

    async fn resolve(&self, host: &Host) -> io::Result<Arc<[IpAddr]>> {
        let name = match host {
            Host::Ip(ip) => return Ok([*ip].into()),
            Host::Name(name) => name.as_str(),
        };
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, ips)) = answers().get(host).filter(|(at, _)| at.elapsed() < FRESH) {
            return Ok(ips.clone());
        }
        let unresolved = |cause: &dyn std::fmt::Display| io::Error::other(format!("{name} does not resolve ({cause})"));
        let found = timeout(TIMEOUT, tokio::net::lookup_host((name, 0)))
            .await
            .map_err(|error| unresolved(&error))?;
        let ips: Arc<[IpAddr]> = found
            .map_err(|error| unresolved(&error))?
            .map(|address| address.ip())
            .take(MAX_ADDRESSES)
            .collect();
        let mut answers = answers();
        answers.retain(|_, (at, _)| at.elapsed() < FRESH);
        answers.insert(host.clone(), (Instant::now(), ips.clone()));
        Ok(ips)
    }

    fn own_addresses(&self) -> io::Result<Arc<[IpAddr]>> {
        let mut own = self.own.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, ips)) = own.as_ref().filter(|(at, _)| at.elapsed() < FRESH) {
            return Ok(ips.clone());
        }
        let ips: Arc<[IpAddr]> = if_addrs::get_if_addrs()?.iter().map(if_addrs::Interface::ip).collect();
        *own = Some((Instant::now(), ips.clone()));
        Ok(ips)
    }
}

fn with_port(ips: &[IpAddr], port: u16) -> Vec<SocketAddr> {
    ips.iter().map(|ip| SocketAddr::new(*ip, port)).collect()
}

impl Route {
    /// The addresses, as the journal records them.
    pub fn describe(&self) -> String {
        match &self.through {
            Some((
                _,
                Endpoint {
                    host: Host::Name(_), ..
                },
            )) => "unchecked".to_owned(),
            Some((_, target)) => target.host.bare(),
            None => {
                let mut ips: Vec<String> = self.addresses.iter().map(|address| address.ip().to_string()).collect();
                ips.sort();
                ips.join(" ")
            }
        }
    }

    pub async fn dial(self, purpose: Purpose) -> io::Result<Link> {
        let dialled = async {
            let mut stream = race(&self.addresses).await.map_err(|error| match &self.through {
                Some((hop, _)) => {
                    io::Error::other(format!("the company proxy at {} does not answer ({error})", hop.at))
                }
                None => error,
            })?;
            stream.set_nodelay(true)?;
            let proxied = match self.through {
                Some((hop, target)) if purpose == Purpose::PlainHttp => Some((target, hop.login())),
                Some((hop, target)) => hop.open_tunnel(&mut stream, &target).await.map(|()| None)?,
                None => None,
            };
            Ok(Link { stream, proxied })
        };
        timeout(TIMEOUT, dialled).await?
    }
}

async fn race(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    if let [only] = addresses {
        return TcpStream::connect(only).await;
    }
    let (mut waiting, mut attempts) = (addresses.iter().copied(), JoinSet::new());
    let mut last = io::Error::other("the name has no address");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(TcpStream::connect(address));
        }
        match timeout(STAGGER, attempts.join_next()).await {
            Ok(Some(Ok(Ok(stream)))) => return Ok(stream),
            Ok(Some(Ok(Err(error)))) => last = error,
            Ok(None) => return Err(last),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}
