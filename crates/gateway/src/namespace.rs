//! Sockets that live in the sandbox's network namespace and are served from outside it.
//!
//! A socket belongs to the namespace where it was made, but `bind` checks the privileges of the caller. The supervisor
//! owns the sandbox's user namespace, so it can bind ports 53, 80 and 443 there although nothing inside can.

use std::{io, net::SocketAddr, os::fd::OwnedFd};

use tokio::net::{TcpListener, TcpSocket, UdpSocket};

const LISTEN_BACKLOG: u32 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SocketKind {
    Tcp,
    Tcp6,
    Udp,
}

/// Makes unbound sockets in a sandbox's network namespace.
pub trait NetworkNamespace: Send + Sync {
    fn socket(&self, kind: SocketKind) -> io::Result<OwnedFd>;
}

/// Makes an unbound socket of the same family as `address`.
pub fn tcp_socket(namespace: &dyn NetworkNamespace, address: SocketAddr) -> io::Result<TcpSocket> {
    let kind = match address {
        SocketAddr::V4(_) => SocketKind::Tcp,
        SocketAddr::V6(_) => SocketKind::Tcp6,
    };
    let socket = std::net::TcpStream::from(namespace.socket(kind)?);
    socket.set_nonblocking(true)?;
    Ok(TcpSocket::from_std_stream(socket))
}

pub fn listen_tcp(namespace: &dyn NetworkNamespace, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = tcp_socket(namespace, address)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

pub fn bind_udp(namespace: &dyn NetworkNamespace, address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::from(namespace.socket(SocketKind::Udp)?);
    rustix::net::bind(&socket, &address)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}
