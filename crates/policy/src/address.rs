//! The one address classifier, after IANA's special-purpose registries for IPv4 and IPv6.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::IpNet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Globally routable.
    Public,
    /// Private-use, shared (carrier NAT) or unique-local: where company mirrors live.
    Private,
    /// Set aside for documentation, benchmarks and protocols.
    Reserved,
    Loopback,
    LinkLocal,
    /// A cloud provider's instance metadata or platform service.
    Metadata,
    Multicast,
}

impl Class {
    /// Whether `network.private_ranges` can open addresses of this class.
    pub fn can_be_opened(self) -> bool {
        matches!(self, Self::Public | Self::Private | Self::Reserved)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "public",
            Self::Private => "private",
            Self::Reserved => "reserved",
            Self::Loopback => "loopback",
            Self::LinkLocal => "link-local",
            Self::Metadata => "cloud metadata",
            Self::Multicast => "multicast",
        })
    }
}

/// The first match decides. Anycast service addresses inside 192.0.0.0/24 and 2001::/23 count as reserved although
/// IANA calls them reachable: the nearest instance is usually the local network's own equipment.
const V4: &[([u8; 4], u32, Class)] = &[
    ([169, 254, 169, 254], 32, Class::Metadata),
    ([169, 254, 170, 0], 24, Class::Metadata),
    ([100, 100, 100, 200], 32, Class::Metadata),
    ([168, 63, 129, 16], 32, Class::Metadata),
    ([192, 0, 0, 192], 32, Class::Metadata),
    ([0, 0, 0, 0], 8, Class::Loopback),
    ([10, 0, 0, 0], 8, Class::Private),
    ([100, 64, 0, 0], 10, Class::Private),
    ([127, 0, 0, 0], 8, Class::Loopback),
    ([169, 254, 0, 0], 16, Class::LinkLocal),
    ([172, 16, 0, 0], 12, Class::Private),
    ([192, 0, 0, 0], 24, Class::Reserved),
    ([192, 0, 2, 0], 24, Class::Reserved),
    ([192, 88, 99, 0], 24, Class::Reserved),
    ([192, 168, 0, 0], 16, Class::Private),
    ([198, 18, 0, 0], 15, Class::Reserved),
    ([198, 51, 100, 0], 24, Class::Reserved),
    ([203, 0, 113, 0], 24, Class::Reserved),
    ([224, 0, 0, 0], 4, Class::Multicast),
    ([255, 255, 255, 255], 32, Class::Multicast),
    ([240, 0, 0, 0], 4, Class::Reserved),
];

const V6: &[([u16; 8], u32, Class)] = &[
    ([0xfd00, 0xec2, 0, 0, 0, 0, 0, 0], 32, Class::Metadata),
    ([0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254], 128, Class::Metadata),
    ([0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe], 128, Class::Metadata),
    ([0, 0, 0, 0, 0, 0, 0, 0], 127, Class::Loopback),
    ([0xfc00, 0, 0, 0, 0, 0, 0, 0], 7, Class::Private),
    ([0xfe80, 0, 0, 0, 0, 0, 0, 0], 10, Class::LinkLocal),
    ([0xff00, 0, 0, 0, 0, 0, 0, 0], 8, Class::Multicast),
    ([0x2001, 0, 0, 0, 0, 0, 0, 0], 23, Class::Reserved),
    ([0x2001, 0xdb8, 0, 0, 0, 0, 0, 0], 32, Class::Reserved),
    ([0x2002, 0, 0, 0, 0, 0, 0, 0], 16, Class::Reserved),
    ([0x3fff, 0, 0, 0, 0, 0, 0, 0], 20, Class::Reserved),
    ([0x2000, 0, 0, 0, 0, 0, 0, 0], 3, Class::Public),
];

/// The IPv4 address that an IPv6 address only carries (mapped or NAT64), else the address itself.
pub fn unwrap(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V6(v6)
            if matches!(
                v6.segments(),
                [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..]
            ) =>
        {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => ip,
    }
}

/// The IPv4 address inside the other transition forms. They are never public, but may hide something worse.
fn tunnelled(ip: Ipv6Addr) -> Option<Ipv4Addr> {
    let bits = ip.to_bits();
    let inner = match ip.segments() {
        [0x2002, ..] => bits >> 80,
        [0x2001, 0, ..] => !bits,
        [0, 0, 0, 0, 0 | 0xffff, 0, ..] | [0x64, 0xff9b, 1, ..] => bits,
        _ => return None,
    };
    Some(Ipv4Addr::from_bits(inner as u32))
}

pub fn classify(ip: IpAddr) -> Class {
    match unwrap(ip) {
        IpAddr::V4(ip) => V4
            .iter()
            .find(|(net, prefix, _)| (ip.to_bits() ^ u32::from_be_bytes(*net)).leading_zeros() >= *prefix)
            .map_or(Class::Public, |row| row.2),
        IpAddr::V6(ip) => {
            let hidden = tunnelled(ip)
                .map(|inner| classify(inner.into()))
                .filter(|class| !class.can_be_opened());
            hidden.unwrap_or_else(|| {
                V6.iter()
                    .find(|(net, prefix, _)| (ip.to_bits() ^ Ipv6Addr::from(*net).to_bits()).leading_zeros() >= *prefix)
                    .map_or(Class::Reserved, |row| row.2)
            })
        }
    }
}

