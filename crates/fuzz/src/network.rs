//! Targets for what the gateway reads from a sandbox.

use orion_gateway::{
    git_route::check_push,
    server_name::{self, Opening},
};
use orion_policy::{Endpoint, Host, HostPattern};

const HTTPS_PORT: u16 = 443;

/// Each of git's packets starts with its length, in this many hexadecimal digits.
const PACKET_LENGTH_DIGITS: usize = 4;
const FLUSH_PACKET: &[u8] = b"0000";

/// What was judged must be what is printed and dialled, so each form reads back as itself.
pub fn host(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(host) = text.parse::<Host>() {
        assert_eq!(host.to_string().parse().ok(), Some(host));
    }
    if let Ok(pattern) = text.parse::<HostPattern>() {
        assert_eq!(pattern.to_string().parse().ok(), Some(pattern));
    }
    if let Ok(endpoint) = Endpoint::parse(&text, HTTPS_PORT) {
        assert!(HostPattern::covering(&endpoint).allows(&endpoint.host, endpoint.port));

        // With another default port, the endpoint reads back only if its own port was printed.
        let other_default_port = 1;
        let read_back = Endpoint::parse(&endpoint.to_string(), other_default_port);
        assert_eq!(read_back.ok(), Some(endpoint));
    }
}

/// A TLS greeting is not taken for another protocol when only a part of it has arrived.
pub fn tls_greeting(input: &[u8]) {
    if matches!(server_name::read(input), Opening::Hello(_)) {
        let first_half = &input[..input.len() / 2];
        assert_ne!(server_name::read(first_half), Opening::NotTls);
    }
}

/// A push may change only one given branch, so one that passes for two different branches must change none.
pub fn git_push(input: &[u8]) {
    let passes_for = |branch| check_push(input, branch).is_ok();
    if passes_for("refs/heads/orion/T") && passes_for("refs/heads/main") {
        assert!(input.starts_with(FLUSH_PACKET) || input[PACKET_LENGTH_DIGITS..].starts_with(b"shallow "));
    }
}
