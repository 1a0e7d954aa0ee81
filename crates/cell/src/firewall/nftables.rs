//! The requests that make an nftables table, chain and rules. The names are those of the kernel's `nf_tables.h`.

use std::{ffi::CStr, net::IpAddr};

use libc::{
    NF_ACCEPT, NF_DROP, NF_INET_LOCAL_OUT, NFPROTO_IPV4, NFPROTO_IPV6, NFT_CMP_EQ, NFT_META_L4PROTO, NFT_META_NFPROTO,
    NFT_META_OIF, NFT_MSG_NEWCHAIN, NFT_MSG_NEWRULE, NFT_MSG_NEWTABLE, NFT_PAYLOAD_NETWORK_HEADER,
    NFT_PAYLOAD_TRANSPORT_HEADER, NFT_REG_1, NFT_REG_VERDICT, c_int,
};

use super::netlink::{attribute, create_request, nested, number, string};

// The `libc` crate lacks the attributes' numbers.
const NFTA_TABLE_NAME: u16 = 1;
const NFTA_CHAIN_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_POLICY: u16 = 5;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;
const NFTA_HOOK_PRIORITY: u16 = 2;
const NFTA_RULE_TABLE: u16 = 1;
const NFTA_RULE_CHAIN: u16 = 2;
const NFTA_RULE_EXPRESSIONS: u16 = 4;
const NFTA_LIST_ELEM: u16 = 1;
const NFTA_EXPR_NAME: u16 = 1;
const NFTA_EXPR_DATA: u16 = 2;
const NFTA_META_DREG: u16 = 1;
const NFTA_META_KEY: u16 = 2;
const NFTA_PAYLOAD_DREG: u16 = 1;
const NFTA_PAYLOAD_BASE: u16 = 2;
const NFTA_PAYLOAD_OFFSET: u16 = 3;
const NFTA_PAYLOAD_LEN: u16 = 4;
const NFTA_CMP_SREG: u16 = 1;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_IMMEDIATE_DREG: u16 = 1;
const NFTA_IMMEDIATE_DATA: u16 = 2;
const NFTA_DATA_VALUE: u16 = 1;
const NFTA_DATA_VERDICT: u16 = 2;
const NFTA_VERDICT_CODE: u16 = 1;

/// The usual priority of a filter chain.
const NF_IP_PRI_FILTER: c_int = 0;

// Where the destination is in each kind of header, in bytes.
const IPV4_DESTINATION_OFFSET: c_int = 16;
const IPV6_DESTINATION_OFFSET: c_int = 24;
const DESTINATION_PORT_OFFSET: c_int = 2;

const TABLE: &CStr = c"orion";
const CHAIN: &CStr = c"output";

/// What a packet must have for a rule to apply.
pub enum Condition {
    /// It holds the interface's index.
    OutputInterface(u32),
    DestinationAddress(IpAddr),
    /// It holds an `IPPROTO_` number.
    Protocol(c_int),
    DestinationPort(u16),
}

pub fn new_table() -> Vec<u8> {
    create_request(NFT_MSG_NEWTABLE, &[string(NFTA_TABLE_NAME, TABLE)])
}

/// A chain that sees every packet that the pod sends, and drops those that no rule accepts.
pub fn new_output_chain_that_drops() -> Vec<u8> {
    let hook = [
        number(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT),
        number(NFTA_HOOK_PRIORITY, NF_IP_PRI_FILTER),
    ];
    let attributes = [
        string(NFTA_CHAIN_TABLE, TABLE),
        string(NFTA_CHAIN_NAME, CHAIN),
        nested(NFTA_CHAIN_HOOK, &hook),
        number(NFTA_CHAIN_POLICY, NF_DROP),
        string(NFTA_CHAIN_TYPE, c"filter"),
    ];
    create_request(NFT_MSG_NEWCHAIN, &attributes)
}

/// A rule that accepts the packets that meet all the conditions.
pub fn new_accept_rule(conditions: &[Condition]) -> Vec<u8> {
    let mut expressions: Vec<Vec<u8>> = conditions.iter().map(Condition::expressions).collect();
    expressions.push(accept());
    let attributes = [
        string(NFTA_RULE_TABLE, TABLE),
        string(NFTA_RULE_CHAIN, CHAIN),
        nested(NFTA_RULE_EXPRESSIONS, &expressions),
    ];
    create_request(NFT_MSG_NEWRULE, &attributes)
}

impl Condition {
    fn expressions(&self) -> Vec<u8> {
        match *self {
            Self::OutputInterface(index) => meta_equals(NFT_META_OIF, &index.to_ne_bytes()),
            Self::DestinationAddress(IpAddr::V4(address)) => {
                destination_equals(NFPROTO_IPV4, IPV4_DESTINATION_OFFSET, &address.octets())
            }
            Self::DestinationAddress(IpAddr::V6(address)) => {
                destination_equals(NFPROTO_IPV6, IPV6_DESTINATION_OFFSET, &address.octets())
            }
            Self::Protocol(protocol) => meta_equals(NFT_META_L4PROTO, &[protocol as u8]),
            Self::DestinationPort(port) => payload_equals(
                NFT_PAYLOAD_TRANSPORT_HEADER,
                DESTINATION_PORT_OFFSET,
                &port.to_be_bytes(),
            ),
        }
    }
}

/// The family is compared first, because the offset means something else in the other family's header.
fn destination_equals(family: c_int, offset: c_int, address: &[u8]) -> Vec<u8> {
    let has_family = meta_equals(NFT_META_NFPROTO, &[family as u8]);
    let has_address = payload_equals(NFT_PAYLOAD_NETWORK_HEADER, offset, address);
    [has_family, has_address].concat()
}

/// Loads a fact about the packet into a register, and compares it.
fn meta_equals(key: c_int, value: &[u8]) -> Vec<u8> {
    let load = [number(NFTA_META_DREG, NFT_REG_1), number(NFTA_META_KEY, key)];
    [expression(c"meta", &load), register_equals(value)].concat()
}

/// Loads bytes of one of the packet's headers into a register, and compares them.
fn payload_equals(header: c_int, offset: c_int, value: &[u8]) -> Vec<u8> {
    let load = [
        number(NFTA_PAYLOAD_DREG, NFT_REG_1),
        number(NFTA_PAYLOAD_BASE, header),
        number(NFTA_PAYLOAD_OFFSET, offset),
        number(NFTA_PAYLOAD_LEN, value.len() as c_int),
    ];
    [expression(c"payload", &load), register_equals(value)].concat()
}

fn register_equals(value: &[u8]) -> Vec<u8> {
    let comparison = [
        number(NFTA_CMP_SREG, NFT_REG_1),
        number(NFTA_CMP_OP, NFT_CMP_EQ),
        nested(NFTA_CMP_DATA, &[attribute(NFTA_DATA_VALUE, value)]),
    ];
    expression(c"cmp", &comparison)
}

fn accept() -> Vec<u8> {
    let verdict = nested(NFTA_DATA_VERDICT, &[number(NFTA_VERDICT_CODE, NF_ACCEPT)]);
    let store = [
        number(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT),
        nested(NFTA_IMMEDIATE_DATA, &[verdict]),
    ];
    expression(c"immediate", &store)
}

fn expression(name: &CStr, data: &[Vec<u8>]) -> Vec<u8> {
    nested(
        NFTA_LIST_ELEM,
        &[string(NFTA_EXPR_NAME, name), nested(NFTA_EXPR_DATA, data)],
    )
}
