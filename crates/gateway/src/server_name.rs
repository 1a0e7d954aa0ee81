//! Judges the name in a TLS ClientHello, so that a tunnel to an allowed host cannot ask its server for another site.

use std::{io, time::Duration};

use bytes::Bytes;
use orion_journal::{Kind, Via};
use orion_policy::{Endpoint, Host};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, tcp::ReadHalf},
};

use crate::{Gateway, allowed, relay};

const MAX_HELLO: usize = 64 << 10;
const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
/// A fatal `access_denied` alert.
const ACCESS_DENIED: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 49];

#[derive(Debug, PartialEq, Eq)]
pub enum Opening {
    NeedMore,
    NotTls,
    Hello(Option<Host>),
    Unreadable,
}

/// Reads the first bytes that a client sent. Any TLS record counts as TLS: servers skip some before a hello.
pub fn read(mut bytes: &[u8]) -> Opening {
    match bytes {
        [] | [0x14..=0x18] => return Opening::NeedMore,
        [0x14..=0x18, 3, ..] if bytes.len() > MAX_HELLO => return Opening::Unreadable,
        [0x14..=0x18, 3, ..] => {}
        _ => return Opening::NotTls,
    }
    let mut acceptor = rustls::server::Acceptor::default();
    while !bytes.is_empty() {
        match acceptor.read_tls(&mut bytes).ok().and_then(|_| acceptor.accept().ok()) {
            Some(Some(accepted)) => {
                return accepted
                    .client_hello()
                    .server_name()
                    .map(str::parse)
                    .transpose()
                    .map_or(Opening::Unreadable, Opening::Hello);
            }
            Some(None) => {}
            None => return Opening::Unreadable,
        }
    }
    Opening::NeedMore
}

/// Relays a tunnel. The server may speak at once; the client's first bytes are held until they have been judged.
pub(crate) async fn guard_and_relay(
    gateway: &Gateway,
    to: &Endpoint,
    mut client: TcpStream,
    early: Bytes,
    mut server: TcpStream,
) {
    let ((mut from_client, to_client), (from_server, mut to_server)) = (client.split(), server.split());
    let tunnel = relay::Tunnel::default();
    let outward = async {
        let (opening, held) = tokio::select! {
            held = hold(&mut from_client, early.into()) => held?,
            error = tunnel.abandoned() => return Err(error),
        };
        if !permits(gateway, to, opening) {
            let _ = from_client.as_ref().try_write(&ACCESS_DENIED);
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        to_server.write_all(&held).await?;
        drop(held);
        tunnel.one_way(from_client.as_ref(), to_server.as_ref()).await
    };
    let _ = tokio::try_join!(outward, tunnel.one_way(from_server.as_ref(), to_client.as_ref()));
}

async fn hold(client: &mut ReadHalf<'_>, mut held: Vec<u8>) -> io::Result<(Opening, Vec<u8>)> {
    // There is no deadline for the first byte: a client may only listen, or keep the tunnel for later.
    if held.is_empty() {
        client.peek(&mut [0]).await?;
    }
    let deadline = tokio::time::Instant::now() + HELLO_TIMEOUT;
    loop {
        match read(&held) {
            Opening::NeedMore => held.reserve(4096),
            opening => return Ok((opening, held)),
        }
        if tokio::time::timeout_at(deadline, client.read_buf(&mut held)).await?? == 0 {
            return Ok((
                if held.len() > 1 {
                    Opening::Unreadable
                } else {
                    Opening::NotTls
                },
                held,
            ));
        }
    }
}

fn permits(gateway: &Gateway, to: &Endpoint, opening: Opening) -> bool {
    match opening {
        Opening::NotTls | Opening::Hello(None) => true,
        Opening::Hello(Some(name)) if name == to.host => true,
        Opening::Hello(Some(name)) => {
            let verdict = gateway.judge(|network| network.judge(&name, to.port));
            let named = Endpoint {
                host: name,
                port: to.port,
            };
            let permit =
                verdict.map_err(|refusal| gateway.refuse(&named.host, Some(to.port), Via::ServerName, &refusal));
            // The site that is really spoken to belongs on the record.
            permit.is_ok_and(|permit| {
                gateway
                    .journal
                    .record(Kind::Network(allowed(&named, Via::ServerName, permit.code())))
                    .is_ok()
            })
        }
        Opening::NeedMore | Opening::Unreadable => {
            let message = format!(
                "the TLS greeting for {to} cannot be read, so its server name cannot be judged. Use TLS 1.2 or later"
            );
            gateway.deny(to, Via::ServerName, "unreadable-tls", message);
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hello(name: &'static str) -> Vec<u8> {
        let config = crate::client::tls_config(rustls::RootCertStore::empty()).unwrap();
        let mut bytes = Vec::new();
        rustls::ClientConnection::new(config, name.try_into().unwrap())
            .unwrap()
            .write_tls(&mut bytes)
            .unwrap();
        bytes
    }

    #[test]
    fn the_name_is_found_however_the_hello_is_cut() {
        let whole = hello("Docs.test");
        let expected = Opening::Hello(Some("docs.test".parse().unwrap()));
        assert_eq!(read(&whole), expected);
        assert!((0..whole.len()).all(|end| read(&whole[..end]) == Opening::NeedMore));
        let records = whole[5..]
            .chunks(7)
            .flat_map(|part| [&[0x16, 3, 1, 0, part.len() as u8], part].concat());
        assert_eq!(read(&records.collect::<Vec<_>>()), expected);
    }

    #[test]
    fn only_other_protocols_pass_unread() {
        assert_eq!(read(b"SSH-2.0-x\r\n"), Opening::NotTls);
        assert_eq!(read(&hello("192.0.2.1")), Opening::Hello(None));
        assert_eq!(
            read(&[&[0x15, 3, 3, 0, 2, 1, 90], &hello("docs.test")[..]].concat()),
            Opening::Unreadable
        );
        assert_eq!(read(&[0x16, 3, 1, 0, 5, 1, 0, 0, 1, 0]), Opening::Unreadable);
    }
}
