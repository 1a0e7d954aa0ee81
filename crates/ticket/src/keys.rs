//! The keys that Orion keeps for itself, and those that it makes up.

use orion_policy::{TicketKey, key::BadKey};

/// It would give a ticket the integration's branch. Its lock is held during an integration.
pub const INTEGRATION: &str = "integration";
/// The ticket in which an integration's merges are tried.
pub const INTEGRATING: &str = "integrating";
/// A subcommand of `orion sandbox`, which takes a key in the same place.
const PRUNE: &str = "prune";

/// Without the characters that are easily taken for others.
const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
const MADE_UP_LENGTH: usize = 5;

pub(crate) fn is_reserved(key: &TicketKey) -> bool {
    [INTEGRATION, INTEGRATING, PRUNE]
        .iter()
        .any(|reserved| key.matches(reserved))
}

pub fn make_up() -> Result<TicketKey, BadKey> {
    let mut key = String::from("t-");
    for _ in 0..MADE_UP_LENGTH {
        key.push(char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]));
    }
    key.parse()
}
