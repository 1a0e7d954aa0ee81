//! The one address classifier, after IANA's special-purpose registries for IPv4 and IPv6.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::string_form::string_form;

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

/// A block of addresses that have one class.
struct Block {
    network: IpNet,
    class: Class,
}

impl Block {
    const fn v4(octets: [u8; 4], prefix_length: u8, class: Class) -> Self {
        let network = Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), prefix_length);
        Self {
            network: IpNet::V4(network),
            class,
        }
    }

    const fn v6(segments: [u16; 8], prefix_length: u8, class: Class) -> Self {
        let network = Ipv6Net::new_assert(Ipv6Addr::from_segments(segments), prefix_length);
        Self {
            network: IpNet::V6(network),
            class,
        }
    }
}

/// The first match decides. Anycast service addresses inside 192.0.0.0/24 and 2001::/23 count as reserved although
/// IANA calls them reachable: the nearest instance is usually the local network's own equipment.
const V4_BLOCKS: &[Block] = &[
    Block::v4([169, 254, 169, 254], 32, Class::Metadata),
    Block::v4([169, 254, 170, 0], 24, Class::Metadata),
    Block::v4([100, 100, 100, 200], 32, Class::Metadata),
    Block::v4([168, 63, 129, 16], 32, Class::Metadata),
    Block::v4([192, 0, 0, 192], 32, Class::Metadata),
    Block::v4([0, 0, 0, 0], 8, Class::Loopback),
    Block::v4([10, 0, 0, 0], 8, Class::Private),
    Block::v4([100, 64, 0, 0], 10, Class::Private),
    Block::v4([127, 0, 0, 0], 8, Class::Loopback),
    Block::v4([169, 254, 0, 0], 16, Class::LinkLocal),
    Block::v4([172, 16, 0, 0], 12, Class::Private),
    Block::v4([192, 0, 0, 0], 24, Class::Reserved),
    Block::v4([192, 0, 2, 0], 24, Class::Reserved),
    Block::v4([192, 88, 99, 0], 24, Class::Reserved),
    Block::v4([192, 168, 0, 0], 16, Class::Private),
    Block::v4([198, 18, 0, 0], 15, Class::Reserved),
    Block::v4([198, 51, 100, 0], 24, Class::Reserved),
    Block::v4([203, 0, 113, 0], 24, Class::Reserved),
    Block::v4([224, 0, 0, 0], 4, Class::Multicast),
    Block::v4([255, 255, 255, 255], 32, Class::Multicast),
    Block::v4([240, 0, 0, 0], 4, Class::Reserved),
];

/// The first match decides. Of the addresses outside these blocks, none is assigned for use on the internet.
const V6_BLOCKS: &[Block] = &[
    Block::v6([0xfd00, 0xec2, 0, 0, 0, 0, 0, 0], 32, Class::Metadata),
    Block::v6([0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254], 128, Class::Metadata),
    Block::v6([0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe], 128, Class::Metadata),
    Block::v6([0, 0, 0, 0, 0, 0, 0, 0], 127, Class::Loopback),
    Block::v6([0xfc00, 0, 0, 0, 0, 0, 0, 0], 7, Class::Private),
    Block::v6([0xfe80, 0, 0, 0, 0, 0, 0, 0], 10, Class::LinkLocal),
    Block::v6([0xff00, 0, 0, 0, 0, 0, 0, 0], 8, Class::Multicast),
    Block::v6([0x2001, 0, 0, 0, 0, 0, 0, 0], 23, Class::Reserved),
    Block::v6([0x2001, 0xdb8, 0, 0, 0, 0, 0, 0], 32, Class::Reserved),
    Block::v6([0x2002, 0, 0, 0, 0, 0, 0, 0], 16, Class::Reserved),
    Block::v6([0x3fff, 0, 0, 0, 0, 0, 0, 0], 20, Class::Reserved),
    Block::v6([0x2000, 0, 0, 0, 0, 0, 0, 0], 3, Class::Public),
];

pub fn classify(ip: IpAddr) -> Class {
    match canonical(ip) {
        IpAddr::V4(ip) => classify_v4(ip),
        IpAddr::V6(ip) => classify_v6(ip),
    }
}

