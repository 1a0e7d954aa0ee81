//! Moves bytes between two sockets. An idle connection holds no buffer, and a busy one is spliced in the kernel.

use std::{io, time::Duration};

use tokio::{io::Interest, net::TcpStream, sync::SetOnce};

const BUFFER_SIZE: usize = 16 << 10;
const HALF_CLOSED_IDLE: Duration = Duration::from_secs(60);

pub async fn both_ways(a: &TcpStream, b: &TcpStream) {
    let tunnel = Tunnel::default();
    let _ = tokio::try_join!(tunnel.one_way(a, b), tunnel.one_way(b, a));
}

/// What the two directions of a connection share.
#[derive(Default)]
pub(crate) struct Tunnel {
    half_closed: SetOnce<()>,
}

impl Tunnel {
    /// Resolves when one direction has ended and the other has been idle for too long since.
    pub async fn abandoned(&self) -> io::Error {
        self.half_closed.wait().await;
        tokio::time::sleep(HALF_CLOSED_IDLE).await;
        io::ErrorKind::TimedOut.into()
    }

    /// Copies until `from` ends, then passes the end on.
    pub async fn one_way(&self, from: &TcpStream, to: &TcpStream) -> io::Result<()> {
        loop {
            tokio::select! {
                biased;
                ready = from.readable() => ready?,
                error = self.abandoned() => return Err(error),
            }
            match carry(from, to).await {
                Ok(0) => {
                    let _ = self.half_closed.set(());
                    return Ok(rustix::net::shutdown(to, rustix::net::Shutdown::Write)?);
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
    }
}

async fn carry(from: &TcpStream, to: &TcpStream) -> io::Result<usize> {
    #[cfg(target_os = "linux")]
    if let Some(pipe) = crate::splice::Pipe::borrow() {
        return pipe.carry(from, to).await;
    }
    copy(from, to).await
}

async fn copy(from: &TcpStream, to: &TcpStream) -> io::Result<usize> {
    let mut buffer = Vec::with_capacity(BUFFER_SIZE);
    let length = from.try_read_buf(&mut buffer)?;
    let mut rest = &buffer[..];
    while !rest.is_empty() {
        rest = &rest[to
            .async_io(Interest::WRITABLE, || Ok(rustix::io::write(to, rest)?))
            .await?..];
    }
    Ok(length)
}
