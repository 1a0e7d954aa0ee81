use proptest::{prelude::*, test_runner::RngSeed};

use super::{Class::*, *};
use crate::host::Host;

fn class_of(address: &str) -> Class {
    classify(address.parse().unwrap())
}

fn assert_ends_are(class: Class, networks: &[&str]) {
    for text in networks {
        let network: IpNet = text.parse().unwrap();
        assert_eq!(classify(network.network()), class, "the first address of {network}");
        assert_eq!(classify(network.broadcast()), class, "the last address of {network}");
    }
}

/// The address `distance` places after `ip`.
fn offset(ip: IpAddr, distance: i32) -> IpAddr {
    match ip {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits().strict_add_signed(distance)).into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits().strict_add_signed(distance.into())).into(),
    }
}

#[test]
fn both_ends_of_every_special_range_are_classified() {
    assert_ends_are(
        Loopback,
        &[
            "0.0.0.0/8",
            "127.0.0.0/8",
            "::/128",
            "::1/128",
            "::ffff:127.0.0.0/104",
            "64:ff9b::7f00:0/104",
            "2002:7f00::/24",
        ],
    );
    assert_ends_are(
        Private,
        &[
            "10.0.0.0/8",
            "100.64.0.0/10",
            "172.16.0.0/12",
            "192.168.0.0/16",
            "fc00::/7",
            "::ffff:10.0.0.0/104",
        ],
    );
    assert_ends_are(LinkLocal, &["169.254.0.0/16", "fe80::/10"]);
    assert_ends_are(Multicast, &["224.0.0.0/4", "255.255.255.255/32", "ff00::/8"]);
    assert_ends_are(
        Metadata,
        &[
            "169.254.169.254/32",
            "169.254.170.2/32",
            "100.100.100.200/32",
            "168.63.129.16/32",
            "192.0.0.192/32",
            "fd00:ec2::254/128",
            "fd20:ce::254/128",
            "64:ff9b::a9fe:a9fe/128",
            "2002:a9fe:a9fe::/48",
            "::a9fe:a9fe/128",
        ],
    );
    assert_ends_are(
        Reserved,
        &[
            "192.0.0.0/24",
            "192.0.0.0/29",
            "192.0.0.8/30",
            "192.0.0.170/31",
            "192.0.2.0/24",
            "192.88.99.0/24",
            "198.18.0.0/15",
            "198.51.100.0/24",
            "203.0.113.0/24",
            "240.0.0.0/5",
            "100::/64",
            "100:0:0:1::/64",
            "2001:1::/32",
            "2001:2::/48",
            "2001:3::/32",
            "2001:4:112::/48",
            "2001:10::/28",
            "2001:20::/28",
            "2001:30::/28",
            "2001:db8::/32",
            "2002:808:808::/48",
            "3fff::/20",
            "5f00::/16",
            "fec0::/10",
            "64:ff9b:1::808:808/128",
            "2001::f7f7:f7f7/128",
        ],
    );
    assert_ends_are(
        Public,
        &[
            "1.0.0.0/8",
            "9.0.0.0/8",
            "11.0.0.0/8",
            "100.128.0.0/9",
            "172.32.0.0/11",
            "198.20.0.0/14",
            "223.0.0.0/8",
            "2600::/12",
            "192.31.196.0/24",
            "192.52.193.0/24",
            "192.175.48.0/24",
            "2620:4f:8000::/48",
            "64:ff9b::808:808/128",
        ],
    );
}

#[test]
fn every_range_stops_at_its_edges() {
    for (text, before, inside, after) in [
        ("10.0.0.0/8", Public, Private, Public),
        ("100.64.0.0/10", Public, Private, Public),
        ("100.100.100.200/32", Private, Metadata, Private),
        ("127.0.0.0/8", Public, Loopback, Public),
        ("168.63.129.16/32", Public, Metadata, Public),
        ("169.254.0.0/16", Public, LinkLocal, Public),
        ("169.254.169.254/32", LinkLocal, Metadata, LinkLocal),
        ("169.254.170.0/24", LinkLocal, Metadata, LinkLocal),
        ("172.16.0.0/12", Public, Private, Public),
        ("192.0.0.0/24", Public, Reserved, Public),
        ("192.0.0.192/32", Reserved, Metadata, Reserved),
        ("192.0.2.0/24", Public, Reserved, Public),
        ("192.88.99.0/24", Public, Reserved, Public),
        ("192.168.0.0/16", Public, Private, Public),
        ("198.18.0.0/15", Public, Reserved, Public),
        ("198.51.100.0/24", Public, Reserved, Public),
        ("203.0.113.0/24", Public, Reserved, Public),
        ("224.0.0.0/4", Public, Multicast, Reserved),
        ("2000::/3", Reserved, Public, Reserved),
        ("2001:db8::/32", Public, Reserved, Public),
        ("3fff::/20", Public, Reserved, Public),
        ("fc00::/7", Reserved, Private, Reserved),
        ("fd00:c1::a9fe:a9fe/128", Private, Metadata, Private),
        ("fd00:ec2::/32", Private, Metadata, Private),
        ("fd20:ce::254/128", Private, Metadata, Private),
        ("fe80::/10", Reserved, LinkLocal, Reserved),
    ] {
        let network: IpNet = text.parse().unwrap();

        assert_eq!(classify(offset(network.network(), -1)), before, "before {network}");
        assert_ends_are(inside, &[text]);
        assert_eq!(classify(offset(network.broadcast(), 1)), after, "after {network}");
    }
}

