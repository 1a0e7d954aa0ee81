//! What a command can do to its supervisor from inside.

use std::{thread, time::Duration};

use indoc::indoc;
use orion_lab::{Lab, Ran, Running, lab_test};

const MIB: u64 = 1 << 20;
const MAX_SUPERVISOR_MEMORY: u64 = 64 * MIB;
const TRANSCRIPT_LIMIT: u64 = 256 * MIB;

/// Makes 6000 attempts that are refused, and looks up 3000 allowed names, which is more than a run may have.
const FLOOD: &str = indoc! {r#"
    import socket
    from concurrent.futures import ThreadPoolExecutor

    GATEWAY = ("127.0.0.1", 61080)

    def resolves(name):
        try:
            socket.gethostbyname(name)
            return True
        except OSError:
            return False

    def ask_for_refused_tunnels():
        for number in range(3000):
            with socket.create_connection(GATEWAY) as proxy:
                proxy.sendall(b"CONNECT h%d.test:443 HTTP/1.1\r\n\r\n" % number)
                assert b" 403 " in proxy.recv(99)

    def look_up_names():
        for number in range(3000):
            resolves(f"h{number}.test")
            resolves(f"h{number}.wide.test")

    assert resolves("first.wide.test")
    with ThreadPoolExecutor() as pool:
        floods = [pool.submit(ask_for_refused_tunnels), pool.submit(look_up_names)]
        print("ready", flush=True)
        for flood in floods:
            flood.result()
    if not resolves("one-more.wide.test"):
        print("no more names")
"#};

/// Sends an oversized request, leaves 300 unfinished and half closes a tunnel. Waits until the gateway ends them all.
const STALL: &str = indoc! {r#"
    import socket

    def send(data):
        proxy = socket.create_connection(("127.0.0.1", 61080), timeout=100)
        proxy.sendall(data)
        return proxy

    def open_tunnel():
        tunnel = send(b"CONNECT site.test:7000 HTTP/1.1\r\n\r\n")
        assert b" 200 " in tunnel.recv(99)
        return tunnel

    oversized = send(b"GET http://site.test/ HTTP/1.1\r\nBig: " + b"x" * 65500)
    print(oversized.recv(12).decode())

    unfinished = [send(b"GET http://site.test/ HT") for _ in range(300)]
    half_closed = open_tunnel()
    half_closed.shutdown(socket.SHUT_WR)
    idle = open_tunnel()
    print("ready", flush=True)

    for connection in unfinished + [half_closed]:
        while connection.recv(999):
            pass
    idle.settimeout(1)
    try:
        idle.recv(1)
    except TimeoutError:
        print("only the idle tunnel is open")
"#};

/// Starts a Python program in T-1. After the program, the run fetches site.test and waits to be stopped.
fn start_program(lab: &Lab, program: &str) -> Running {
    lab.write("program.py", program);
    lab.commit_all("Program");
    lab.start("T-1", "python3 program.py; curl -fsS http://site.test; sleep 300")
}

/// Checks that both T-1 and another ticket are served, and that T-1's supervisor stays small. Then stops T-1.
fn check_service_and_stop(lab: &Lab, running: Running) -> Ran {
    lab.run("T-2", "curl -fsS http://site.test")
        .prints("hello from site.test");
    let running = running.once_it_says("hello from site.test");

    let peak = peak_memory(lab, running.pid());
    assert!(peak < MAX_SUPERVISOR_MEMORY, "the supervisor grew to {peak} bytes");

    lab.orion(&["stop", "T-1"]).ok();
    running.wait().exits(143)
}

fn peak_memory(lab: &Lab, pid: u32) -> u64 {
    let status = lab.read(format!("/proc/{pid}/status"));
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kibibytes: u64 = field.trim_end_matches("kB").trim().parse().unwrap();
    kibibytes * 1024
}

#[lab_test]
fn floods_of_refusals_and_names_are_counted_and_bounded(lab: &mut Lab) {
    lab.site("site.test");
    lab.configure_allowlist(&["site.test", "*.wide.test"]);

    let running = start_program(lab, FLOOD);

    check_service_and_stop(lab, running).says("no more names");
    let mut refusals = lab.events("T-1", "network");
    refusals.retain(|event| event["verdict"] == "denied");
    let counted: u64 = refusals.iter().map(|event| event["count"].as_u64().unwrap_or(1)).sum();
    assert!(counted >= 6000, "only {counted} refusals were counted");
    assert!(refusals.len() < 2000, "the refusals took {} lines", refusals.len());
    assert!(lab.dns.was_asked("site.test"));
    assert!(!lab.dns.was_asked("h1.test"));
}

#[lab_test]
fn all_output_is_passed_on_but_the_transcript_ends_at_its_limit(lab: &mut Lab) {
    let byte_count = lab.sh("set -o pipefail; orion run T-1 -- head -c 300M /dev/zero | wc -c");

    byte_count.prints(&(300 * MIB).to_string());
    let transcript = format!("{}/.orion/logs/*.log", lab.project().display());
    let size: u64 = lab.sh(&format!("stat -c %s {transcript}")).text().parse().unwrap();
    assert!(
        size > TRANSCRIPT_LIMIT && size <= TRANSCRIPT_LIMIT + MIB,
        "the transcript has {size} bytes"
    );
    lab.sh(&format!("tail -c 50 {transcript}"))
        .ok()
        .says("ends here, at its limit");
}

#[lab_test]
fn endless_output_does_not_hold_off_the_timeout(lab: &mut Lab) {
    lab.sh("orion run T-1 --timeout 1s -- yes >/dev/null").exits(124);
}

#[lab_test]
fn oversized_slow_and_half_closed_connections_are_ended(lab: &mut Lab) {
    let site = lab.site("site.test");
    let _silent_server = lab.listen(site.address, 7000);
    lab.configure_allowlist(&["site.test", "site.test:7000"]);

    let running = start_program(lab, STALL);
    // The gateway's time-outs leave too little of the time for which the lab waits for output.
    thread::sleep(Duration::from_secs(30));

    check_service_and_stop(lab, running)
        .says("HTTP/1.1 431")
        .says("only the idle tunnel is open");
}