/// An entry of `network.private_ranges`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range(IpNet);

impl Range {
    pub fn contains(&self, ip: IpAddr) -> bool {
        self.0.contains(&ip)
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let net = text
            .parse::<IpNet>()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
            .map_err(|_| format!("`{text}` is not an address range. Write one such as 10.20.0.0/16"))?;
        if net != net.trunc() {
            return Err(format!(
                "`{text}` is ambiguous. Write {} for the range or {} for one address",
                net.trunc(),
                net.addr()
            ));
        }
        let class = classify(net.network());
        if !class.can_be_opened() && net.prefix_len() >= 8 && classify(net.broadcast()) == class {
            return Err(format!(
                "`{text}` is a {class} range, which no setting opens. For a local service use network.host_ports"
            ));
        }
        Ok(Self(net))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::string_form!(Range);

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Class::*, *};
    use crate::Host;

    #[test]
    fn both_ends_of_every_special_range_are_classified() {
        let table = [
            (
                Loopback,
                "0.0.0.0/8 127.0.0.0/8 ::/128 ::1/128 ::ffff:127.0.0.0/104 64:ff9b::7f00:0/104 2002:7f00::/24",
            ),
            (
                Private,
                "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 fc00::/7 ::ffff:10.0.0.0/104",
            ),
            (LinkLocal, "169.254.0.0/16 fe80::/10"),
            (Multicast, "224.0.0.0/4 255.255.255.255/32 ff00::/8"),
            (
                Metadata,
                "169.254.169.254/32 169.254.170.2/32 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32",
            ),
            (
                Metadata,
                "fd00:ec2::254/128 fd20:ce::254/128 64:ff9b::a9fe:a9fe/128 2002:a9fe:a9fe::/48 ::a9fe:a9fe/128",
            ),
            (
                Reserved,
                "192.0.0.0/24 192.0.0.0/29 192.0.0.8/30 192.0.0.170/31 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15",
            ),
            (
                Reserved,
                "198.51.100.0/24 203.0.113.0/24 240.0.0.0/5 100::/64 100:0:0:1::/64 2001:1::/32 2001:2::/48 2001:3::/32",
            ),
            (
                Reserved,
                "2001:4:112::/48 2001:10::/28 2001:20::/28 2001:30::/28 2001:db8::/32 2002:808:808::/48 3fff::/20",
            ),
            (
                Reserved,
                "5f00::/16 fec0::/10 64:ff9b:1::808:808/128 2001::f7f7:f7f7/128",
            ),
            (
                Public,
                "1.0.0.0/8 9.0.0.0/8 11.0.0.0/8 100.128.0.0/9 172.32.0.0/11 198.20.0.0/14 223.0.0.0/8 2600::/12",
            ),
            (
                Public,
                "192.31.196.0/24 192.52.193.0/24 192.175.48.0/24 2620:4f:8000::/48 64:ff9b::808:808/128",
            ),
        ];
        for (class, nets) in table {
            for net in nets.split(' ').map(|net| net.parse::<IpNet>().unwrap()) {
                assert_eq!(
                    [classify(net.network()), classify(net.broadcast())],
                    [class; 2],
                    "{net}"
                );
            }
        }
    }

    #[test]
    fn a_range_that_could_not_mean_what_it_says_is_refused() {
        assert!("10.20.0.5/16".parse::<Range>().unwrap_err().contains("10.20.0.0/16"));
        assert!("127.0.0.0/8".parse::<Range>().unwrap_err().contains("host_ports"));
        assert_eq!("10.20.0.5".parse::<Range>().unwrap().to_string(), "10.20.0.5/32");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_class_does_not_depend_on_the_spelling(row in 0..V4.len(), noise: u32) {
            let (net, prefix, _) = V4[row];
            let ip = Ipv4Addr::from_bits(u32::from_be_bytes(net) | noise.checked_shr(prefix).unwrap_or(0));
            let ([a, b, c, d], bits) = (ip.octets(), ip.to_bits());
            for spelling in [
                format!("{bits}"),
                format!("{bits:#x}"),
                format!("0{a:o}.0{b:o}.{c:#x}.{d}."),
                format!("{a}.{}", bits & 0xff_ffff),
                format!("[::ffff:{ip}]"),
                format!("64:ff9b::{:x}:{:x}", bits >> 16, bits & 0xffff),
            ] {
                let Ok(Host::Ip(parsed)) = spelling.parse() else { panic!("{spelling} was not read as an address") };
                prop_assert_eq!(classify(parsed), classify(ip.into()));
                prop_assert_ne!(classify(parsed), Public);
            }
        }
    }
}
