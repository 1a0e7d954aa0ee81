//! The framing of netfilter's netlink messages, as in the kernel's `netlink.h` and `nfnetlink.h`.

use std::{ffi::CStr, io, time::Duration};

use libc::{
    NFNETLINK_V0, NFNL_MSG_BATCH_BEGIN, NFNL_MSG_BATCH_END, NFNL_SUBSYS_NFTABLES, NFPROTO_INET, NFPROTO_UNSPEC,
    NLA_ALIGNTO, NLA_F_NESTED, NLM_F_ACK, NLM_F_APPEND, NLM_F_CREATE, NLM_F_REQUEST, c_int, nlattr, nlmsghdr,
};
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketType,
    netlink::NETFILTER,
    sockopt::{Timeout, set_socket_timeout},
};

const ACK_TIMEOUT: Duration = Duration::from_secs(5);
/// The acknowledgement of a failed request quotes that request.
const MAX_ACK: usize = 4096;

/// A `struct nlattr`, its value and padding.
pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = (size_of::<nlattr>() + value.len()) as u16;
    let mut bytes = Vec::new();
    bytes.extend(length.to_ne_bytes());
    bytes.extend(kind.to_ne_bytes());
    bytes.extend(value);
    bytes.resize(bytes.len().next_multiple_of(NLA_ALIGNTO as usize), 0);
    bytes
}

pub fn number(kind: u16, value: c_int) -> Vec<u8> {
    attribute(kind, &value.to_be_bytes())
}

pub fn string(kind: u16, value: &CStr) -> Vec<u8> {
    attribute(kind, value.to_bytes_with_nul())
}

pub fn nested(kind: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    attribute(kind | NLA_F_NESTED as u16, &attributes.concat())
}

/// A request to create something in an nftables table for both IP versions, which the kernel is to acknowledge.
pub fn create_request(operation: c_int, attributes: &[Vec<u8>]) -> Vec<u8> {
    let header = Header {
        kind: (NFNL_SUBSYS_NFTABLES << 8) | operation,
        flags: NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_APPEND,
        family: NFPROTO_INET,
        resource_id: 0,
    };
    header.message(&attributes.concat())
}

/// The kernel applies all the requests of a batch, or none.
pub fn batch(requests: &[Vec<u8>]) -> Vec<u8> {
    let marker = |kind| {
        let header = Header {
            kind,
            flags: NLM_F_REQUEST,
            family: NFPROTO_UNSPEC,
            resource_id: NFNL_SUBSYS_NFTABLES,
        };
        header.message(&[])
    };
    [
        marker(NFNL_MSG_BATCH_BEGIN),
        requests.concat(),
        marker(NFNL_MSG_BATCH_END),
    ]
    .concat()
}

/// Succeeds once the kernel has acknowledged every request.
pub fn send_batch(requests: &[Vec<u8>]) -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, Some(NETFILTER))?;
    set_socket_timeout(&socket, Timeout::Recv, Some(ACK_TIMEOUT))?;
    rustix::net::send(&socket, &batch(requests), SendFlags::empty())?;

    for _ in requests {
        let mut ack = [0; MAX_ACK];
        rustix::net::recv(&socket, &mut ack[..], RecvFlags::empty())?;
        check_ack(&ack)?;
    }
    Ok(())
}

/// After its header, an acknowledgement has a `struct nlmsgerr`, which starts with zero or a negative `errno`.
fn check_ack(ack: &[u8; MAX_ACK]) -> io::Result<()> {
    let body = &ack[size_of::<nlmsghdr>()..];
    match c_int::from_ne_bytes([body[0], body[1], body[2], body[3]]) {
        0 => Ok(()),
        negative_errno => Err(io::Error::from_raw_os_error(-negative_errno)),
    }
}

/// The fields of `struct nlmsghdr` and `struct nfgenmsg` that differ between messages.
struct Header {
    kind: c_int,
    flags: c_int,
    family: c_int,
    resource_id: c_int,
}

impl Header {
    fn message(&self, attributes: &[u8]) -> Vec<u8> {
        const SEQUENCE_NUMBER: u32 = 0;
        const PORT_ID: u32 = 0;

        let mut payload = vec![self.family as u8, NFNETLINK_V0 as u8];
        payload.extend((self.resource_id as u16).to_be_bytes());
        payload.extend(attributes);

        let length = (size_of::<nlmsghdr>() + payload.len()) as u32;
        let mut bytes = Vec::new();
        bytes.extend(length.to_ne_bytes());
        bytes.extend((self.kind as u16).to_ne_bytes());
        bytes.extend((self.flags as u16).to_ne_bytes());
        bytes.extend(SEQUENCE_NUMBER.to_ne_bytes());
        bytes.extend(PORT_ID.to_ne_bytes());
        bytes.extend(payload);
        bytes
    }
}
