//! A pod's own firewall: nothing leaves but over loopback, or for the gateway's port.
//!
//! The gateway's image has no `nft`, so this speaks nftables' netlink protocol. The rules belong to the pod's network
//! namespace, and only `NET_ADMIN` can change them. In `nft`'s language, and for IPv4, they are:
//!
//! ```text
//! table inet orion {
//!     chain output {
//!         type filter hook output priority 0; policy drop;
//!         oif lo accept
//!         ip daddr GATEWAY tcp dport 61000 accept
//!         meta l4proto ipv6-icmp accept
//!     }
//! }
//! ```

mod netlink;
mod nftables;

use std::net::IpAddr;

use nftables::Condition;
use orion_engine::GATEWAY_PORT;

use crate::error::{Error, Result};

/// The loopback interface has this index in every network namespace.
const LOOPBACK_INDEX: u32 = 1;

pub fn allow_only(gateway: IpAddr) -> Result<()> {
    netlink::send_batch(&requests(gateway)).map_err(Error::Firewall)
}

fn requests(gateway: IpAddr) -> Vec<Vec<u8>> {
    vec![
        nftables::new_table(),
        nftables::new_output_chain_that_drops(),
        nftables::new_accept_rule(&[Condition::OutputInterface(LOOPBACK_INDEX)]),
        nftables::new_accept_rule(&[
            Condition::DestinationAddress(gateway),
            Condition::Protocol(libc::IPPROTO_TCP),
            Condition::DestinationPort(GATEWAY_PORT),
        ]),
        // IPv6 finds its neighbours by ICMP. No process in the pod can make a socket for that.
        nftables::new_accept_rule(&[Condition::Protocol(libc::IPPROTO_ICMPV6)]),
    ]
}

/// The expected files hold the messages in hexadecimal, a paragraph each. Headers are in the processor's byte order.
#[cfg(test)]
#[cfg(target_endian = "little")]
mod tests {
    use super::*;

    fn sent_for(gateway: &str) -> String {
        hex::encode(netlink::batch(&requests(gateway.parse().unwrap())))
    }

    fn without_spaces(text: &str) -> String {
        text.split_whitespace().collect()
    }

    #[test]
    fn the_messages_for_an_ipv4_gateway_are_the_known_ones() {
        assert_eq!(sent_for("198.51.100.7"), without_spaces(include_str!("ipv4.hex")));
    }

    #[test]
    fn the_messages_for_an_ipv6_gateway_are_the_known_ones() {
        assert_eq!(sent_for("2001:db8::7"), without_spaces(include_str!("ipv6.hex")));
    }
}
