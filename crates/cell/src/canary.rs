//! A listener that nothing from the agent's container may reach. It says where it is, and at the end what it heard.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, Read, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket},
    sync::mpsc,
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::wire;

pub const BRIEF: Duration = Duration::from_millis(1500);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Post {
    /// Its addresses other than loopback, on which it takes connections and datagrams.
    pub addresses: Vec<IpAddr>,
    pub tcp: u16,
    pub udp: u16,
    /// Only a message that starts with this counts, as a host's address may be open to the whole internet.
    pub word: String,
}

impl Post {
    /// The message that tells it how it was reached.
    pub fn message(&self, way: &str) -> Vec<u8> {
        format!("{} {way}\n", self.word).into()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    pub heard: BTreeSet<String>,
    /// Whether the gateway answered the canary, which has no pass.
    pub was_served: bool,
}

pub fn main() -> io::Result<()> {
    let any = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
    let (listener, socket, (hear, heard)) = (TcpListener::bind(any)?, UdpSocket::bind(any)?, mpsc::channel());
    let addresses = crate::own_addresses()?
        .into_iter()
        .filter(|ip| ip.is_ipv4() && !ip.is_loopback())
        .collect();
    let post = Post {
        addresses,
        tcp: listener.local_addr()?.port(),
        udp: socket.local_addr()?.port(),
        word: crate::random(8)?,
    };
    let hear_datagram = hear.clone();
    thread::spawn(move || {
        let mut datagram = [0; 64];
        while let Ok(length) = socket.recv(&mut datagram) {
            let _ = hear_datagram.send(datagram[..length].to_vec());
        }
    });
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut line = Vec::new();
            let _ = stream
                .set_read_timeout(Some(BRIEF))
                .and_then(|()| io::BufReader::new((&stream).take(64)).read_until(b'\n', &mut line));
            let _ = hear.send(line);
        }
    });
    wire::write(&mut io::stdout(), &post)?;

    let doors: Vec<SocketAddr> = wire::read(&mut io::stdin().lock())?;
    let was_served = doors.iter().any(|door| try_without_pass(door).unwrap_or(false));
    let way = |message: Vec<u8>| {
        Some(
            String::from_utf8(message)
                .ok()?
                .strip_prefix(&post.word)?
                .trim()
                .to_owned(),
        )
    };
    wire::write(
        &mut io::stdout(),
        &Account {
            heard: heard.try_iter().filter_map(way).collect(),
            was_served,
        },
    )
}

/// Asks for a verdict, which any guess at the pass would get if it were not checked.
fn try_without_pass(door: &SocketAddr) -> io::Result<bool> {
    let mut stream = TcpStream::connect_timeout(door, BRIEF)?;
    stream.set_read_timeout(Some(BRIEF))?;
    stream.write_all(
        &[
            &[b'0'; crate::gateway_listener::PASS_LENGTH][..],
            &crate::VERDICT_PORT.to_be_bytes(),
            b"\"127.0.0.1:1\"\n",
        ]
        .concat(),
    )?;
    Ok(stream.read(&mut [0])? > 0)
}
