//! What a command can do to its supervisor from inside.

use orion_lab::{Lab, Running, lab_test};
use serde_json::json;

const FLOOD: &str = r#"
import socket, sys, threading, time
def refused(n):
    with socket.create_connection(("127.0.0.1", 61080)) as proxy:
        proxy.sendall(b"CONNECT h%d.test:443 HTTP/1.1\r\n\r\n" % n)
        assert b" 403 " in proxy.recv(99)
def look_up(n):
    for name in (f"h{n}.test", f"h{n}.wide.test"):
        try: socket.gethostbyname(name)
        except OSError: pass
threads = [threading.Thread(target=lambda work=work: [work(n) for n in range(3000)]) for work in (refused, look_up)]
[thread.start() for thread in threads]
print("ready", flush=True)
[thread.join() for thread in threads]
try: socket.gethostbyname("one-more.wide.test")
except OSError: print("no more names")
"#;

const DAWDLE: &str = r#"
import socket, time
def opened(greeting):
    proxy = socket.create_connection(("127.0.0.1", 61080), timeout=100)
    proxy.sendall(greeting)
    return proxy
print(opened(b"GET http://site.test/ HTTP/1.1\r\nBig: " + b"x" * 65500).recv(12).decode())
slow = [opened(b"GET http://site.test/ HT") for _ in range(300)]
tunnels = [opened(b"CONNECT site.test:7000 HTTP/1.1\r\n\r\n") for _ in range(2)]
assert all(b" 200 " in tunnel.recv(99) for tunnel in tunnels)
half_closed, idle = tunnels
half_closed.shutdown(socket.SHUT_WR)
print("ready", flush=True)
for connection in slow + [half_closed]:
    while connection.recv(999): pass
idle.settimeout(1)
try: idle.recv(1)
except TimeoutError: print("only the idle tunnel is open")
"#;

/// While `running` does its worst, it and another ticket are served, and its supervisor stays small.
fn is_unharmed(lab: &Lab, running: Running) -> Running {
    lab.run("T-2", "curl -fsS http://site.test")
        .prints("hello from site.test");
    let running = running.once_it_says("hello from site.test");
    let status = lab.read(format!("/proc/{}/status", running.pid()));
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    });
    assert!(peak.is_some_and(|kib| kib < 64 << 10), "{status}");
    lab.orion(&["stop", "T-1"]).ok();
    running
}

const THEN: &str = "curl -fsS http://site.test; sleep 300";

#[lab_test]
fn floods_of_refusals_and_names_are_counted_and_bounded(lab: &mut Lab) {
    let _site = lab.site("site.test");
    lab.configure(json!({"network": {"allow": ["site.test", "*.wide.test"]}}));
    let running = lab.start("T-1", &format!("python3 -c '{FLOOD}'; {THEN}"));
    is_unharmed(lab, running).wait().exits(143).says("no more names");
    let mut refusals = lab.events("T-1", "network");
    refusals.retain(|event| event["verdict"] == "denied");
    let counted: u64 = refusals.iter().map(|event| event["count"].as_u64().unwrap_or(1)).sum();
    assert!(
        counted >= 6000 && refusals.len() < 2000,
        "{counted} refusals in {} lines",
        refusals.len()
    );
    assert!(!lab.dns.was_asked("h1.test"));
}

#[lab_test]
fn endless_output_ends_in_the_transcript_at_its_limit(lab: &mut Lab) {
    lab.sh("orion run T-1 -- head -c 300M /dev/zero | wc -c")
        .prints(&(300 << 20).to_string());
    let transcript = lab
        .sh("cd $(orion sandbox --path)/../.orion/logs; du -m --apparent-size *.log; tail -c 50 *.log")
        .text();
    assert!(
        transcript.starts_with("257") && transcript.contains("ends here, at its limit"),
        "{transcript}"
    );
    lab.sh("orion run T-1 --timeout 1s -- yes >/dev/null").exits(124);
}

#[lab_test]
fn oversized_slow_and_half_closed_connections_are_ended(lab: &mut Lab) {
    let site = lab.site("site.test");
    let _silent = lab.listen(site.address, 7000);
    lab.configure(json!({"network": {"allow": ["site.test", "site.test:7000"]}}));
    let running = lab.start("T-1", &format!("python3 -c '{DAWDLE}'; {THEN}"));
    std::thread::sleep(std::time::Duration::from_secs(30));
    is_unharmed(lab, running)
        .wait()
        .says("HTTP/1.1 431")
        .says("only the idle tunnel is open");
}