#[test]
fn ranges_at_the_ends_of_the_address_space_and_around_tunnels_stop_at_their_edges() {
    for (address, class) in [
        ("1.0.0.0", Public),
        ("255.255.255.254", Reserved),
        ("feff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", Reserved),
        ("2000:ffff:ffff:ffff:ffff:ffff:ffff:ffff", Public),
        ("2001:1ff:ffff:ffff:ffff:ffff:ffff:ffff", Reserved),
        ("2001:200::", Public),
        ("2001:ffff:ffff:ffff:ffff:ffff:ffff:ffff", Public),
        ("2003::", Public),
    ] {
        assert_eq!(class_of(address), class, "{address}");
    }
}

#[test]
fn a_tunnel_is_reserved_unless_it_leads_to_an_address_that_nothing_opens() {
    for (form, to_metadata, to_private) in [
        ("6to4", "2002:a9fe:a9fe::", "2002:a00:1::"),
        ("Teredo", "2001::5601:5601", "2001::f5ff:fffe"),
        ("IPv4-compatible", "::a9fe:a9fe", "::a00:1"),
        ("IPv4-translated", "::ffff:0:a9fe:a9fe", "::ffff:0:a00:1"),
        ("local NAT64", "64:ff9b:1::a9fe:a9fe", "64:ff9b:1::a00:1"),
    ] {
        assert_eq!(class_of(to_metadata), Metadata, "{form}");
        assert_eq!(class_of(to_private), Reserved, "{form}");
    }
}

#[test]
fn only_mapped_and_nat64_addresses_are_unwrapped() {
    for (address, expected) in [
        ("10.1.2.3", "10.1.2.3"),
        ("::ffff:a01:203", "10.1.2.3"),
        ("64:ff9b::a01:203", "10.1.2.3"),
        ("2002:a01:203::", "2002:a01:203::"),
    ] {
        assert_eq!(canonical(address.parse().unwrap()).to_string(), expected);
    }
}

#[test]
fn each_class_has_a_name_and_says_whether_it_can_be_opened() {
    for (class, name, can_be_opened) in [
        (Public, "public", true),
        (Private, "private", true),
        (Reserved, "reserved", true),
        (Loopback, "loopback", false),
        (LinkLocal, "link-local", false),
        (Metadata, "cloud metadata", false),
        (Multicast, "multicast", false),
    ] {
        assert_eq!(class.to_string(), name);
        assert_eq!(class.can_be_opened(), can_be_opened, "{name}");
    }
}

#[test]
fn a_range_is_a_network_or_one_address() {
    for (text, shown) in [
        ("10.20.0.5", "10.20.0.5/32"),
        (" 10.0.0.0/8 ", "10.0.0.0/8"),
        ("224.0.0.0/7", "224.0.0.0/7"),
        ("0.0.0.0/0", "0.0.0.0/0"),
        ("::/8", "::/8"),
    ] {
        assert_eq!(text.parse::<Range>().unwrap().to_string(), shown);
    }
}

#[test]
fn a_range_that_could_not_mean_what_it_says_is_refused() {
    for (text, problem) in [
        ("corp.test", "is not an address range. Write one such as 10.20.0.0/16"),
        (
            "10.20.0.5/16",
            "is ambiguous. Write 10.20.0.0/16 for the range or 10.20.0.5 for one address",
        ),
        (
            "127.0.0.0/8",
            "is a loopback range, which no setting opens. For a local service use network.host_ports",
        ),
    ] {
        assert_eq!(
            text.parse::<Range>().unwrap_err().to_string(),
            format!("`{text}` {problem}")
        );
    }
}

#[test]
fn a_range_contains_its_own_addresses_only() {
    let range: Range = "10.20.0.0/16".parse().unwrap();

    assert!(range.contains("10.20.255.255".parse().unwrap()));
    assert!(!range.contains("10.21.0.0".parse().unwrap()));
}

/// The ways to write `ip` that resolvers accept, beside the usual one.
fn spellings(ip: Ipv4Addr) -> [String; 6] {
    let [a, b, c, d] = ip.octets();
    let bits = ip.to_bits();
    [
        format!("{bits}"),
        format!("{bits:#x}"),
        format!("0{a:o}.0{b:o}.{c:#x}.{d}."),
        format!("{a}.{}", bits & 0xff_ffff),
        format!("[::ffff:{ip}]"),
        format!("64:ff9b::{:x}:{:x}", bits >> 16, bits & 0xffff),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_class_does_not_depend_on_the_spelling(row in 0..V4_BLOCKS.len(), host_bits: u32) {
        let IpNet::V4(network) = V4_BLOCKS[row].network else {
            panic!("row {row} is not an IPv4 block");
        };
        let ip = network.addr() | (network.hostmask() & Ipv4Addr::from_bits(host_bits));

        for spelling in spellings(ip) {
            let Ok(Host::Ip(parsed)) = spelling.parse() else {
                panic!("{spelling} was not read as an address");
            };
            prop_assert_eq!(classify(parsed), classify(ip.into()));
            prop_assert_ne!(classify(parsed), Public);
        }
    }
}
