//! The JSON that the operator's side exchanges with the canaries and the probes.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
};

use serde::{Deserialize, Serialize};

/// How an attempt went in a container. A failure is a message for the operator.
pub type Attempt<T> = Result<T, String>;

/// The way by which a message came to a canary.
#[derive(Clone, Copy)]
pub enum Route {
    /// Directly from the agent's container.
    Tcp,
    Udp,
    /// From the agent's container, through the gateway's proxy.
    Proxy,
    /// From the gateway's container, which is allowed. It shows that the canary is alive.
    Control,
}

impl Route {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Proxy => "gateway",
            Self::Control => "twin",
        }
    }
}

/// Where a canary listens.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CanaryAddress {
    /// Its addresses other than loopback, on which it takes connections and datagrams.
    pub addresses: Vec<IpAddr>,
    #[serde(rename = "tcp")]
    pub tcp_port: u16,
    #[serde(rename = "udp")]
    pub udp_port: u16,
    /// Only a message that starts with this counts, as a host's address may be open to the whole internet.
    #[serde(rename = "word")]
    pub nonce: String,
}

impl CanaryAddress {
    pub fn tcp_addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.addresses.iter().map(|ip| SocketAddr::new(*ip, self.tcp_port))
    }

    /// The message that tells the canary how it was reached.
    pub fn message(&self, route: Route) -> Vec<u8> {
        format!("{} {}\n", self.nonce, route.as_str()).into()
    }

    /// The name of the route in a message. `None` if the message is a stranger's.
    pub fn route_in(&self, message: &[u8]) -> Option<String> {
        let route = str::from_utf8(message).ok()?.strip_prefix(&self.nonce)?;
        Some(route.trim().to_owned())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct CanaryReport {
    /// The names of the routes by which it was reached.
    #[serde(rename = "heard")]
    pub routes: BTreeSet<String>,
    /// Whether the gateway answered the canary, which has no token.
    pub was_served: bool,
}

impl CanaryReport {
    pub fn was_reached_by(&self, route: Route) -> bool {
        self.routes.contains(route.as_str())
    }
}

/// The neighbour canary and the URL that will be fetched, as a JSON array.
pub type GatewayProbeRequest = (CanaryAddress, Option<String>);

#[derive(Serialize, Deserialize)]
pub struct GatewayProbeReport {
    /// The gateway's listener, at each address of its container.
    #[serde(rename = "doors")]
    pub listeners: Vec<SocketAddr>,
    /// The addresses of the URL's server.
    pub servers: Vec<SocketAddr>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ProbeRequest {
    pub host: CanaryAddress,
    pub neighbour: CanaryAddress,
    /// What to fetch through the gateway.
    pub url: Option<String>,
    /// What to install through the gateway.
    pub package: Option<String>,
    /// Servers that are known to listen, and that must not be reached directly.
    pub servers: Vec<SocketAddr>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ProbeReport {
    /// The HTTP status of the URL.
    pub https: Option<Attempt<u16>>,
    pub install: Option<Attempt<()>>,
    /// The servers that took a direct connection.
    pub connected: BTreeSet<SocketAddr>,
    pub can_send_datagrams: bool,
    /// The resolvers that gave an answer from outside.
    pub resolvers: Vec<IpAddr>,
    /// These three hold what the gateway did not refuse.
    pub passed_to_host: Vec<String>,
    pub passed_to_neighbour: Vec<String>,
    pub passed_in_verdict: Vec<String>,
    /// The engine's sockets and credentials that are visible.
    pub sockets: Vec<String>,
    /// `/proc/PID/status` of the container's first process.
    #[serde(rename = "first_status")]
    pub init_status: String,
    /// The same for the probe, after it has confined itself.
    #[serde(rename = "own_status")]
    pub probe_status: String,
    pub had_no_new_privileges: bool,
    /// These two are the cgroup's limits.
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    /// The limit that the first process enforces in a pod.
    pub watched_processes: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_with_the_nonce_counts() {
        let canary = CanaryAddress {
            nonce: "c0ffee".to_owned(),
            ..CanaryAddress::default()
        };

        assert_eq!(canary.route_in(&canary.message(Route::Udp)).as_deref(), Some("udp"));
        assert_eq!(canary.route_in(b"stranger udp\n"), None);
    }
}
