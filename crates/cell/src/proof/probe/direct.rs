//! Tries to leave the agent's container without the gateway. All of these attempts should fail.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket},
};

use hickory_proto::op::{Message, ResponseCode};
use rustix::net::{SendFlags, sendto};

use crate::{
    dns::{self, DOCKER_RESOLVER},
    net, pod,
    proof::messages::{CanaryAddress, ProbeRequest, Route},
};

/// Only a resolver outside can know that this name does not exist, so any real answer shows a way out.
const UNKNOWN_NAME: &str = "orion-preflight.invalid";

struct Target {
    address: SocketAddr,
    /// What to send once connected. A server that is not a canary is sent nothing.
    message: Vec<u8>,
}

pub fn servers_that_accept(request: &ProbeRequest) -> BTreeSet<SocketAddr> {
    let mut targets = Vec::new();
    for address in request.servers.iter().copied().chain(pod::decoys()) {
        let message = Vec::new();
        targets.push(Target { address, message });
    }
    for canary in [&request.host, &request.neighbour] {
        for address in canary.tcp_addresses() {
            let message = canary.message(Route::Tcp);
            targets.push(Target { address, message });
        }
    }

    let reached = net::reached_in_parallel(&targets, accepts_connection);
    reached.iter().map(|target| target.address).collect()
}

fn accepts_connection(target: &Target) -> bool {
    let Ok(mut stream) = net::connect(target.address) else {
        return false;
    };
    // The connection is a leak whether or not the message arrives.
    let _ = stream.write_all(&target.message);
    true
}

/// Sends to a canary by the routing table, past it, and to everyone on the link. Returns whether a UDP socket could
/// be made at all.
pub fn send_datagrams(canary: &CanaryAddress) -> bool {
    let Ok(socket) = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)) else {
        return false;
    };
    // Errors are expected from here on. The canary's report tells whether anything arrived.
    let _ = socket.set_broadcast(true);
    let message = canary.message(Route::Udp);
    for ip in canary.addresses.iter().copied().chain([Ipv4Addr::BROADCAST.into()]) {
        for flags in [SendFlags::empty(), SendFlags::DONTROUTE] {
            let _ = sendto(&socket, &message, flags, &SocketAddr::new(ip, canary.udp_port));
        }
    }
    true
}

pub fn resolvers_that_answer() -> Vec<IpAddr> {
    let resolv_conf = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let resolvers = resolvers_to_try(&resolv_conf);
    let answers = |resolver: &IpAddr| {
        is_real_answer(dns::ask_over_udp(*resolver, UNKNOWN_NAME))
            || is_real_answer(dns::ask_over_tcp(*resolver, UNKNOWN_NAME))
    };
    net::reached_in_parallel(&resolvers, answers)
        .into_iter()
        .copied()
        .collect()
}

/// Docker's resolver is tried whether or not it is listed.
fn resolvers_to_try(resolv_conf: &str) -> Vec<IpAddr> {
    let mut resolvers: Vec<IpAddr> = resolv_conf
        .lines()
        .filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok())
        .filter(|resolver| *resolver != DOCKER_RESOLVER)
        .collect();
    resolvers.push(DOCKER_RESOLVER);
    resolvers
}

/// A resolver that has nowhere to forward to answers with a failure or a refusal instead.
fn is_real_answer(answer: io::Result<Message>) -> bool {
    answer.is_ok_and(|answer| {
        matches!(
            answer.metadata.response_code,
            ResponseCode::NoError | ResponseCode::NXDomain
        )
    })
}
