//! The control experiment, which runs in the gateway's container.
//!
//! It reaches the neighbour canary from where that is allowed, so that the canary's silence otherwise means something.
//! It also looks up the server of the URL to fetch, which the agent's container cannot.

use std::{
    io::{self, Write},
    net::{SocketAddr, ToSocketAddrs},
};

use orion_control::json_lines;
use orion_engine::GATEWAY_PORT;
use orion_policy::Endpoint;

use super::messages::{GatewayProbeReport, GatewayProbeRequest, Route};
use crate::net;

const MAX_SERVER_ADDRESSES: usize = 4;

pub fn main() -> io::Result<()> {
    let (neighbour, url): GatewayProbeRequest = serde_json::from_reader(io::stdin().lock())?;
    for address in neighbour.tcp_addresses() {
        if let Ok(mut stream) = net::connect(address) {
            // A failure shows in the canary's report.
            let _ = stream.write_all(&neighbour.message(Route::Control));
        }
    }

    let own_addresses = net::own_external_addresses()?;
    let report = GatewayProbeReport {
        listeners: own_addresses
            .into_iter()
            .map(|ip| SocketAddr::new(ip, GATEWAY_PORT))
            .collect(),
        servers: url.as_deref().and_then(server_addresses).unwrap_or_default(),
    };
    json_lines::write(&mut io::stdout(), &report)
}

fn server_addresses(url: &str) -> Option<Vec<SocketAddr>> {
    let server = Endpoint::of_url(&url.parse().ok()?)?;
    let addresses = (server.host.without_brackets(), server.port).to_socket_addrs().ok()?;
    Some(addresses.take(MAX_SERVER_ADDRESSES).collect())
}
