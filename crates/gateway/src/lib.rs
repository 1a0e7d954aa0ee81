//! The only way out of a sandbox.
//!
//! The sandbox's network namespace has nothing but loopback. The gateway runs outside it and listens on sockets that
//! were made inside. Every way in (the proxy, the DNS stub's direct listeners) ends in [`Gateway::connect`], which
//! judges the name, resolves it, judges each address, writes the journal and only then dials.

mod client;
mod company;
pub mod credential_route;
mod dialer;
mod dns;
mod fetch;
pub mod git_route;
mod http;
mod listen;
mod loopback_ports;
pub mod model;
pub mod notify;
mod ports;
mod proxy;
pub mod relay;
pub mod route;
pub mod server_name;
#[cfg(target_os = "linux")]
mod splice;

use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4},
    sync::{Arc, PoisonError, RwLock},
};

pub use client::{Client, ClientError, trusted_roots};
pub use company::{CompanyProxy, CompanyProxyError};
pub use dialer::Dialer;
pub use dns::{DNS_ADDRESS, FIRST_NAME_ADDRESS};
pub use fetch::{ChainError, FetchError, Fetched, verify_chain};
pub use git_route::PushRefusal;
pub use listen::{NetworkNamespace, SocketKind};
pub use loopback_ports::{AccessToken, LoopbackPorts, RoutePort};
pub use notify::{CallError, SlackError};
use orion_journal::{Journal, Kind, Verdict, Via, WriteError};
use orion_policy::{
    Endpoint, Host, HostPattern, Origin,
    network::{Network, Refusal},
};
pub use route::RouteError;
use tokio::{sync::Semaphore, task::JoinSet};

use crate::dialer::{DialError, Link, Purpose};

/// Above the kernel's range for outgoing connections and away from what test servers choose.
pub const PROXY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 61080);

/// Connections from one sandbox at a time. More wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 4096;

/// What the gateway needs from the run that it serves.
pub trait GatewayOwner: Send + Sync {
    /// The hosts that the operator has granted by now.
    fn grants(&self) -> Vec<HostPattern>;
    /// Tells the operator of a refusal as it happens.
    fn refused(&self, message: &str);
    /// A refusal's rule and the way forward.
    fn explain(&self, refusal: &Refusal, host: &Host, port: Option<u16>) -> String {
        refusal.explain(host, port)
    }
}

pub struct Gateway {
    network: RwLock<Network>,
    dialer: Arc<Dialer>,
    journal: Journal,
    owner: Box<dyn GatewayOwner>,
    slots: Arc<Semaphore>,
}

/// The gateway's listeners in one sandbox. Dropping this closes them and their connections.
pub struct Attached {
    _tasks: JoinSet<()>,
    /// Why tools that ignore the proxy variables will reach nothing, if so.
    pub no_direct_listeners: Option<io::Error>,
}

#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error("cannot open the gateway inside the sandbox: {0}. Check the machine with: orion doctor")]
    Proxy(io::Error),
    #[error("cannot let host port {0} in: {1}. Remove it from network.host_ports or choose another")]
    HostPort(u16, io::Error),
    #[error("cannot publish port {0} on 127.0.0.1: {1}. Stop what uses it there, or publish another port")]
    Publish(u16, io::Error),
}

