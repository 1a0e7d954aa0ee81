//! What a pod's manifest tells Orion through the environment.

use std::{
    env,
    net::{IpAddr, SocketAddr},
};

use orion_engine::{DECOYS_VARIABLE, GATEWAY_VARIABLE, NODE_VARIABLE, PROCESSES_VARIABLE};

use crate::error::{Error, Result};

/// The address of the gateway's Service.
pub fn gateway_address() -> Result<IpAddr> {
    let address = env::var(GATEWAY_VARIABLE).map_err(Error::GatewayVariable)?;
    address.parse().map_err(Error::GatewayAddress)
}

/// `None` outside a pod.
pub fn node_address() -> Option<IpAddr> {
    env::var(NODE_VARIABLE).ok()?.parse().ok()
}

/// The limit that Orion must enforce itself. `None` outside a pod.
pub fn process_limit() -> Option<u64> {
    env::var(PROCESSES_VARIABLE).ok()?.parse().ok()
}

/// Live servers that the agent must not reach. There are none outside a pod.
pub fn decoys() -> Vec<SocketAddr> {
    let list = env::var(DECOYS_VARIABLE).unwrap_or_default();
    list.split_whitespace().filter_map(parse_decoy).collect()
}

/// The kubelet puts an IPv6 address in without the brackets that `SocketAddr` wants.
fn parse_decoy(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.rsplit_once(':')?;
    Some(SocketAddr::new(address.parse().ok()?, port.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoy_may_have_an_ipv6_address_without_brackets() {
        assert_eq!(
            parse_decoy("2001:db8::1:443"),
            Some("[2001:db8::1]:443".parse().unwrap())
        );
    }

    #[test]
    fn a_variable_that_was_not_replaced_is_no_decoy() {
        assert_eq!(parse_decoy("$(ORION_NODE):10250"), None);
    }
}
