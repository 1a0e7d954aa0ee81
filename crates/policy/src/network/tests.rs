//! The addresses here are only judged as values. Nothing is dialled.

use serde_json::{Value, json};

use super::*;
use crate::{host::Endpoint, testing::policy};

/// What [`address_verdict`] gives for an address that may be dialled.
const PASSES: &str = "passes";

fn network(settings: Value) -> Network {
    policy(&json!({"network": settings}).to_string()).network
}

fn npm() -> Origin {
    Origin::Registry("npm".to_owned())
}

/// The code of the rule that decides on `target`.
fn verdict(network: &Network, target: &str) -> &'static str {
    let Endpoint { host, port } = Endpoint::parse(target, 443).unwrap();
    match network.judge(&host, port) {
        Ok(permit) => permit.code(),
        Err(refusal) => refusal.code(),
    }
}

/// The code of the rule that refuses a permitted `name` that resolves to `ip`, or [`PASSES`].
fn address_verdict(network: &Network, name: &str, ip: &str, own: &[&str]) -> &'static str {
    let own: Vec<IpAddr> = own.iter().map(|ip| ip.parse().unwrap()).collect();
    let permit = network.judge(&name.parse().unwrap(), 443).unwrap();
    match network.judge_address(&permit, ip.parse().unwrap(), 443, &own) {
        Ok(()) => PASSES,
        Err(refusal) => refusal.code(),
    }
}

#[test]
fn each_mode_judges_names_and_ports() {
    let in_mode = |mode: &str| {
        network(json!({
            "mode": mode,
            "allow": ["a.test", "*.b.test", "db.test:5432", "mail.test:25", "localhost", "10.0.0.1"],
            "deny": ["x.b.test", "a.test:80"],
        }))
    };

    for (target, with_allowlist, with_public) in [
        ("a.test", "allowlist", "allowlist"),
        ("a.test:80", "deny", "deny"),
        ("a.test:22", "not-on-allowlist", "mode-public"),
        ("y.b.test:80", "allowlist", "allowlist"),
        ("X.b.test.", "deny", "deny"),
        ("x.b.test:22", "deny", "deny"),
        ("db.test:5432", "allowlist", "allowlist"),
        ("db.test", "not-on-allowlist", "mode-public"),
        ("mail.test:25", "allowlist", "allowlist"),
        ("other.test:25", "not-on-allowlist", "mail-port"),
        ("other.test:465", "not-on-allowlist", "mail-port"),
        ("other.test:587", "not-on-allowlist", "mail-port"),
        ("10.0.0.1", "allowlist", "allowlist"),
        ("localhost", "loopback", "loopback"),
        ("0x7f.1", "loopback", "loopback"),
        ("169.254.169.254:80", "metadata-address", "metadata-address"),
    ] {
        assert_eq!(verdict(&in_mode("allowlist"), target), with_allowlist, "{target}");
        assert_eq!(verdict(&in_mode("public"), target), with_public, "{target}");
        assert_eq!(verdict(&in_mode("none"), target), "mode-none", "{target}");
    }
}

#[test]
fn only_an_exact_name_or_a_listed_range_reaches_a_private_address() {
    let network = network(json!({
        "allow": ["*.corp.test", "mirror.corp.test"],
        "deny": ["10.9.9.9"],
        "private_ranges": ["10.20.0.0/16", "100.64.0.0/10", "169.0.0.0/8", "0.0.0.0/1"],
    }));
    let own = ["192.168.1.5", "10.20.0.1", "223.1.1.1"];

    for (name, ip, expected) in [
        ("mirror.corp.test", "192.168.1.9", PASSES),
        ("other.corp.test", "223.1.1.2", PASSES),
        ("other.corp.test", "192.168.1.9", "non-public-address"),
        ("other.corp.test", "::ffff:192.168.1.9", "non-public-address"),
        ("mirror.corp.test", "198.51.100.1", "non-public-address"),
        ("mirror.corp.test", "192.168.1.5", "own-address"),
        ("mirror.corp.test", "223.1.1.1", "own-address"),
        ("other.corp.test", "10.20.0.1", PASSES),
        ("mirror.corp.test", "10.9.9.9", "deny"),
        ("mirror.corp.test", "::ffff:10.9.9.9", "deny"),
        ("mirror.corp.test", "127.0.0.1", "loopback"),
        ("mirror.corp.test", "169.254.1.1", "non-public-address"),
        ("mirror.corp.test", "100.100.100.200", "metadata-address"),
    ] {
        assert_eq!(address_verdict(&network, name, ip, &own), expected, "{name} at {ip}");
    }
}

