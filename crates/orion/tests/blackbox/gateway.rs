//! Ordinary clients through the gateway.

use std::io::{Read, Write};

use orion_lab::{Lab, Reply, lab_test};
use serde_json::json;

use crate::promises::p4_gateway_only::NO_PROXY;

#[lab_test(also_as_root)]
fn curl_python_and_node_reach_an_allowed_host_with_and_without_proxy_variables(lab: &mut Lab) {
    let _site = lab.site("docs.test");
    for prefix in ["", NO_PROXY] {
        let script = format!(
            r#"{prefix} for url in http://docs.test https://docs.test; do
                    curl -sS $url
                    python3 -c "from urllib.request import urlopen; print(urlopen('$url').read().decode(), end='')"
                    node -e "fetch('$url').then(r => r.text()).then(t => process.stdout.write(t))"
                done"#
        );
        lab.orion(&["run", "T-1", "--allow", "docs.test", "--", "bash", "-ec", &script])
            .prints(&"hello from docs.test\n".repeat(6))
            .says("6 connections to 1 host");
    }
}

#[lab_test]
fn each_request_on_one_connection_is_judged(lab: &mut Lab) {
    let (allowed, refused) = (lab.site("a.test"), lab.site("b.test"));
    lab.configure(json!({"network": {"allow": ["a.test"]}}));
    let script = "curl -s -w '%{http_code} %{num_connects}\\n' -H 'Proxy-Authorization: x' -o /dev/null a.test -o /dev/null b.test -o /dev/null a.test";
    lab.run("T-1", script).prints("200 1\n403 0\n200 0");
    assert_eq!((allowed.requests().len(), refused.connections()), (2, 0));
    assert_eq!(allowed.requests()[0].header("proxy-authorization"), None);
}

#[lab_test]
fn large_bodies_pass_whole_in_both_directions(lab: &mut Lab) {
    let _site = lab.site_with("echo.test", |request| Reply::ok(request.body.clone()));
    lab.configure(json!({"network": {"allow": ["echo.test"]}}));
    for prefix in ["", NO_PROXY] {
        let script = "head -c 20M /dev/urandom >/tmp/sent
                for scheme in http https; do curl -sS -H Expect: --data-binary @/tmp/sent $scheme://echo.test | cmp - /tmp/sent; done";
        lab.run("T-1", &format!("{prefix} {script}")).ok();
    }
}

#[lab_test]
fn a_server_that_speaks_first_is_heard_and_a_half_close_passes(lab: &mut Lab) {
    let listener = lab.listen(lab.host("db.test"), 5432);
    std::thread::spawn(move || {
        let (mut client, mut query) = (listener.accept().unwrap().0, String::new());
        client
            .write_all(b"welcome ")
            .and_then(|()| client.read_to_string(&mut query))
            .unwrap();
        client.write_all(query.as_bytes()).unwrap();
    });
    let script = "import socket; s = socket.create_connection(('db.test', 5432)); first = s.recv(99); s.sendall(b'back'); s.shutdown(1)
print((first + s.makefile('rb').read()).decode())";
    lab.orion(&["run", "T-1", "--allow", "db.test:5432", "--", "python3", "-c", script])
        .prints("welcome back");
}

#[lab_test]
fn a_websocket_upgrade_passes(lab: &mut Lab) {
    let listener = lab.listen(lab.host("ws.test"), 80);
    std::thread::spawn(move || {
        let (mut client, mut buffer) = (listener.accept().unwrap().0, [0; 1024]);
        let length = client.read(&mut buffer).unwrap();
        assert!(
            String::from_utf8_lossy(&buffer[..length])
                .to_lowercase()
                .contains("upgrade: websocket")
        );
        client
            .write_all(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            .unwrap();
        std::io::copy(&mut &client, &mut &client).unwrap();
    });
    let script = r"import socket; s = socket.create_connection(('ws.test', 80))
s.sendall(b'GET / HTTP/1.1\r\nHost: ws.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'); assert b'101' in s.recv(999)
s.sendall(b'frame'); print(s.recv(99).decode())";
    lab.orion(&["run", "T-1", "--allow", "ws.test", "--", "python3", "-c", script])
        .prints("frame");
}

#[lab_test]
fn public_mode_needs_no_list_and_none_overrides_it(lab: &mut Lab) {
    let site = lab.site("any.test");
    lab.configure(json!({"network": {"mode": "public"}}));
    lab.run(
        "T-1",
        &format!("curl -sS https://any.test; {NO_PROXY} curl -sS https://any.test"),
    )
    .prints(&"hello from any.test\n".repeat(2));
    assert!(
        lab.events("T-1", "opt_in")
            .iter()
            .any(|event| event["what"] == "network.mode public (config.json)")
    );
    lab.write("orion.json", r#"{"network": {"mode": "none"}}"#);
    lab.orion(&[
        "run",
        "T-1",
        "--allow",
        "any.test",
        "--",
        "curl",
        "-fsS",
        "https://any.test",
    ])
    .fails()
    .says("\"none\" (orion.json)");
    assert_eq!(site.requests().len(), 2);
}

#[lab_test]
fn an_allowed_host_that_is_down_is_not_called_refused(lab: &mut Lab) {
    lab.host("down.test");
    lab.configure(json!({"network": {"allow": ["down.test", "unknown.test"]}}));
    lab.run("T-1", "curl -sS down.test unknown.test")
        .ok()
        .says("down.test:80 is allowed, but cannot be reached")
        .says("does not resolve")
        .says("0 refused");
}
