//! Verdicts on names, ports and addresses.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Endpoint, Host, HostPattern, Origin, Sourced,
    address::{self, Class, Range},
    environment::VariableName,
    host::WEB_PORTS,
    route::CredentialRoute,
};

/// Closed in `public` mode unless an entry names them: an agent is not to send mail from the operator's address.
const MAIL_PORTS: [u16; 3] = [25, 465, 587];

crate::word_enum! {
    /// Ordered from the narrowest to the widest.
    #[derive(JsonSchema)]
    Mode {
        /// Nothing is reachable.
        None = "none",
        /// Only the hosts on the allowlist.
        Allowlist = "allowlist",
        /// Any public address.
        Public = "public",
    }
}

crate::word_enum! {
    /// Which loopback ports a run can use on macOS, where they are the host's own. Ordered from the narrowest.
    #[derive(JsonSchema)]
    Loopback {
        /// Only those of host_ports and publish.
        Declared = "declared",
        /// All, and with them every local service of the host.
        Open = "open",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub mode: Sourced<Mode>,
    pub allow: Vec<Sourced<HostPattern>>,
    pub deny: Vec<Sourced<HostPattern>>,
    pub private_ranges: Vec<Sourced<Range>>,
    pub host_ports: Vec<Sourced<u16>>,
    pub publish: Vec<Sourced<u16>>,
    pub loopback: Sourced<Loopback>,
    pub registries: Sourced<bool>,
    pub routes: BTreeMap<VariableName, Sourced<CredentialRoute>>,
    /// The addresses of the machine that a gateway's container runs on. No setting opens them.
    #[serde(skip)]
    pub engine_host: Vec<IpAddr>,
}

/// Why a name and port may be reached. Its addresses have still to be judged.
#[derive(Debug, Clone, PartialEq)]
pub enum Permit {
    Listed(Sourced<HostPattern>),
    PublicMode,
}

impl Permit {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Listed(_) => "allowlist",
            Self::PublicMode => "mode-public",
        }
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Listed(entry) => format!("the allowlist has {} ({})", entry.value, entry.origin),
            Self::PublicMode => "network.mode is \"public\"".to_owned(),
        }
    }

    /// Whether the name may resolve to an address of this class.
    ///
    /// An exact entry may lead into the company's network. A registry is where the operator's own tools go already, so
    /// it may also lead to a reserved range, which package caches and VPN clients hand out.
    fn reaches(&self, class: Class) -> bool {
        let entry = match self {
            Self::Listed(entry) => Some(entry),
            Self::PublicMode => None,
        };
        match class {
            Class::Public => true,
            Class::Private => entry.is_some_and(|entry| entry.value.exact_host().is_some()),
            Class::Reserved => entry.is_some_and(|entry| matches!(entry.origin, Origin::Registry(_))),
            _ => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    Off(Origin),
    Denied(Sourced<HostPattern>),
    NotListed,
    MailPort,
    Loopback,
    Address(IpAddr, Class),
    OwnAddress(IpAddr),
}

impl Refusal {
    /// The stable name of the rule, as the journal stores it.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Off(_) => "mode-none",
            Self::Denied(_) => "deny",
            Self::NotListed => "not-on-allowlist",
            Self::MailPort => "mail-port",
            Self::Loopback | Self::Address(_, Class::Loopback) => "loopback",
            Self::Address(_, Class::Metadata) => "metadata-address",
            Self::Address(..) => "non-public-address",
            Self::OwnAddress(_) => "own-address",
        }
    }

    /// The same for a mission, whose operator grants nothing.
    pub fn explain_for_mission(&self, host: &Host, port: Option<u16>) -> String {
        let target = port.map_or_else(|| host.to_string(), |port| format!("{host}:{port}"));
        let what = match self {
            Self::MailPort => return format!("{target} is a mail port, which no mission reaches. Use another port"),
            Self::Loopback => "a loopback address".to_owned(),
            Self::Address(_, class) => format!("a {class} address"),
            Self::OwnAddress(_) => "an address of the engine's host".to_owned(),
            Self::Off(_) | Self::Denied(_) | Self::NotListed => return self.explain(host, port),
        };
        format!("{target} leads to {what}, and a mission reaches only the public internet. Use a public host")
    }

    /// The rule and the way forward. A look-up has no `port`.
    pub fn explain(&self, host: &Host, port: Option<u16>) -> String {
        let target = port.map_or_else(|| host.to_string(), |port| format!("{host}:{port}"));
        let entry = HostPattern::covering(&Endpoint {
            host: host.clone(),
            port: port.unwrap_or(443),
        });
        let is = |ip: &IpAddr| {
            if *host == Host::Ip(*ip) {
                format!("{target} is")
            } else {
                format!("{target} resolves to {ip},")
            }
        };
        match self {
            Self::Off(origin) => {
                format!(
                    "{target} is out of reach because network.mode is \"none\" ({origin}). To permit it, set the mode to \"allowlist\""
                )
            }
            Self::Denied(entry) => {
                format!(
                    "{target} matches {} in network.deny ({}). To permit it, remove that entry",
                    entry.value, entry.origin
                )
            }
            Self::NotListed => format!("{target} is not on the allowlist. To permit it: orion allow {entry}"),
            Self::MailPort => {
                format!("{target} is a mail port, which public mode leaves closed. To permit it: orion allow {entry}")
            }
            Self::Loopback | Self::Address(_, Class::Loopback) => format!(
                "{target} is the host's loopback, which the gateway never dials. To let one local port in: orion run --host-port {}",
                port.map_or_else(|| "PORT".to_owned(), |port| port.to_string())
            ),
            Self::Address(ip, class) if class.can_be_opened() => {
                format!(
                    "{} a {class} address. To permit it, add \"{ip}\" to network.private_ranges",
                    is(ip)
                )
            }
            Self::Address(ip, class) => {
                format!(
                    "{} a {class} address, which no setting opens. Use a host with a routable address",
                    is(ip)
                )
            }
            Self::OwnAddress(ip) => {
                format!(
                    "{} an address of this machine. To permit it, add \"{ip}\" to network.private_ranges",
                    is(ip)
                )
            }
        }
    }
}

