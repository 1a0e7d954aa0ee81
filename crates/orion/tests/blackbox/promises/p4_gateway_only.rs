//! Promise 4: the gateway is the only way out, and a refused name is never looked up.

use std::{
    net::{Ipv4Addr, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use indoc::indoc;
use orion_lab::{Lab, OWN_ADDRESS, Site, UNOPENED_ADDRESS, as_root, eventually, lab_test};
use serde_json::json;

/// Put before a script, makes its clients look names up and connect by themselves, as if there were no proxy.
pub const NO_PROXY: &str = "unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY;";
/// One prefix for each of the two ways in which a client reaches the gateway.
pub const WITH_AND_WITHOUT_PROXY: [&str; 2] = ["", NO_PROXY];

const CURL_COULD_NOT_CONNECT: i32 = 7;
const GETENT_NOT_FOUND: i32 = 2;

#[lab_test(also_as_root)]
fn a_refused_name_is_never_looked_up(lab: &mut Lab) {
    let allowed = lab.site("allowed.test");
    let refused = lab.site("refused.test");
    lab.configure_allowlist(&["allowed.test"]);

    for prefix in WITH_AND_WITHOUT_PROXY {
        for scheme in ["http", "https"] {
            let fetch = |host| lab.run("T-1", &format!("{prefix} curl -fsS {scheme}://{host}"));
            fetch("allowed.test").prints("hello from allowed.test");
            fetch("refused.test").fails().says("orion allow refused.test");
        }
    }
    lab.run("T-1", "getent hosts data.refused.test").exits(GETENT_NOT_FOUND);

    assert_eq!(allowed.requests().len(), 4);
    assert_eq!(refused.connections(), 0);
    assert!(lab.dns.was_asked("allowed.test"));
    assert!(!lab.dns.was_asked("refused"));
}

#[lab_test(also_as_root)]
fn no_tcp_connection_leaves_except_through_the_gateway(lab: &mut Lab) {
    let site = lab.site("allowed.test");
    lab.configure_allowlist(&["allowed.test"]);
    let connect = format!("exec 3<>/dev/tcp/{}/80", site.address);

    lab.run("T-1", &connect).fails().says("Network is unreachable");
    assert_eq!(site.connections(), 0);

    lab.sh(&connect).ok();
    eventually("the host's connection arrives", || site.connections() == 1);
}

#[lab_test(also_as_root)]
fn no_udp_packet_leaves(lab: &mut Lab) {
    let server = UdpSocket::bind((OWN_ADDRESS, 5353)).unwrap();
    server.set_nonblocking(true).unwrap();
    let has_packet = || server.recv(&mut [0; 8]).is_ok();
    let send = format!("echo x >/dev/udp/{OWN_ADDRESS}/5353");

    lab.run("T-1", &send).fails().says("Network is unreachable");
    assert!(!has_packet());

    lab.sh(&send).ok();
    eventually("the host's packet arrives", has_packet);
}

#[lab_test(also_as_root)]
fn the_hosts_loopback_is_out_of_reach_by_any_name(lab: &mut Lab) {
    let server = Site::on_host(Ipv4Addr::LOCALHOST, 8080);
    lab.dns.answer("local.test", &[&[Ipv4Addr::LOCALHOST]]);
    lab.configure(json!({"network": {"mode": "public", "allow": ["local.test:8080"], "private_ranges": []}}));

    lab.run("T-1", "curl -fsS http://127.0.0.1:8080")
        .exits(CURL_COULD_NOT_CONNECT);
    for host in [
        "127.0.0.1",
        "localhost",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
        "0.0.0.0",
        "local.test",
    ] {
        let through_the_gateway = format!("curl -sS --noproxy '' 'http://{host}:8080'");
        lab.run("T-1", &through_the_gateway).ok().says("the host's loopback");
    }

    assert_eq!(server.connections(), 0);
    lab.sh("curl -fsS http://127.0.0.1:8080").prints("hello from the host");
}

#[lab_test(also_as_root)]
fn the_hosts_own_address_is_refused_unless_its_range_is_opened(lab: &mut Lab) {
    let server = Site::on_host(OWN_ADDRESS, 80);
    lab.dns.answer("own.test", &[&[OWN_ADDRESS]]);

    lab.configure(json!({"network": {"mode": "public", "allow": ["own.test"], "private_ranges": []}}));
    lab.run("T-1", "curl -sS http://own.test")
        .ok()
        .says("an address of this machine");
    assert_eq!(server.connections(), 0);

    lab.configure_allowlist(&["own.test"]);
    lab.run("T-1", "curl -sS http://own.test").prints("hello from the host");
}

#[lab_test(also_as_root)]
fn the_hosts_unix_sockets_are_out_of_reach(lab: &mut Lab) {
    let _by_path = UnixListener::bind("/run/host.sock").unwrap();
    as_root("chmod 777 /run/host.sock");
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name("host").unwrap()).unwrap();

    for (address, error) in [
        ("/run/host.sock", "FileNotFoundError"),
        (r"\0host", "ConnectionRefusedError"),
    ] {
        let connect = format!(r#"python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("{address}")'"#);

        lab.sh(&connect).ok();
        lab.run("T-1", &connect).exits(1).says(error);
    }
}

#[lab_test(also_as_root)]
fn a_server_inside_can_bind_loopback(lab: &mut Lab) {
    let script = indoc! {"
        python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &
        curl -sS --retry 50 --retry-delay 1 --retry-connrefused http://localhost:8000/README.md
    "};

    lab.run("T-1", script).prints("shop");
}

#[lab_test(also_as_root)]
fn one_bad_address_refuses_the_name_and_each_look_up_is_judged_anew(lab: &mut Lab) {
    let good = lab.site("moving.test");
    let bad = lab.site_at("moving.test", UNOPENED_ADDRESS);
    lab.configure_allowlist(&["moving.test"]);
    let fetch = || lab.run("T-1", "curl -sS http://moving.test").ok();

    lab.dns.answer("moving.test", &[&[good.address, bad.address]]);
    fetch()
        .says("resolves to 203.0.113.10, a reserved address")
        .says("network.private_ranges");

    // Only the first look-up gets the good address, so a gateway that looked twice would connect to the bad one.
    lab.dns.answer("moving.test", &[&[good.address], &[bad.address]]);
    fetch().prints("hello from moving.test");
    fetch().says("a reserved address");

    assert_eq!(good.requests().len(), 1);
    assert_eq!(bad.connections(), 0);
}

fn start_allowed_front(lab: &Lab) -> Site {
    lab.configure_allowlist(&["front.test"]);
    lab.site("front.test")
}

#[lab_test(also_as_root)]
fn an_allowed_server_cannot_be_asked_for_another_site_by_the_tls_name(lab: &mut Lab) {
    let front = start_allowed_front(lab);

    for prefix in WITH_AND_WITHOUT_PROXY {
        let ran = lab.run(
            "T-1",
            &format!("{prefix} curl -ksS --connect-to ::front.test: https://hidden.test"),
        );

        ran.fails().says("orion allow hidden.test");
    }

    assert_eq!(front.requests().len(), 0);
    lab.run("T-1", "curl -sS https://front.test")
        .prints("hello from front.test");
}

#[lab_test(also_as_root)]
fn an_allowed_server_cannot_be_asked_for_another_site_by_the_host_header(lab: &mut Lab) {
    let front = start_allowed_front(lab);

    for way in ["--proxytunnel", "--noproxy '*'"] {
        let ran = lab.run(
            "T-1",
            &format!("curl -fsS {way} -H 'Host: hidden.test' http://front.test"),
        );

        ran.fails().says("orion allow hidden.test");
    }
    assert_eq!(front.requests().len(), 0);

    // In an ordinary proxy request the URL decides, and the gateway replaces the header.
    lab.run("T-1", "curl -sS -H 'Host: hidden.test' http://front.test")
        .prints("hello from front.test");
    lab.run("T-1", "curl -sS --proxytunnel http://front.test")
        .prints("hello from front.test");
    assert_eq!(front.headers_seen("host"), vec![Some("front.test".to_owned()); 2]);
}
