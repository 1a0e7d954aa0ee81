use super::*;

fn host(text: &str) -> Host {
    text.parse().unwrap()
}

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

fn wildcard_entry() -> Sourced<HostPattern> {
    Origin::Project.of("*.test".parse().unwrap())
}

#[test]
fn a_permit_names_its_rule() {
    assert_eq!(
        Permit::Listed(wildcard_entry()).explain(),
        "the allowlist has *.test (orion.json)"
    );
    assert_eq!(Permit::PublicMode.explain(), "network.mode is \"public\"");
}

#[test]
fn every_refusal_names_its_rule_and_the_way_forward() {
    let loopback = "is the host's loopback, which the gateway never dials. \
                    To let one local port in: orion run --host-port 25";

    for (refusal, expected) in [
        (
            Refusal::Off(Origin::Flag),
            "is out of reach because network.mode is \"none\" (flag). To permit it, set the mode to \"allowlist\"",
        ),
        (
            Refusal::Denied(wildcard_entry()),
            "matches *.test in network.deny (orion.json). To permit it, remove that entry",
        ),
        (
            Refusal::NotListed,
            "is not on the allowlist. To permit it: orion allow a.test:25",
        ),
        (
            Refusal::MailPort,
            "is a mail port, which public mode leaves closed. To permit it: orion allow a.test:25",
        ),
        (Refusal::Loopback, loopback),
        (Refusal::Address(ip("127.0.0.1"), Class::Loopback), loopback),
        (
            Refusal::Address(ip("10.0.0.1"), Class::Private),
            "resolves to 10.0.0.1, a private address. To permit it, add \"10.0.0.1\" to network.private_ranges",
        ),
        (
            Refusal::Address(ip("fe80::1"), Class::LinkLocal),
            "resolves to fe80::1, a link-local address, which no setting opens. Use a host with a routable address",
        ),
        (
            Refusal::OwnAddress(ip("10.0.0.1")),
            "resolves to 10.0.0.1, an address of this machine. \
             To permit it, add \"10.0.0.1\" to network.private_ranges",
        ),
    ] {
        assert_eq!(
            refusal.explain(&host("a.test"), Some(25)),
            format!("a.test:25 {expected}")
        );
    }
}

#[test]
fn an_address_is_not_said_to_resolve_to_itself() {
    let message = Refusal::Address(ip("10.0.0.1"), Class::Private).explain(&host("10.0.0.1"), Some(80));

    assert_eq!(
        message,
        "10.0.0.1:80 is a private address. To permit it, add \"10.0.0.1\" to network.private_ranges"
    );
}

#[test]
fn a_refused_look_up_names_no_port() {
    let not_listed = Refusal::NotListed.explain(&host("a.test"), None);
    let loopback = Refusal::Loopback.explain(&host("localhost"), None);

    assert_eq!(
        not_listed,
        "a.test is not on the allowlist. To permit it: orion allow a.test"
    );
    assert!(loopback.ends_with("orion run --host-port PORT"), "{loopback}");
}

#[test]
fn a_mission_is_sent_to_a_public_host() {
    let advice = "and a mission reaches only the public internet. Use a public host";

    for (refusal, destination) in [
        (Refusal::Loopback, "a loopback address"),
        (Refusal::Address(ip("10.0.0.1"), Class::Private), "a private address"),
        (Refusal::OwnAddress(ip("10.0.0.1")), "an address of the engine's host"),
    ] {
        let message = refusal.explain_for_mission(&host("a.test"), Some(80));
        assert_eq!(message, format!("a.test:80 leads to {destination}, {advice}"));
    }
}

#[test]
fn a_mission_is_sent_away_from_a_mail_port() {
    let message = Refusal::MailPort.explain_for_mission(&host("a.test"), Some(25));

    assert_eq!(
        message,
        "a.test:25 is a mail port, which no mission reaches. Use another port"
    );
}

#[test]
fn a_mission_gets_the_usual_message_for_a_configured_rule() {
    let host = host("a.test");

    for refusal in [
        Refusal::Off(Origin::Flag),
        Refusal::Denied(wildcard_entry()),
        Refusal::NotListed,
    ] {
        assert_eq!(refusal.explain_for_mission(&host, None), refusal.explain(&host, None));
    }
}
