//! Single ports joined between the host's loopback and the sandbox's.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use orion_journal::{Kind, Via};
use orion_policy::{Endpoint, Host, network::Mode};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{AttachError, Gateway, NetworkNamespace, allowed, listen, relay};

/// A server that binds `localhost` may have taken either.
const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub fn attach(
    gateway: &Arc<Gateway>,
    inside: &Arc<dyn NetworkNamespace>,
    tasks: &mut JoinSet<()>,
) -> Result<(), AttachError> {
    if gateway.rules(|network| network.mode.value) == Mode::None {
        return Ok(());
    }
    let (host_ports, publish) = gateway.rules(|network| (network.host_ports.clone(), network.publish.clone()));
    for port in host_ports.iter().map(|port| port.value) {
        let [v4, v6] = LOOPBACKS.map(|ip| listen::tcp(&**inside, SocketAddr::new(ip, port)));
        for listener in [v4.map_err(|error| AttachError::HostPort(port, error))?]
            .into_iter()
            .chain(v6)
        {
            let serve = move |gateway, client| join(gateway, client, port, Via::HostPort, TcpStream::connect);
            tasks.spawn(gateway.clone().accept(listener, serve));
        }
    }
    for port in publish.iter().map(|port| port.value) {
        let listener = if host_ports.iter().any(|other| other.value == port) {
            Err(io::Error::other(
                "it is also in network.host_ports, which would make a loop",
            ))
        } else {
            bind_on_host(port)
        };
        let inside = inside.clone();
        let serve = move |gateway, client| {
            let inside = inside.clone();
            join(gateway, client, port, Via::Published, move |address| {
                let socket = listen::tcp_socket(&*inside, address);
                async move { socket?.connect(address).await }
            })
        };
        tasks.spawn(
            gateway
                .clone()
                .accept(listener.map_err(|error| AttachError::Publish(port, error))?, serve),
        );
    }
    Ok(())
}

fn bind_on_host(port: u16) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

async fn join<F>(gateway: Arc<Gateway>, client: TcpStream, port: u16, via: Via, connect: impl Fn(SocketAddr) -> F)
where
    F: Future<Output = io::Result<TcpStream>>,
{
    let event = allowed(
        &Endpoint {
            host: Host::Ip(LOOPBACKS[0]),
            port,
        },
        via,
        via.as_str(),
    );
    if gateway.journal.record(Kind::Network(event)).is_ok() {
        for ip in LOOPBACKS {
            if let Ok(server) = connect(SocketAddr::new(ip, port)).await {
                let _ = server.set_nodelay(true);
                return relay::both_ways(&client, &server).await;
            }
        }
    }
    let _ = client.set_zero_linger();
}
