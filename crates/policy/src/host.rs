//! Host names, addresses and the patterns that match them, each normalised once.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
    str::FromStr,
};

use crate::text::one_line;

/// The ports that an entry without one allows.
pub const WEB_PORTS: [u16; 2] = [80, 443];

/// A lower-case ASCII name without a final dot, or an address however it was spelled.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    Name(Name),
    Ip(IpAddr),
}

/// Made only by parsing a [`Host`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_below(&self, parent: &Name) -> bool {
        self.0.strip_suffix(&parent.0).is_some_and(|rest| rest.ends_with('.'))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` {problem}")]
pub struct BadHost {
    text: String,
    problem: String,
}

fn bad(text: &str, problem: impl Into<String>) -> BadHost {
    BadHost {
        text: one_line(text, 100),
        problem: problem.into(),
    }
}

impl Host {
    /// True for the names and addresses that mean "this machine".
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name.0 == "localhost" || name.0.ends_with(".localhost"),
            Self::Ip(ip) => ip.is_loopback() || ip.is_unspecified(),
        }
    }

    /// Without the brackets of an IPv6 address.
    pub fn bare(&self) -> String {
        match self {
            Self::Name(name) => name.0.clone(),
            Self::Ip(ip) => ip.to_string(),
        }
    }
}

impl FromStr for Host {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let invalid = || {
            bad(
                text,
                "is not a host name or address. Write one such as docs.example.com",
            )
        };
        if let Ok(ip) = text.parse::<Ipv6Addr>() {
            return Ok(Self::Ip(ip.to_canonical()));
        }
        if text.len() > 1024 || text.contains('%') {
            return Err(invalid());
        }
        // The URL standard's parser also reads the octal, hexadecimal and short spellings that resolvers accept.
        match url::Host::parse(text).map_err(|_| invalid())? {
            url::Host::Ipv4(ip) => Ok(Self::Ip(ip.into())),
            url::Host::Ipv6(ip) => Ok(Self::Ip(ip.to_canonical())),
            url::Host::Domain(domain) => {
                let name = domain.strip_suffix('.').unwrap_or(&domain);
                let is_label = |label: &str| {
                    (1..=63).contains(&label.len())
                        && label
                            .bytes()
                            .all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
                };
                let valid = name.len() <= 253 && !name.starts_with('-') && name.split('.').all(is_label);
                if valid {
                    Ok(Self::Name(Name(name.to_owned())))
                } else {
                    Err(invalid())
                }
            }
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(&name.0),
            Self::Ip(IpAddr::V4(ip)) => write!(f, "{ip}"),
            Self::Ip(IpAddr::V6(ip)) => write!(f, "[{ip}]"),
        }
    }
}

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
        Some(Self {
            host: url.host_str()?.parse().ok()?,
            port: url.port_or_known_default()?,
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn split_port(text: &str) -> Result<(&str, Option<u16>), BadHost> {
    if text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok() {
        return Ok((text, None));
    }
    let Some((host, port)) = text.rsplit_once(':') else {
        return Ok((text, None));
    };
    match port.parse::<u16>() {
        Ok(number) if number > 0 && !port.starts_with('+') => Ok((host, Some(number))),
        _ => Err(bad(
            text,
            "has no valid port. Write one from 1 to 65535, such as db.example.com:5432",
        )),
    }
}

/// An entry of `network.allow` or `network.deny`: `host`, `*.domain`, either with `:port`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPattern {
    scope: Scope,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Scope {
    Exact(Host),
    Below(Name),
}

impl HostPattern {
    /// The narrowest entry that a person would write for `endpoint`.
    pub fn covering(endpoint: &Endpoint) -> Self {
        Self {
            scope: Scope::Exact(endpoint.host.clone()),
            port: Some(endpoint.port).filter(|p| !WEB_PORTS.contains(p)),
        }
    }

    pub fn exact_host(&self) -> Option<&Host> {
        match &self.scope {
            Scope::Exact(host) => Some(host),
            Scope::Below(_) => None,
        }
    }

    /// A host that this matches, to ask about the pattern as a whole.
    pub fn sample_host(&self) -> Host {
        match &self.scope {
            Scope::Exact(host) => host.clone(),
            Scope::Below(parent) => Host::Name(Name(format!("any.{}", parent.0))),
        }
    }

    pub fn matches_host(&self, host: &Host) -> bool {
        match (&self.scope, host) {
            (Scope::Exact(exact), _) => exact == host,
            (Scope::Below(parent), Host::Name(name)) => name.is_below(parent),
            (Scope::Below(_), Host::Ip(_)) => false,
        }
    }

    pub fn allowed_ports(&self) -> &[u16] {
        if self.port.is_some() {
            self.port.as_slice()
        } else {
            &WEB_PORTS
        }
    }

    pub fn allows(&self, host: &Host, port: u16) -> bool {
        self.matches_host(host) && self.allowed_ports().contains(&port)
    }

    /// A denial without a port covers every port: the wider reading is the safe one.
    pub fn denies(&self, host: &Host, port: u16) -> bool {
        self.matches_host(host) && self.port.is_none_or(|denied| denied == port)
    }
}

/// Takes the scheme and a bare final slash off a pasted URL, and refuses one that says more than a host.
fn authority_of(text: &str) -> Result<&str, BadHost> {
    let rest = match text.split_once("://") {
        Some((scheme, rest)) if ["http", "https"].contains(&scheme.to_ascii_lowercase().as_str()) => rest,
        Some(_) => {
            return Err(bad(
                text,
                "is not an http or https URL. Write the host and its port, such as db.example.com:5432",
            ));
        }
        None => text,
    };
    let end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    let (authority, path) = rest.split_at(end);
    if let Some((_, host)) = authority.rsplit_once('@') {
        return Err(bad(
            &format!("…@{host}"),
            format!("holds a user name or password. Write the host alone: {host}"),
        ));
    }
    if text.parse::<ipnet::IpNet>().is_ok() {
        return Err(bad(
            text,
            "is an address range. Name single hosts here; ranges belong in network.private_ranges",
        ));
    }
    if !matches!(path, "" | "/") {
        let whole = one_line(authority, 100);
        return Err(bad(
            text,
            format!("has a path, but a rule covers a whole host. If that is meant, write {whole}"),
        ));
    }
    Ok(authority)
}

impl FromStr for HostPattern {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let (host, port) = split_port(authority_of(text.trim())?)?;
        let scope = match host.strip_prefix("*.") {
            _ if host == "*" => {
                return Err(bad(
                    text,
                    "would match every host. For that, set network.mode to \"public\"",
                ));
            }
            Some(parent) if !parent.contains('*') => match parent.parse()? {
                Host::Name(name) => Scope::Below(name),
                Host::Ip(_) => return Err(bad(text, "puts a wildcard before an address. Write the whole address")),
            },
            _ if host.contains('*') => {
                return Err(bad(
                    text,
                    "has a misplaced wildcard. Only a leading one works: *.example.com",
                ));
            }
            _ if host.starts_with('.') => {
                return Err(bad(
                    text,
                    format!(
                        "is ambiguous. Write {} for the host or *{host} for the names below it",
                        &host[1..]
                    ),
                ));
            }
            _ => Scope::Exact(host.parse()?),
        };
        Ok(Self { scope, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            Scope::Exact(host) => write!(f, "{host}")?,
            Scope::Below(name) => write!(f, "*.{}", name.0)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

crate::string_form!(HostPattern);

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn every_spelling_has_one_normal_form() {
        for (text, normal) in [
            ("Docs.Example.COM.", "docs.example.com"),
            (" https://docs.example.com/ ", "docs.example.com"),
            ("HTTP://docs.example.com:8080", "docs.example.com:8080"),
            ("*.Example.org:5432", "*.example.org:5432"),
            ("bücher.example", "xn--bcher-kva.example"),
            ("0x7f.1", "127.0.0.1"),
            ("2130706433:22", "127.0.0.1:22"),
            ("0177.0.0.1", "127.0.0.1"),
            ("[::ffff:7f00:1]:80", "127.0.0.1:80"),
            ("2001:DB8::1", "[2001:db8::1]"),
        ] {
            assert_eq!(text.parse::<HostPattern>().unwrap().to_string(), normal);
        }
    }

    #[test]
    fn what_could_be_read_two_ways_is_refused_with_advice() {
        for (text, advice) in [
            ("https://example.com/org/repo", "write example.com"),
            ("example.com?x", "has a path"),
            ("*", "\"public\""),
            ("a*.example.com", "misplaced wildcard"),
            (".example.com", "*.example.com"),
            ("10.0.0.0/8", "private_ranges"),
            ("example.com:0", "1 to 65535"),
            ("ssh://example.com", "host and its port"),
            ("a.example, b.example", "not a host"),
            ("exa%6dple.com", "not a host"),
            ("a..example", "not a host"),
            ("good.example\0.evil.example", "not a host"),
            ("", "not a host"),
        ] {
            let message = text.parse::<HostPattern>().unwrap_err().to_string();
            assert!(message.contains(advice), "{text}: {message}");
        }
    }

    #[test]
    fn a_pasted_password_is_not_repeated() {
        let message = "https://me:hunter2@example.com/"
            .parse::<HostPattern>()
            .unwrap_err()
            .to_string();
        assert!(!message.contains("hunter2"), "{message}");
    }

    #[test]
    fn a_wildcard_matches_whole_labels_below_its_domain() {
        let pattern: HostPattern = "*.example.org".parse().unwrap();
        let matches = |host: &str| pattern.matches_host(&host.parse().unwrap());
        assert!(matches("a.example.org") && matches("a.b.example.org"));
        assert!(!matches("example.org") && !matches("badexample.org") && !matches("a.example.org.test"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn normalising_twice_changes_nothing(text in "[a-cA-C0-9x.:*\\[\\]/ü。-]{1,14}") {
            if let Ok(pattern) = text.parse::<HostPattern>() {
                prop_assert_eq!(pattern.to_string().parse(), Ok(pattern));
            }
        }
    }
}