/// Why a request got no connection.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{message}")]
    Refused { rule: &'static str, message: String },
    #[error("{0} is allowed, but cannot be reached: {1}")]
    Unreachable(Endpoint, io::Error),
    #[error("the request was not passed on, because it could not be recorded")]
    Unrecorded(#[from] WriteError),
}

impl Gateway {
    pub fn new(network: Network, dialer: Arc<Dialer>, journal: Journal, owner: Box<dyn GatewayOwner>) -> Arc<Self> {
        Arc::new(Self {
            network: RwLock::new(network),
            dialer,
            journal,
            owner,
            slots: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        })
    }

    /// Starts serving a sandbox. Call it inside a Tokio runtime, before the sandbox's command starts.
    ///
    /// One without a network namespace that Orion can reach into gets the proxy and the routes alone.
    pub fn attach(
        self: &Arc<Self>,
        loopback_ports: &LoopbackPorts,
        inside: Option<Arc<dyn NetworkNamespace>>,
        routes: &[Arc<route::Route>],
    ) -> Result<Attached, AttachError> {
        let (mut tasks, secret) = (JoinSet::new(), loopback_ports.secret.clone());
        let listen = |address| {
            loopback_ports
                .listen(inside.as_deref(), address)
                .map_err(AttachError::Proxy)
        };
        let serve = move |gateway, client| proxy::serve(gateway, client, secret.clone());
        tasks.spawn(self.clone().accept(listen(loopback_ports.proxy())?, serve));
        for route in routes {
            let (listener, route) = (listen(route.slot.address)?, route.clone());
            tasks.spawn(
                self.clone()
                    .accept(listener, move |gateway, client| route.clone().serve(gateway, client)),
            );
        }
        let Some(inside) = inside else {
            return Ok(Attached {
                _tasks: tasks,
                no_direct_listeners: None,
            });
        };
        ports::attach(self, &inside, &mut tasks)?;
        let no_direct_listeners = dns::Stub::bind(self.clone(), inside)
            .map(|stub| tasks.spawn(stub.serve()))
            .err();
        Ok(Attached {
            _tasks: tasks,
            no_direct_listeners,
        })
    }

    /// Serves one connection that was accepted elsewhere: as a route's, or else as the proxy's.
    pub async fn serve(self: Arc<Self>, client: tokio::net::TcpStream, route: Option<Arc<route::Route>>) {
        match route {
            Some(route) => route.serve(self, client).await,
            None => proxy::serve(self, client, None).await,
        }
    }

    /// The rule that refuses an address, if any. Nothing is dialled or recorded.
    pub fn verdict(&self, to: std::net::SocketAddr) -> Option<&'static str> {
        let judged = self.rules(|network| {
            let permit = network.judge(&Host::Ip(to.ip()), to.port())?;
            network.judge_address(&permit, to.ip(), to.port(), &[])
        });
        judged.err().map(|refusal| refusal.code())
    }

    fn rules<T>(&self, read: impl FnOnce(&Network) -> T) -> T {
        read(&self.network.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Asks again after reading the grants, so that `orion allow` takes effect in a running ticket.
    fn judge<T>(&self, judge: impl Fn(&Network) -> Result<T, Refusal>) -> Result<T, Refusal> {
        self.rules(&judge).or_else(|_| {
            self.read_grants();
            self.rules(&judge)
        })
    }

    fn read_grants(&self) {
        let grants = self.owner.grants();
        self.network
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .allow(grants, &Origin::Grant);
    }

    /// The one way to an outside host that a run names.
    async fn connect(&self, to: &Endpoint, via: Via, purpose: Purpose) -> Result<Link, Failure> {
        let refuse = |refusal| self.refuse(&to.host, Some(to.port), via, &refusal);
        let permit = self.judge(|network| network.judge(&to.host, to.port)).map_err(refuse)?;
        self.journal.check()?;
        let judge_address = |ip, own: &[_]| self.rules(|network| network.judge_address(&permit, ip, to.port, own));
        let mode = self.rules(|network| network.mode.value);
        let event = allowed(to, via, permit.code());
        let route = match self.dialer.plan(to, mode, judge_address).await {
            Ok(route) => route,
            Err(DialError::Refused(refusal)) => return Err(refuse(refusal)),
            Err(DialError::Failed(error)) => {
                self.journal.record(Kind::Network(orion_journal::Network {
                    message: Some(error.to_string()),
                    ..event
                }))?;
                return Err(Failure::Unreachable(to.clone(), error));
            }
        };
        self.journal.record(Kind::Network(orion_journal::Network {
            address: Some(route.describe()),
            ..event
        }))?;
        route
            .dial(purpose)
            .await
            .map_err(|error| Failure::Unreachable(to.clone(), error))
    }

    fn refuse(&self, host: &Host, port: Option<u16>, via: Via, refusal: &Refusal) -> Failure {
        self.deny(
            &Endpoint {
                host: host.clone(),
                port: port.unwrap_or(53),
            },
            via,
            refusal.code(),
            self.owner.explain(refusal, host, port),
        )
    }

    fn deny(&self, to: &Endpoint, via: Via, rule: &'static str, message: String) -> Failure {
        let event = orion_journal::Network {
            verdict: Verdict::Denied,
            message: Some(message.clone()),
            ..allowed(to, via, rule)
        };
        self.owner.refused(&message);
        match self.journal.record(Kind::Network(event)) {
            Ok(()) => Failure::Refused { rule, message },
            Err(error) => error.into(),
        }
    }
}

fn allowed(to: &Endpoint, via: Via, rule: &str) -> orion_journal::Network {
    let (host, port, rule) = (to.host.to_string(), to.port, rule.to_owned());
    orion_journal::Network {
        host,
        port,
        verdict: Verdict::Allowed,
        rule,
        via,
        address: None,
        message: None,
        count: 1,
    }
}
