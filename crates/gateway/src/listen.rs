//! Sockets that live in the sandbox's network namespace and are served from outside it.
//!
//! A socket belongs to the namespace where it was made, but `bind` checks the privileges of the caller. The supervisor
//! owns the sandbox's user namespace, so it can bind ports 53, 80 and 443 there although nothing inside can.

use std::{io, net::SocketAddr, os::fd::OwnedFd, sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, UdpSocket},
    task::JoinSet,
};

use crate::Gateway;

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

pub fn tcp_socket(inside: &dyn NetworkNamespace, address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = std::net::TcpStream::from(inside.socket(if address.is_ipv4() {
        SocketKind::Tcp
    } else {
        SocketKind::Tcp6
    })?);
    socket.set_nonblocking(true)?;
    Ok(TcpSocket::from_std_stream(socket))
}

pub fn tcp(inside: &dyn NetworkNamespace, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = tcp_socket(inside, address)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

pub fn udp(inside: &dyn NetworkNamespace, address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::from(inside.socket(SocketKind::Udp)?);
    rustix::net::bind(&socket, &address)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}

impl Gateway {
    /// Serves each connection in a task that ends with this one.
    pub async fn accept<F>(self: Arc<Self>, listener: TcpListener, serve: impl Fn(Arc<Self>, TcpStream) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut connections = JoinSet::new();
        loop {
            let Ok((client, _)) = listener.accept().await else {
                // Out of descriptors, most likely. Some will be free again soon.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let Ok(slot) = self.slots.clone().acquire_owned().await else {
                return;
            };
            let _ = client.set_nodelay(true);
            let served = serve(self.clone(), client);
            connections.spawn(async move {
                served.await;
                drop(slot);
            });
            while connections.try_join_next().is_some() {}
        }
    }
}
