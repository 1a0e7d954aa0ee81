//! A host with a port.

use std::{fmt, net::Ipv6Addr, num::NonZeroU16};

use super::{
    error::{BadHost, Problem},
    name::Host,
};

/// Where a connection goes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    /// Reads `HOST[:PORT]`.
    pub fn parse(text: &str, default_port: u16) -> Result<Self, BadHost> {
        let (host, port) = split_port(text)?;
        Ok(Self {
            host: host.parse()?,
            port: port.unwrap_or(default_port),
        })
    }

    pub fn of_url(url: &url::Url) -> Option<Self> {
        let host = url.host_str()?.parse().ok()?;
        let port = url.port_or_known_default()?;
        Some(Self { host, port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Splits `HOST[:PORT]` into its two parts. The host is not checked.
pub(super) fn split_port(text: &str) -> Result<(&str, Option<u16>), BadHost> {
    let is_ipv6_without_port = text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok();
    if is_ipv6_without_port {
        return Ok((text, None));
    }
    let Some((host, digits)) = text.rsplit_once(':') else {
        return Ok((text, None));
    };
    match digits.parse::<NonZeroU16>() {
        // Rust's parser accepts a plus sign, which is no part of a port.
        Ok(port) if !digits.starts_with('+') => Ok((host, Some(port.get()))),
        _ => Err(BadHost::new(text, Problem::BadPort)),
    }
}
