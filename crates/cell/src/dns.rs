//! Asks one given DNS server. The system's resolver will not do, as the agent may have rewritten `resolv.conf`.

use std::{
    io::{self, Read, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream, UdpSocket},
    time::Duration,
};

use hickory_proto::{
    op::{Message, Query},
    rr::{Name, RData, RecordType},
};

use crate::net::CHECK_TIMEOUT;

/// Docker's resolver, which knows the containers of a network.
pub const DOCKER_RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 11));

const DNS_PORT: u16 = 53;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_DATAGRAM: usize = 1500;

/// The address of another container of the same Docker network. It is asked for over TCP, as the agent's container
/// has no UDP.
pub fn container_address(name: &str) -> io::Result<IpAddr> {
    for record in ask_over_tcp(DOCKER_RESOLVER, name)?.answers {
        if let RData::A(address) = record.data {
            return Ok(address.0.into());
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

pub fn ask_over_tcp(server: IpAddr, name: &str) -> io::Result<Message> {
    let query = encode_query(name)?;
    let mut stream = TcpStream::connect_timeout(&SocketAddr::new(server, DNS_PORT), CONNECT_TIMEOUT)?;
    stream.set_read_timeout(Some(READ_TIMEOUT))?;

    // Over TCP, each message follows its length in two bytes.
    let query_length = (query.len() as u16).to_be_bytes();
    stream.write_all(&[&query_length[..], &query].concat())?;

    let mut answer_length = [0; 2];
    stream.read_exact(&mut answer_length)?;
    let mut answer = vec![0; u16::from_be_bytes(answer_length).into()];
    stream.read_exact(&mut answer)?;
    Message::from_vec(&answer).map_err(io::Error::other)
}

pub fn ask_over_udp(server: IpAddr, name: &str) -> io::Result<Message> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.set_read_timeout(Some(CHECK_TIMEOUT))?;
    socket.send_to(&encode_query(name)?, (server, DNS_PORT))?;

    let mut answer = [0; MAX_DATAGRAM];
    let length = socket.recv(&mut answer)?;
    Message::from_vec(&answer[..length]).map_err(io::Error::other)
}

fn encode_query(name: &str) -> io::Result<Vec<u8>> {
    let name = Name::from_ascii(format!("{name}.")).map_err(io::Error::other)?;
    let mut message = Message::query();
    message.metadata.recursion_desired = true;
    message.add_query(Query::query(name, RecordType::A));
    message.to_vec().map_err(io::Error::other)
}
