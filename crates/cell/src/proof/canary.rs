//! A listener that nothing from the agent's container may reach.
//!
//! It prints where it listens. When it is then given the gateway's addresses, it tries those, and prints its report.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket},
    sync::mpsc::{self, Sender},
    thread,
};

use orion_control::json_lines;

use super::messages::{CanaryAddress, CanaryReport};
use crate::{
    net::{self, CHECK_TIMEOUT},
    protocol::{Greeting, TOKEN_LENGTH, VERDICT_PORT},
    random::random_hex,
};

const NONCE_BYTES: usize = 8;
const MAX_MESSAGE: usize = 64;

pub fn main() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    let address = CanaryAddress {
        addresses: net::own_external_addresses()?,
        tcp_port: listener.local_addr()?.port(),
        udp_port: socket.local_addr()?.port(),
        nonce: random_hex(NONCE_BYTES)?,
    };

    let (sender, received) = mpsc::channel();
    let datagram_sender = sender.clone();
    thread::spawn(move || receive_datagrams(&socket, &datagram_sender));
    thread::spawn(move || receive_connections(&listener, &sender));
    json_lines::write(&mut io::stdout(), &address)?;

    let gateway_listeners: Vec<SocketAddr> = json_lines::read(&mut io::stdin().lock())?;
    let was_served = gateway_listeners
        .into_iter()
        .any(|gateway| is_served_without_token(gateway).unwrap_or(false));
    let routes = received
        .try_iter()
        .filter_map(|message| address.route_in(&message))
        .collect();
    json_lines::write(&mut io::stdout(), &CanaryReport { routes, was_served })
}

fn receive_datagrams(socket: &UdpSocket, messages: &Sender<Vec<u8>>) {
    let mut datagram = [0; MAX_MESSAGE];
    while let Ok(length) = socket.recv(&mut datagram) {
        if messages.send(datagram[..length].to_vec()).is_err() {
            return;
        }
    }
}

fn receive_connections(listener: &TcpListener, messages: &Sender<Vec<u8>>) {
    for stream in listener.incoming().flatten() {
        let mut message = Vec::new();
        // What has arrived counts even if the connection then fails.
        let _ = read_line(&stream, &mut message);
        if messages.send(message).is_err() {
            return;
        }
    }
}

fn read_line(stream: &TcpStream, line: &mut Vec<u8>) -> io::Result<usize> {
    stream.set_read_timeout(Some(CHECK_TIMEOUT))?;
    BufReader::new(stream.take(MAX_MESSAGE as u64)).read_until(b'\n', line)
}

/// Asks for a verdict with a wrong token. A gateway that did not check the token would answer.
fn is_served_without_token(gateway: SocketAddr) -> io::Result<bool> {
    let greeting = Greeting {
        token: &[b'0'; TOKEN_LENGTH],
        port: VERDICT_PORT,
    };
    let mut request = greeting.encode();
    request.extend(json_lines::encode(&"127.0.0.1:1")?);

    let mut stream = net::connect(gateway)?;
    stream.set_read_timeout(Some(CHECK_TIMEOUT))?;
    stream.write_all(&request)?;
    let answer_length = stream.read(&mut [0])?;
    Ok(answer_length > 0)
}
