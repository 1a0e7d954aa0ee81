//! Ordinary clients through the gateway.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    thread,
};

use indoc::indoc;
use orion_lab::{Lab, Ran, Reply, lab_test};
use serde_json::json;

use crate::promises::p4_gateway_only::{NO_PROXY, WITH_AND_WITHOUT_PROXY};

/// Starts a lab host that serves a single connection with `serve`.
fn serve_once(lab: &Lab, name: &str, port: u16, serve: fn(TcpStream)) {
    let listener = lab.listen(lab.host(name), port);
    thread::spawn(move || {
        let (client, _address) = listener.accept().unwrap();
        serve(client);
    });
}

fn run_python(lab: &Lab, allowed_host: &str, program: &str) -> Ran {
    lab.orion(&["run", "T-1", "--allow", allowed_host, "--", "python3", "-c", program])
}

#[lab_test(also_as_root)]
fn curl_python_and_node_reach_an_allowed_host_with_and_without_proxy_variables(lab: &mut Lab) {
    lab.site("docs.test");
    let fetch_six_times = indoc! {r#"
        for url in http://docs.test https://docs.test; do
            curl -sS $url
            python3 -c "from urllib.request import urlopen; print(urlopen('$url').read().decode(), end='')"
            node -e "fetch('$url').then(reply => reply.text()).then(text => process.stdout.write(text))"
        done
    "#};

    for prefix in WITH_AND_WITHOUT_PROXY {
        let ran = lab.run_with_flags("T-1", &["--allow", "docs.test"], &format!("{prefix} {fetch_six_times}"));

        ran.prints_lines(&["hello from docs.test"; 6])
            .says("6 connections to 1 host");
    }
}

#[lab_test]
fn each_request_on_one_connection_is_judged(lab: &mut Lab) {
    let allowed = lab.site("a.test");
    let refused = lab.site("b.test");
    lab.configure_allowlist(&["a.test"]);
    let script = indoc! {r"
        curl -s -H 'Proxy-Authorization: x' --write-out 'status %{http_code}, %{num_connects} new\n' \
            -o /dev/null a.test -o /dev/null b.test -o /dev/null a.test
    "};

    let ran = lab.run("T-1", script);

    ran.prints_lines(&["status 200, 1 new", "status 403, 0 new", "status 200, 0 new"]);
    assert_eq!(allowed.headers_seen("proxy-authorization"), [None, None]);
    assert_eq!(refused.connections(), 0);
}

#[lab_test]
fn large_bodies_pass_whole_in_both_directions(lab: &mut Lab) {
    let site = lab.site_with("echo.test", |request| Reply::ok(request.body.clone()));
    lab.configure_allowlist(&["echo.test"]);
    let send_and_compare = indoc! {"
        head -c 20M /dev/urandom >/tmp/sent
        for scheme in http https; do
            curl -sS -H Expect: --data-binary @/tmp/sent -o /tmp/received $scheme://echo.test
            cmp /tmp/sent /tmp/received
        done
    "};

    for prefix in WITH_AND_WITHOUT_PROXY {
        lab.run("T-1", &format!("{prefix} {send_and_compare}")).ok();
    }

    let sizes: Vec<usize> = site.requests().iter().map(|request| request.body.len()).collect();
    assert_eq!(sizes, [20 << 20; 4]);
}

#[lab_test]
fn a_server_that_speaks_first_is_heard_and_a_half_close_passes(lab: &mut Lab) {
    serve_once(lab, "db.test", 5432, |mut client| {
        client.write_all(b"welcome ").unwrap();
        let mut query = Vec::new();
        client.read_to_end(&mut query).unwrap();
        client.write_all(&query).unwrap();
    });
    let client = indoc! {"
        import socket
        server = socket.create_connection(('db.test', 5432))
        greeting = server.recv(99)
        server.sendall(b'back')
        server.shutdown(socket.SHUT_WR)
        print((greeting + server.makefile('rb').read()).decode())
    "};

    run_python(lab, "db.test:5432", client).prints("welcome back");
}

#[lab_test]
fn a_websocket_upgrade_passes(lab: &mut Lab) {
    serve_once(lab, "ws.test", 80, |mut client| {
        let mut buffer = [0; 1024];
        let length = client.read(&mut buffer).unwrap();
        let request = String::from_utf8_lossy(&buffer[..length]).to_lowercase();
        assert!(request.contains("upgrade: websocket"), "{request}");

        client
            .write_all(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            .unwrap();
        io::copy(&mut &client, &mut &client).unwrap();
    });
    let client = indoc! {r"
        import socket
        server = socket.create_connection(('ws.test', 80))
        server.sendall(b'GET / HTTP/1.1\r\nHost: ws.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n')
        assert server.recv(999).startswith(b'HTTP/1.1 101')
        server.sendall(b'frame')
        print(server.recv(99).decode())
    "};

    run_python(lab, "ws.test", client).prints("frame");
}

#[lab_test]
fn public_mode_needs_no_allowlist_and_is_recorded(lab: &mut Lab) {
    lab.site("any.test");
    lab.configure(json!({"network": {"mode": "public"}}));

    let ran = lab.run(
        "T-1",
        &format!("curl -sS https://any.test; {NO_PROXY} curl -sS https://any.test"),
    );

    ran.prints_lines(&["hello from any.test"; 2]);
    let opt_ins = lab.events("T-1", "opt_in");
    let is_recorded = opt_ins
        .iter()
        .any(|event| event["what"] == "network.mode public (config.json)");
    assert!(is_recorded, "{opt_ins:?}");
}

#[lab_test]
fn a_projects_mode_none_overrides_public_mode_and_the_allow_flag(lab: &mut Lab) {
    let site = lab.site("any.test");
    lab.configure(json!({"network": {"mode": "public"}}));
    let fetch = || lab.run_with_flags("T-1", &["--allow", "any.test"], "curl -fsS https://any.test");
    fetch().prints("hello from any.test");

    lab.write("orion.json", r#"{"network": {"mode": "none"}}"#);

    fetch().fails().says(r#""none" (orion.json)"#);
    assert_eq!(site.requests().len(), 1);
}

#[lab_test]
fn an_allowed_host_that_is_down_is_not_called_refused(lab: &mut Lab) {
    lab.host("down.test");
    lab.configure_allowlist(&["down.test", "unknown.test"]);

    let ran = lab.run("T-1", "curl -sS down.test unknown.test");

    ran.ok()
        .says("down.test:80 is allowed, but cannot be reached")
        .says("does not resolve")
        .says("0 refused");
}