impl Network {
    /// Judges a name and port. Nothing may be looked up before this has passed.
    pub fn judge(&self, host: &Host, port: u16) -> Result<Permit, Refusal> {
        if self.mode.value == Mode::None {
            return Err(Refusal::Off(self.mode.origin.clone()));
        }
        if let Some(entry) = self.deny.iter().find(|entry| entry.value.denies(host, port)) {
            return Err(Refusal::Denied(entry.clone()));
        }
        if host.is_loopback() {
            return Err(Refusal::Loopback);
        }
        if let Host::Ip(ip) = *host
            && !address::classify(ip).can_be_opened()
        {
            return Err(Refusal::Address(ip, address::classify(ip)));
        }
        // Of several entries, the one that reaches furthest decides.
        let listed = self
            .allow
            .iter()
            .filter(|entry| entry.value.allows(host, port))
            .cloned()
            .map(Permit::Listed);
        match (
            listed.min_by_key(|permit| [Class::Reserved, Class::Private].map(|class| !permit.reaches(class))),
            self.mode.value,
        ) {
            (Some(permit), _) => Ok(permit),
            (None, Mode::Public) if MAIL_PORTS.contains(&port) => Err(Refusal::MailPort),
            (None, Mode::Public) => Ok(Permit::PublicMode),
            (None, _) => Err(Refusal::NotListed),
        }
    }

    /// The ports that a name's direct listeners need, or why it has none.
    pub fn judge_name(&self, host: &Host) -> Result<BTreeSet<u16>, Refusal> {
        let listed = self.allow.iter().filter(|entry| entry.value.matches_host(host));
        let candidates: Vec<u16> = listed
            .flat_map(|entry| entry.value.allowed_ports())
            .copied()
            .chain(WEB_PORTS)
            .collect();
        let ports: BTreeSet<u16> = candidates
            .iter()
            .copied()
            .filter(|port| self.judge(host, *port).is_ok())
            .collect();
        if ports.is_empty() {
            self.judge(host, candidates[0]).map(|_| ports)
        } else {
            Ok(ports)
        }
    }

