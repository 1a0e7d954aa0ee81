//! Which hosts bypass a company proxy.

use ipnet::IpNet;
use orion_policy::{Endpoint, Host};

#[derive(Debug, PartialEq, Eq)]
pub enum Routing {
    Direct,
    ThroughProxy,
}

/// The entries of `NO_PROXY`: domains, addresses, either with a port, address ranges, and `*`.
#[derive(Default)]
pub struct NoProxy {
    entries: Vec<String>,
}

impl NoProxy {
    pub fn parse(list: &str) -> Self {
        let entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
        Self {
            entries: entries.map(str::to_lowercase).collect(),
        }
    }

    pub fn judge(&self, to: &Endpoint) -> Routing {
        if to.host.is_loopback() || self.entries.iter().any(|entry| covers(entry, to)) {
            Routing::Direct
        } else {
            Routing::ThroughProxy
        }
    }
}

fn covers(entry: &str, to: &Endpoint) -> bool {
    if entry == "*" {
        return true;
    }
    if let Host::Ip(address) = &to.host
        && let Ok(range) = entry.parse::<IpNet>()
    {
        return range.contains(address);
    }
    // `corp.test`, `.corp.test` and `*.corp.test` all mean the same. An entry without a port covers every port.
    let Ok(listed) = Endpoint::parse(entry.trim_start_matches(['*', '.']), to.port) else {
        return false;
    };
    listed.port == to.port && is_same_or_subdomain(&to.host, &listed.host)
}

fn is_same_or_subdomain(host: &Host, listed: &Host) -> bool {
    if host == listed {
        return true;
    }
    match (host, listed) {
        (Host::Name(name), Host::Name(domain)) => name.as_str().ends_with(&format!(".{}", domain.as_str())),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "Corp.test, .lab.test,*.x.test db.test:5432,10.0.0.0/8,192.0.2.1,,not/an/entry";

    fn judge(list: &str, target: &str) -> Routing {
        NoProxy::parse(list).judge(&Endpoint::parse(target, 443).unwrap())
    }

    #[test]
    fn listed_domains_ports_and_ranges_are_reached_directly() {
        let targets = [
            "corp.test",
            "corp.test:8080",
            "a.corp.test",
            "lab.test",
            "y.x.test",
            "db.test:5432",
            "10.1.2.3",
            "192.0.2.1",
        ];

        for target in targets {
            assert_eq!(judge(LIST, target), Routing::Direct, "{target}");
        }
    }

    #[test]
    fn everything_else_goes_through_the_proxy() {
        let targets = [
            "notcorp.test",
            "corp.test.other.test",
            "db.test",
            "other.test:5432",
            "192.0.2.10",
            "a.test:80",
        ];

        for target in targets {
            assert_eq!(judge(LIST, target), Routing::ThroughProxy, "{target}");
        }
    }

    #[test]
    fn loopback_is_reached_directly_without_being_listed() {
        for target in ["localhost", "127.0.0.1"] {
            assert_eq!(judge("", target), Routing::Direct, "{target}");
        }
    }

    #[test]
    fn a_star_covers_every_host() {
        for target in ["a.test", "192.0.2.1:22"] {
            assert_eq!(judge("*", target), Routing::Direct, "{target}");
        }
    }
}
