//! The lab's network. It has no route out.
//!
//! The operator's machine is the lab's own network namespace. The lab's hosts are in a second one, `far`, so that
//! their addresses are not the machine's own. A VPS or a cluster's node is in a third, `vps`, behind `far`.

use std::{
    fs::File,
    net::{Ipv4Addr, TcpListener},
    thread,
};

use indoc::formatdoc;

use crate::command::as_root;

/// Stands for the internet. The lab's `config.json` opens it with `network.private_ranges`.
pub const INTERNET: &str = "198.51.100.0/24";
/// The operator's machine on that network.
pub const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
/// A lab host in a range that no setting has opened.
pub const UNOPENED_ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);
/// The VPS has a network of its own, behind the lab's internet.
pub const VPS_ADDRESS: &str = "192.0.2.2";

pub(crate) const DNS_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);
/// Put before a command, runs it on the VPS's network.
pub(crate) const ON_VPS_NETWORK: &str = "nsenter --net=/run/netns/vps";

const OWN_UNOPENED_ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
const VPS_NETWORK: &str = "192.0.2.0/24";
const VPS_ROUTER: &str = "192.0.2.1";
const HOST_COUNT: u8 = 10;
const FIRST_HOST_OCTET: u8 = 10;

/// The address of the lab host with this index, counted from 0.
pub(crate) fn host_address(index: u8) -> Ipv4Addr {
    assert!(index < HOST_COUNT, "the lab has only {HOST_COUNT} hosts");
    Ipv4Addr::new(198, 51, 100, FIRST_HOST_OCTET + index)
}

/// Fails unless this namespace is new, with no route and no link that is up.
pub(crate) fn assert_closed() {
    let routes_and_links = as_root("ip -o route show table all; ip -o link show up");
    assert_eq!(routes_and_links, "", "this network is not closed");
}

/// Makes the lab's internet, and points the machine's resolver at the lab's DNS server.
pub(crate) fn create() {
    let add_hosts: String = (0..HOST_COUNT)
        .map(|index| format!("addr add {}/24 dev far\n", host_address(index)))
        .collect();
    as_root(&formatdoc! {r#"
        cd /srv
        echo 'nameserver {DNS_ADDRESS}' >resolv.conf
        echo "127.0.0.1 localhost $(uname -n)" >hosts
        chmod a+r resolv.conf hosts
        mount --bind resolv.conf /etc/resolv.conf
        mount --bind hosts /etc/hosts

        ip netns add far
        ip -batch - <<END
            link set lo up
            link add near type veth peer name far netns far
            addr add {OWN_ADDRESS}/24 dev near
            addr add {OWN_UNOPENED_ADDRESS}/24 dev near
            link set near up
        END
        ip -n far -batch - <<END
            link set lo up
            addr add {DNS_ADDRESS}/24 dev far
            addr add {UNOPENED_ADDRESS}/24 dev far
            {add_hosts}
            link set far up
        END
    "#});
}

/// Makes the network namespace `vps`, for a VPS or a cluster's node. `far` is the router between it and the operator.
pub(crate) fn add_vps_network() {
    as_root(&formatdoc! {"
        ip netns add vps
        ip link add wan netns vps type veth peer name to-vps netns far
        ip -n vps -batch - <<END
            link set lo up
            addr add {VPS_ADDRESS}/24 dev wan
            link set wan up
            route add {INTERNET} via {VPS_ROUTER}
        END
        ip -n far -batch - <<END
            addr add {VPS_ROUTER}/24 dev to-vps
            link set to-vps up
        END
        nsenter --net=/run/netns/far sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
        ip route add {VPS_NETWORK} via {DNS_ADDRESS}
    "});
}

pub(crate) fn listen_on_lab_host(address: Ipv4Addr, port: u16) -> TcpListener {
    in_hosts_namespace(|| TcpListener::bind((address, port))).expect("a free port on a lab host")
}

/// Calls `make_socket` in the namespace of the lab's hosts. A socket stays in the namespace where it was made.
pub(crate) fn in_hosts_namespace<T: Send>(make_socket: impl FnOnce() -> T + Send) -> T {
    let namespace = File::open("/run/netns/far").expect("the namespace of the lab's hosts");
    // A thread of its own, so that the caller stays where it is.
    thread::scope(|scope| {
        let thread = scope.spawn(|| {
            enter(&namespace);
            make_socket()
        });
        thread.join().expect("a lab thread")
    })
}

#[cfg(target_os = "linux")]
fn enter(namespace: &File) {
    use std::os::fd::AsFd;

    rustix::thread::move_into_link_name_space(namespace.as_fd(), None).expect("setns");
}

#[cfg(not(target_os = "linux"))]
fn enter(_namespace: &File) {
    panic!("the lab needs Linux");
}
