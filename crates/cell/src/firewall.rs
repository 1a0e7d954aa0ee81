//! A pod's own firewall: nothing leaves but over loopback, or for the gateway's door.
//!
//! The gateway's image has no `nft`, so this speaks nftables' netlink protocol. The numbers are those of the kernel's
//! `nf_tables.h`. The rules belong to the pod's network namespace, and only `NET_ADMIN` can change them.

use std::{io, net::IpAddr};

use orion_engine::GATEWAY_PORT;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, netlink, sockopt};

const TABLE: &[u8] = b"orion\0";
const CHAIN: &[u8] = b"output\0";
const NESTED: u16 = 0x8000;

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn number(kind: u16, value: u32) -> Vec<u8> {
    attribute(kind, &value.to_be_bytes())
}

fn nested(kind: u16, parts: &[Vec<u8>]) -> Vec<u8> {
    attribute(kind | NESTED, &parts.concat())
}

fn expression(name: &str, data: &[Vec<u8>]) -> Vec<u8> {
    nested(1, &[attribute(1, format!("{name}\0").as_bytes()), nested(2, data)])
}

/// What a rule compares. Each is loaded into register 1.
enum Field {
    Interface,
    Family,
    Protocol,
    /// With its offset.
    Address(u32),
    Port,
}

fn equals(field: Field, value: &[u8]) -> Vec<u8> {
    let meta = |key| expression("meta", &[number(1, 1), number(2, key)]);
    let payload = |header, offset| {
        expression(
            "payload",
            &[
                number(1, 1),
                number(2, header),
                number(3, offset),
                number(4, value.len() as u32),
            ],
        )
    };
    let load = match field {
        Field::Interface => meta(5),
        Field::Family => meta(15),
        Field::Protocol => meta(16),
        Field::Address(offset) => payload(1, offset),
        Field::Port => payload(2, 2),
    };
    [
        load,
        expression("cmp", &[number(1, 1), number(2, 0), nested(3, &[attribute(1, value)])]),
    ]
    .concat()
}

fn message(kind: u16, flags: u16, header: [u8; 4], attributes: &[Vec<u8>]) -> Vec<u8> {
    let body = attributes.concat();
    [
        &(20 + body.len() as u32).to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &header,
        &body,
    ]
    .concat()
}

/// A request to make something in a table for both IP versions, to be acknowledged.
fn make(what: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    const REQUEST_ACK_CREATE_APPEND: u16 = 0x1 | 0x4 | 0x400 | 0x800;
    message(10 << 8 | what, REQUEST_ACK_CREATE_APPEND, [1, 0, 0, 0], attributes)
}

fn accept(conditions: &[Vec<u8>]) -> Vec<u8> {
    let verdict = expression("immediate", &[number(1, 0), nested(2, &[nested(2, &[number(1, 1)])])]);
    make(
        6,
        &[
            attribute(1, TABLE),
            attribute(2, CHAIN),
            nested(4, &[conditions.concat(), verdict]),
        ],
    )
}

pub fn raise(gateway: IpAddr) -> io::Result<()> {
    let (family, address) = match gateway {
        IpAddr::V4(address) => (2, equals(Field::Address(16), &address.octets())),
        IpAddr::V6(address) => (10, equals(Field::Address(24), &address.octets())),
    };
    let (on_output, dropping) = (nested(4, &[number(1, 3), number(2, 0)]), number(5, 0));
    let requests = [
        make(0, &[attribute(1, TABLE)]),
        make(
            3,
            &[
                attribute(1, TABLE),
                attribute(3, CHAIN),
                on_output,
                dropping,
                attribute(7, b"filter\0"),
            ],
        ),
        accept(&[equals(Field::Interface, &1_u32.to_ne_bytes())]),
        accept(&[
            equals(Field::Family, &[family]),
            address,
            equals(Field::Protocol, &[6]),
            equals(Field::Port, &GATEWAY_PORT.to_be_bytes()),
        ]),
        // IPv6 finds its neighbours by ICMP. No process in the pod can make a socket for that.
        accept(&[equals(Field::Protocol, &[58])]),
    ];
    let [begin, end] = [0x10, 0x11].map(|kind| message(kind, 1, [0, 0, 0, 10], &[]));
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, Some(netlink::NETFILTER))?;
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Recv, Some(std::time::Duration::from_secs(5)))?;
    rustix::net::send(&socket, &[begin, requests.concat(), end].concat(), SendFlags::empty())?;
    for _ in &requests {
        let mut answer = [0; 4096];
        rustix::net::recv(&socket, &mut answer[..], RecvFlags::empty())?;
        match i32::from_ne_bytes([answer[16], answer[17], answer[18], answer[19]]) {
            0 => {}
            error => return Err(io::Error::from_raw_os_error(-error)),
        }
    }
    Ok(())
}
