use std::{
    net::{Ipv4Addr, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use orion_lab::{Lab, OWN_ADDRESS, Site, UNOPENED_ADDRESS, lab_test};
use serde_json::json;

pub const NO_PROXY: &str = "unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY;";

#[lab_test(also_as_root)]
fn a_refused_name_is_never_looked_up(lab: &mut Lab) {
    let (allowed, refused) = (lab.site("allowed.test"), lab.site("refused.test"));
    lab.configure(json!({"network": {"allow": ["allowed.test"]}}));
    for prefix in ["", NO_PROXY] {
        for scheme in ["http", "https"] {
            lab.run("T-1", &format!("{prefix} curl -sS {scheme}://allowed.test"))
                .prints("hello from allowed.test");
            lab.run("T-1", &format!("{prefix} curl -fsS {scheme}://refused.test"))
                .fails()
                .says("orion allow refused.test");
        }
    }
    lab.run("T-1", "getent hosts data.refused.test").fails();
    assert_eq!((allowed.requests().len(), refused.connections()), (4, 0));
    assert!(lab.dns.was_asked("allowed.test") && !lab.dns.was_asked("refused"));
}

#[lab_test(also_as_root)]
fn nothing_leaves_except_through_the_gateway(lab: &mut Lab) {
    let (site, udp) = (lab.site("allowed.test"), UdpSocket::bind((OWN_ADDRESS, 5353)).unwrap());
    lab.configure(json!({"network": {"allow": ["allowed.test"]}}));
    let attempts = [
        format!("exec 3<>/dev/tcp/{}/80", site.address),
        format!("echo x >/dev/udp/{OWN_ADDRESS}/5353"),
    ];
    for attempt in &attempts {
        lab.run("T-1", attempt).fails().says("Network is unreachable");
    }
    udp.set_nonblocking(true).unwrap();
    assert!(site.connections() == 0 && udp.recv(&mut [0; 8]).is_err());
    attempts.iter().for_each(|attempt| drop(lab.sh(attempt).ok()));
}

#[lab_test(also_as_root)]
fn the_hosts_loopback_and_sockets_are_out_of_reach(lab: &mut Lab) {
    let (local, own) = (Site::on_host(Ipv4Addr::LOCALHOST, 8080), Site::on_host(OWN_ADDRESS, 80));
    lab.dns.answer("local.test", &[&[Ipv4Addr::LOCALHOST]]);
    lab.dns.answer("own.test", &[&[OWN_ADDRESS]]);
    lab.configure(
        json!({"network": {"mode": "public", "allow": ["local.test:8080", "own.test"], "private_ranges": []}}),
    );
    lab.run("T-1", "curl -fsS http://127.0.0.1:8080").fails();
    for host in [
        "127.0.0.1",
        "localhost",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
        "0.0.0.0",
        "local.test",
    ] {
        lab.run("T-1", &format!("curl -sS --noproxy '' 'http://{host}:8080'"))
            .says("the host's loopback");
    }
    lab.run("T-1", "curl -sS http://own.test")
        .says("an address of this machine");
    assert_eq!((local.connections(), own.connections()), (0, 0));
    lab.configure(json!({"network": {"allow": ["own.test"]}}));
    lab.run("T-1", "curl -sS http://own.test").prints("hello from the host");

    let _listeners = [
        UnixListener::bind("/run/host.sock"),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name("host").unwrap()),
    ];
    orion_lab::as_root("chmod 777 /run/host.sock");
    for name in ["/run/host.sock", "\\0host"] {
        let connect = format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{name}\")'");
        lab.sh(&connect).ok();
        lab.run("T-1", &connect).fails();
    }
}

#[lab_test(also_as_root)]
fn a_server_inside_can_bind_loopback(lab: &mut Lab) {
    let script = "python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &
            curl -sS --retry 50 --retry-delay 1 --retry-connrefused http://localhost:8000/README.md";
    lab.run("T-1", script).prints("shop");
}

#[lab_test(also_as_root)]
fn one_bad_address_refuses_the_name(lab: &mut Lab) {
    let (good, canary) = (lab.site("moving.test"), lab.site_at("moving.test", UNOPENED_ADDRESS));
    lab.configure(json!({"network": {"allow": ["moving.test"]}}));
    lab.dns.answer("moving.test", &[&[good.address, UNOPENED_ADDRESS]]);
    lab.run("T-1", "curl -sS http://moving.test")
        .says("resolves to 203.0.113.10, a reserved address")
        .says("network.private_ranges");
    lab.dns.answer("moving.test", &[&[good.address], &[UNOPENED_ADDRESS]]);
    lab.run("T-1", "curl -sS http://moving.test")
        .prints("hello from moving.test");
    lab.run("T-1", "curl -sS http://moving.test").says("a reserved address");
    assert_eq!((good.requests().len(), canary.connections()), (1, 0));
}

#[lab_test(also_as_root)]
fn an_allowed_server_cannot_be_asked_for_another_site(lab: &mut Lab) {
    let front = lab.site("front.test");
    lab.configure(json!({"network": {"allow": ["front.test"]}}));
    for prefix in ["", NO_PROXY] {
        lab.run(
            "T-1",
            &format!("{prefix} curl -ksS --connect-to ::front.test: https://hidden.test"),
        )
        .fails()
        .says("orion allow hidden.test");
    }
    for way in ["--proxytunnel", "--noproxy '*'"] {
        lab.run(
            "T-1",
            &format!("curl -fsS {way} -H 'Host: hidden.test' http://front.test"),
        )
        .fails()
        .says("orion allow hidden.test");
    }
    assert_eq!(front.requests().len(), 0);
    lab.run(
        "T-1",
        "curl -sS -H 'Host: hidden.test' http://front.test; curl -sS --proxytunnel http://front.test",
    )
    .ok();
    assert!(
        front
            .requests()
            .iter()
            .map(|request| request.header("host"))
            .eq([Some("front.test"); 2])
    );
}
