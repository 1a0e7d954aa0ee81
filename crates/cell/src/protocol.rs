//! What the relay in the agent's container and the listener in the gateway's agree on, and the files that set them up.

use orion_policy::config::NetworkConfig;
use serde::{Deserialize, Serialize};

/// The loopback port at which the running gateway says what it would do with an address.
pub const VERDICT_PORT: u16 = 61077;

/// For both containers: the certificate authorities that the operator's machine trusts.
pub const ROOTS_FILE: &str = "roots.pem";
/// In the agent's configuration: the [`RelaySettings`].
pub const RELAY_FILE: &str = "relay.json";
/// Among the gateway's secrets: the [`ListenerSettings`].
pub const LISTENER_FILE: &str = "door.json";

/// The number of hexadecimal digits in a cell's token.
pub const TOKEN_LENGTH: usize = 32;
pub const GREETING_LENGTH: usize = TOKEN_LENGTH + size_of::<u16>();

#[derive(Serialize, Deserialize)]
pub struct RelaySettings {
    #[serde(rename = "pass")]
    pub token: String,
    /// The loopback ports that lead to the gateway.
    pub ports: Vec<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct ListenerSettings {
    #[serde(rename = "pass")]
    pub token: String,
    pub network: NetworkConfig,
}

/// The first bytes of each connection to the gateway's container.
#[derive(Debug, PartialEq)]
pub struct Greeting<'a> {
    pub token: &'a [u8],
    /// The loopback port that the connection was made to in the agent's container.
    pub port: u16,
}

impl<'a> Greeting<'a> {
    pub fn encode(&self) -> Vec<u8> {
        [self.token, &self.port.to_be_bytes()].concat()
    }

    pub fn decode(bytes: &'a [u8; GREETING_LENGTH]) -> Self {
        let [token @ .., high, low] = bytes;
        let port = u16::from_be_bytes([*high, *low]);
        Self { token, port }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greeting_is_the_token_and_then_the_port_in_network_order() {
        let bytes = b"0123456789abcdef0123456789abcdef\x01\x02";
        let greeting = Greeting {
            token: b"0123456789abcdef0123456789abcdef",
            port: 0x0102,
        };

        assert_eq!(greeting.encode(), bytes);
        assert_eq!(Greeting::decode(bytes), greeting);
    }
}