#[test]
fn public_mode_reaches_only_public_addresses() {
    let network = network(json!({"mode": "public"}));

    for (ip, expected) in [
        ("223.1.1.1", PASSES),
        ("10.0.0.1", "non-public-address"),
        ("198.18.0.1", "non-public-address"),
    ] {
        assert_eq!(address_verdict(&network, "a.test", ip, &[]), expected, "{ip}");
    }
}

#[test]
fn no_range_opens_the_engines_host() {
    let mut network = network(json!({"mode": "public", "private_ranges": ["198.51.100.0/24"]}));
    network.engine_host = vec!["198.51.100.1".parse().unwrap()];

    for (ip, expected) in [
        ("198.51.100.2", PASSES),
        ("198.51.100.1", "own-address"),
        ("::ffff:198.51.100.1", "own-address"),
    ] {
        assert_eq!(address_verdict(&network, "a.test", ip, &[]), expected, "{ip}");
    }
}

#[test]
fn only_a_registry_reaches_a_reserved_address() {
    let mut network = network(json!({"allow": ["mirror.test", "other.test"]}));
    network.allow(["mirror.test".parse().unwrap()], &npm());

    for (name, ip, expected) in [
        ("mirror.test", "198.18.0.9", PASSES),
        ("other.test", "198.18.0.9", "non-public-address"),
        ("mirror.test", "198.18.0.1", "own-address"),
        ("mirror.test", "127.0.0.1", "loopback"),
        ("mirror.test", "169.254.169.254", "metadata-address"),
        ("mirror.test", "192.0.0.192", "metadata-address"),
    ] {
        assert_eq!(
            address_verdict(&network, name, ip, &["198.18.0.1"]),
            expected,
            "{name} at {ip}"
        );
    }
}

#[test]
fn of_equal_entries_the_first_is_the_permit() {
    let mut network = network(json!({"allow": ["a.test"]}));
    network.allow(["a.test".parse().unwrap()], &Origin::Grant);

    let permit = network.judge(&"a.test".parse().unwrap(), 443);

    assert_eq!(
        permit,
        Ok(Permit::Listed(Origin::Operator.of("a.test".parse().unwrap())))
    );
}

#[test]
fn a_host_is_listed_once_for_each_origin() {
    let host: HostPattern = "a.test".parse().unwrap();
    let mut network = Network {
        allow: Vec::new(),
        ..Network::default()
    };

    for origin in [Origin::Grant, npm(), Origin::Grant] {
        network.allow([host.clone()], &origin);
    }

    assert_eq!(network.allow, [Origin::Grant.of(host.clone()), npm().of(host)]);
}

#[test]
fn a_name_gets_listeners_on_its_allowed_ports_only() {
    let network = network(json!({"allow": ["a.test", "a.test:22", "db.test:5432"], "deny": ["a.test:80"]}));
    let ports = |name: &str| network.judge_name(&name.parse().unwrap());

    assert_eq!(ports("a.test"), Ok([22, 443].into()));
    assert_eq!(ports("db.test"), Ok([5432].into()));
    assert_eq!(ports("b.test"), Err(Refusal::NotListed));
}

#[test]
fn a_name_without_listeners_is_refused_for_its_listed_port() {
    let network = network(json!({"allow": ["db.test:5432"], "deny": ["db.test:5432"]}));

    let refusal = network.judge_name(&"db.test".parse().unwrap()).unwrap_err();

    assert_eq!(refusal.code(), "deny");
}