fn classify_v4(ip: Ipv4Addr) -> Class {
    look_up(V4_BLOCKS, ip.into()).unwrap_or(Class::Public)
}

fn classify_v6(ip: Ipv6Addr) -> Class {
    // A tunnel's address is never public, but it may lead to an IPv4 address that no setting opens.
    if let Some(inner) = tunnelled_v4(ip) {
        let inner_class = classify_v4(inner);
        if !inner_class.can_be_opened() {
            return inner_class;
        }
    }
    look_up(V6_BLOCKS, ip.into()).unwrap_or(Class::Reserved)
}

fn look_up(blocks: &[Block], ip: IpAddr) -> Option<Class> {
    let block = blocks.iter().find(|block| block.network.contains(&ip))?;
    Some(block.class)
}

/// The IPv4 address that an IPv6 address only carries (mapped or NAT64), or else the address itself.
pub fn canonical(ip: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = ip else {
        return ip;
    };
    match v6.segments() {
        // IPv4-mapped.
        [0, 0, 0, 0, 0, 0xffff, high, low] => v4_from_segments(high, low).into(),
        // NAT64's well-known prefix.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => v4_from_segments(high, low).into(),
        _ => ip,
    }
}

/// The IPv4 address inside the transition forms that [`unwrap`] leaves alone.
fn tunnelled_v4(ip: Ipv6Addr) -> Option<Ipv4Addr> {
    match ip.segments() {
        // 6to4.
        [0x2002, high, low, ..] => Some(v4_from_segments(high, low)),
        // Teredo, which inverts the client's address.
        [0x2001, 0, .., high, low] => Some(v4_from_segments(!high, !low)),
        // IPv4-compatible and IPv4-translated.
        [0, 0, 0, 0, 0 | 0xffff, 0, high, low] => Some(v4_from_segments(high, low)),
        // NAT64's prefix for local use.
        [0x64, 0xff9b, 1, .., high, low] => Some(v4_from_segments(high, low)),
        _ => None,
    }
}

fn v4_from_segments(high: u16, low: u16) -> Ipv4Addr {
    let [a, b] = high.to_be_bytes();
    let [c, d] = low.to_be_bytes();
    Ipv4Addr::new(a, b, c, d)
}

/// A range with a shorter prefix, such as 0.0.0.0/0, spans several classes, so its two ends say nothing about it.
const SHORTEST_SINGLE_CLASS_PREFIX: u8 = 8;

/// An entry of `network.private_ranges`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range(IpNet);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRange {
    #[error("`{text}` is not an address range. Write one such as 10.20.0.0/16")]
    NotARange { text: String },
    #[error("`{text}` is ambiguous. Write {range} for the range or {address} for one address")]
    HostBitsSet {
        text: String,
        range: IpNet,
        address: IpAddr,
    },
    #[error("`{text}` is a {class} range, which no setting opens. For a local service use network.host_ports")]
    CannotBeOpened { text: String, class: Class },
}

impl Range {
    pub fn contains(&self, ip: IpAddr) -> bool {
        self.0.contains(&ip)
    }
}

impl FromStr for Range {
    type Err = BadRange;

    fn from_str(text: &str) -> Result<Self, BadRange> {
        let text = text.trim().to_owned();
        let Some(network) = parse_network_or_address(&text) else {
            return Err(BadRange::NotARange { text });
        };
        if network != network.trunc() {
            return Err(BadRange::HostBitsSet {
                text,
                range: network.trunc(),
                address: network.addr(),
            });
        }

        let class = classify(network.network());
        let has_one_class =
            network.prefix_len() >= SHORTEST_SINGLE_CLASS_PREFIX && classify(network.broadcast()) == class;
        if has_one_class && !class.can_be_opened() {
            return Err(BadRange::CannotBeOpened { text, class });
        }
        Ok(Self(network))
    }
}

fn parse_network_or_address(text: &str) -> Option<IpNet> {
    match text.parse::<IpAddr>() {
        Ok(address) => Some(address.into()),
        Err(_) => text.parse().ok(),
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

string_form!(Range);

#[cfg(test)]
mod tests;