    /// Judges one address that a permitted name resolved to. `own` holds the host's addresses.
    pub fn judge_address(&self, permit: &Permit, ip: IpAddr, port: u16, own: &[IpAddr]) -> Result<(), Refusal> {
        let (class, ip) = (address::classify(ip), address::unwrap(ip));
        if let Some(entry) = self.deny.iter().find(|entry| entry.value.denies(&Host::Ip(ip), port)) {
            return Err(Refusal::Denied(entry.clone()));
        }
        match class {
            _ if !class.can_be_opened() => Err(Refusal::Address(ip, class)),
            _ if self.engine_host.contains(&ip) => Err(Refusal::OwnAddress(ip)),
            _ if self.private_ranges.iter().any(|range| range.value.contains(ip)) => Ok(()),
            _ if own.contains(&ip) => Err(Refusal::OwnAddress(ip)),
            _ if permit.reaches(class) => Ok(()),
            _ => Err(Refusal::Address(ip, class)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::policy::tests::policy;

    use super::*;

    fn network(json: &str) -> Network {
        policy(&format!(r#"{{"network": {json}}}"#)).network
    }

    fn rule(network: &Network, target: &str) -> &'static str {
        let Endpoint { host, port } = Endpoint::parse(target, 443).unwrap();
        network
            .judge(&host, port)
            .map_or_else(|refusal| refusal.code(), |permit| permit.code())
    }

    #[test]
    fn each_mode_judges_names_and_ports() {
        let lists =
            r#""allow": ["a.test", "*.b.test", "db.test:5432", "localhost"], "deny": ["x.b.test", "a.test:80"]"#;
        let [list, public, none] =
            ["allowlist", "public", "none"].map(|mode| network(&format!(r#"{{"mode": "{mode}", {lists}}}"#)));
        for (target, in_list, in_public) in [
            ("a.test", "allowlist", "allowlist"),
            ("a.test:80", "deny", "deny"),
            ("a.test:22", "not-on-allowlist", "mode-public"),
            ("y.b.test:80", "allowlist", "allowlist"),
            ("X.b.test.", "deny", "deny"),
            ("x.b.test:22", "deny", "deny"),
            ("db.test:5432", "allowlist", "allowlist"),
            ("db.test", "not-on-allowlist", "mode-public"),
            ("other.test:25", "not-on-allowlist", "mail-port"),
            ("localhost", "loopback", "loopback"),
            ("0x7f.1", "loopback", "loopback"),
            ("169.254.169.254:80", "metadata-address", "metadata-address"),
        ] {
            let verdicts = [&list, &public, &none].map(|network| rule(network, target));
            assert_eq!(verdicts, [in_list, in_public, "mode-none"], "{target}");
        }
    }

    #[test]
    fn only_an_exact_name_or_a_listed_range_reaches_a_private_address() {
        let network = network(
            r#"{"allow": ["*.corp.test", "mirror.corp.test"], "deny": ["10.9.9.9"],
                "private_ranges": ["10.20.0.0/16", "100.64.0.0/10", "169.0.0.0/8", "0.0.0.0/1"]}"#,
        );
        let own = [
            "192.168.1.5".parse().unwrap(),
            "10.20.0.1".parse().unwrap(),
            "223.1.1.1".parse().unwrap(),
        ];
        for (name, ip, expected) in [
            ("mirror.corp.test", "192.168.1.9", None),
            ("other.corp.test", "192.168.1.9", Some("non-public-address")),
            ("other.corp.test", "::ffff:192.168.1.9", Some("non-public-address")),
            ("mirror.corp.test", "198.51.100.1", Some("non-public-address")),
            ("mirror.corp.test", "192.168.1.5", Some("own-address")),
            ("mirror.corp.test", "223.1.1.1", Some("own-address")),
            ("other.corp.test", "10.20.0.1", None),
            ("mirror.corp.test", "10.9.9.9", Some("deny")),
            ("mirror.corp.test", "127.0.0.1", Some("loopback")),
            ("mirror.corp.test", "169.254.1.1", Some("non-public-address")),
            ("mirror.corp.test", "100.100.100.200", Some("metadata-address")),
        ] {
            let permit = network.judge(&name.parse().unwrap(), 443).unwrap();
            let verdict = network.judge_address(&permit, ip.parse().unwrap(), 443, &own);
            assert_eq!(verdict.err().map(|refusal| refusal.code()), expected, "{name} at {ip}");
        }
    }

    #[test]
    fn no_range_opens_the_engines_host() {
        let mut network = network(r#"{"mode": "public", "private_ranges": ["198.51.100.0/24"]}"#);
        network.engine_host = vec!["198.51.100.1".parse().unwrap()];
        let passes = |ip: &str| {
            network
                .judge_address(&Permit::PublicMode, ip.parse().unwrap(), 22, &[])
                .is_ok()
        };
        assert!(passes("198.51.100.2") && !passes("198.51.100.1") && !passes("::ffff:198.51.100.1"));
    }

    #[test]
    fn only_a_registry_reaches_a_reserved_address() {
        let mut network = network(r#"{"allow": ["mirror.test", "other.test"]}"#);
        network.allow(["mirror.test".parse().unwrap()], &Origin::Registry("npm".to_owned()));
        let passes = |name: &str, ip: &str| {
            let permit = network.judge(&name.parse().unwrap(), 443).unwrap();
            network
                .judge_address(&permit, ip.parse().unwrap(), 443, &["198.18.0.1".parse().unwrap()])
                .is_ok()
        };
        assert!(passes("mirror.test", "198.18.0.9") && !passes("other.test", "198.18.0.9"));
        assert!(
            ["198.18.0.1", "127.0.0.1", "169.254.169.254", "192.0.0.192"]
                .iter()
                .all(|ip| !passes("mirror.test", ip))
        );
    }

    #[test]
    fn a_name_gets_listeners_on_its_allowed_ports_only() {
        let network = network(r#"{"allow": ["a.test", "a.test:22", "db.test:5432"], "deny": ["a.test:80"]}"#);
        let ports = |name: &str| network.judge_name(&name.parse().unwrap());
        assert_eq!(ports("a.test"), Ok([22, 443].into()));
        assert_eq!(ports("db.test"), Ok([5432].into()));
        assert_eq!(ports("b.test"), Err(Refusal::NotListed));
    }
}
