//! The entries of `network.allow` and `network.deny`.

use std::{fmt, slice, str::FromStr};

use super::{
    endpoint::{Endpoint, split_port},
    error::{BadHost, Problem, QUOTED_LENGTH},
    name::{Host, Name},
};
use crate::{
    string_form::string_form,
    text::{one_line, without_password},
};

/// The ports that an entry without a port allows.
pub const WEB_PORTS: [u16; 2] = [80, 443];

/// `host` or `*.domain`, either with an optional `:port`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPattern {
    scope: Scope,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Scope {
    Exact(Host),
    /// The names below a domain, at any depth, but not the domain itself.
    Below(Name),
}

impl HostPattern {
    /// The narrowest entry that a person would write for `endpoint`.
    pub fn covering(endpoint: &Endpoint) -> Self {
        let needs_port = !WEB_PORTS.contains(&endpoint.port);
        Self {
            scope: Scope::Exact(endpoint.host.clone()),
            port: needs_port.then_some(endpoint.port),
        }
    }

    /// The one host that this matches, unless it has a wildcard.
    pub fn exact_host(&self) -> Option<&Host> {
        match &self.scope {
            Scope::Exact(host) => Some(host),
            Scope::Below(_) => None,
        }
    }

    /// A host that this matches, with which to ask for a verdict on the pattern as a whole.
    pub fn sample_host(&self) -> Host {
        match &self.scope {
            Scope::Exact(host) => host.clone(),
            Scope::Below(parent) => Host::Name(parent.any_child()),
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
        match &self.port {
            Some(port) => slice::from_ref(port),
            None => &WEB_PORTS,
        }
    }

    pub fn allows(&self, host: &Host, port: u16) -> bool {
        self.matches_host(host) && self.allowed_ports().contains(&port)
    }

    /// A denial without a port covers every port, because the wider reading is the safe one.
    pub fn denies(&self, host: &Host, port: u16) -> bool {
        self.matches_host(host) && self.port.is_none_or(|denied| denied == port)
    }
}

impl FromStr for HostPattern {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let authority = authority_of(text.trim())?;
        let (host, port) = split_port(authority)?;
        let scope = parse_scope(host, text)?;
        Ok(Self { scope, port })
    }
}

/// Takes the scheme and a bare final slash off a pasted URL, and refuses one that says more than a host and port.
fn authority_of(text: &str) -> Result<&str, BadHost> {
    let rest = without_scheme(text)?;
    let authority_end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    let (authority, path) = rest.split_at(authority_end);

    if let Some((_login, host)) = authority.rsplit_once('@') {
        // The error must not repeat the password.
        let redacted = format!("…@{host}");
        return Err(BadHost::new(&redacted, Problem::HasLogin { host: host.to_owned() }));
    }
    if text.parse::<ipnet::IpNet>().is_ok() {
        return Err(BadHost::new(text, Problem::AddressRange));
    }
    if !matches!(path, "" | "/") {
        let authority = one_line(authority, QUOTED_LENGTH);
        return Err(BadHost::new(text, Problem::HasPath { authority }));
    }
    Ok(authority)
}

fn without_scheme(text: &str) -> Result<&str, BadHost> {
    let Some((scheme, rest)) = text.split_once("://") else {
        return Ok(text);
    };
    match scheme.to_ascii_lowercase().as_str() {
        "http" | "https" => Ok(rest),
        _ => Err(BadHost::new(&without_password(text), Problem::OtherScheme)),
    }
}

/// Reads the `host` part of an entry. Errors quote the whole `entry`.
fn parse_scope(host: &str, entry: &str) -> Result<Scope, BadHost> {
    if host == "*" {
        return Err(BadHost::new(entry, Problem::MatchesEverything));
    }
    let parent = host.strip_prefix("*.");
    if parent.unwrap_or(host).contains('*') {
        return Err(BadHost::new(entry, Problem::MisplacedWildcard));
    }
    if let Some(parent) = parent {
        return match parent.parse()? {
            Host::Name(name) => Ok(Scope::Below(name)),
            Host::Ip(_) => Err(BadHost::new(entry, Problem::WildcardBeforeAddress)),
        };
    }
    if let Some(domain) = host.strip_prefix('.') {
        return Err(BadHost::new(
            entry,
            Problem::LeadingDot {
                domain: domain.to_owned(),
            },
        ));
    }
    Ok(Scope::Exact(host.parse()?))
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            Scope::Exact(host) => write!(f, "{host}")?,
            Scope::Below(parent) => write!(f, "*.{}", parent.as_str())?,
        }
        if let Some(port) = self.port {
            write!(f, ":{port}")?;
        }
        Ok(())
    }
}

string_form!(HostPattern);
