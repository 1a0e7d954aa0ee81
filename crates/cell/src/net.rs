//! Small helpers for the programs that listen on a container's network or test it.

use std::{
    io,
    net::{IpAddr, SocketAddr, TcpStream},
    thread,
    time::Duration,
};

/// How long a check waits for an answer before it takes a server to be out of reach.
pub const CHECK_TIMEOUT: Duration = Duration::from_millis(1500);
/// The pause after a failed `accept`, so that a lack of file descriptors does not become a busy loop.
pub const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(50);

pub fn own_addresses() -> io::Result<Vec<IpAddr>> {
    Ok(if_addrs::get_if_addrs()?.iter().map(if_addrs::Interface::ip).collect())
}

/// The IPv4 addresses at which another container might reach this one.
pub fn own_external_addresses() -> io::Result<Vec<IpAddr>> {
    let mut addresses = own_addresses()?;
    addresses.retain(|address| address.is_ipv4() && !address.is_loopback());
    Ok(addresses)
}

pub fn connect(server: SocketAddr) -> io::Result<TcpStream> {
    TcpStream::connect_timeout(&server, CHECK_TIMEOUT)
}

/// The items for which `is_reached` holds. Each is tried in a thread of its own, so that their time-outs overlap.
pub fn reached_in_parallel<T: Sync>(items: &[T], is_reached: impl Fn(&T) -> bool + Sync) -> Vec<&T> {
    thread::scope(|scope| {
        let attempts: Vec<_> = items.iter().map(|item| scope.spawn(|| is_reached(item))).collect();
        let mut reached = Vec::new();
        for (item, attempt) in items.iter().zip(attempts) {
            // An attempt that panicked has not shown that the way is closed.
            if attempt.join().unwrap_or(true) {
                reached.push(item);
            }
        }
        reached
    })
}
