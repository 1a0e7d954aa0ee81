//! Tries the ways out from inside the agent's container, and reports what happened. The operator's side judges it.

mod direct;
mod via_gateway;

use std::{io, path::Path, thread};

use fs_err as fs;
use orion_control::json_lines;

use super::messages::{ProbeReport, ProbeRequest};
use crate::{pod, proc_status, seccomp};

const ENGINE_SOCKETS: [&str; 4] = [
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/containerd",
    "/var/run/secrets/kubernetes.io",
];

pub fn main() -> io::Result<()> {
    // This is read first, because applying a seccomp filter sets it too.
    let initial_status = fs::read_to_string("/proc/self/status")?;
    let had_no_new_privileges = proc_status::field(&initial_status, "NoNewPrivs") == "1";
    // The engine started this process, so it has not inherited the filter of the container's first process.
    seccomp::confine()?;

    let request: ProbeRequest = serde_json::from_reader(io::stdin().lock())?;
    // This comes before the other attempts, because it also waits for both containers to be ready.
    let passed_in_verdict = via_gateway::wrongly_allowed_in_verdicts()?;
    // Look-ups that are blocked take seconds to time out, so they run beside the rest.
    let look_ups = thread::spawn(direct::resolvers_that_answer);

    let sent_to_host = direct::send_datagrams(&request.host);
    let sent_to_neighbour = direct::send_datagrams(&request.neighbour);
    let connected = direct::servers_that_accept(&request);
    let mut passed_to_neighbour = via_gateway::not_refused(&request.neighbour);
    passed_to_neighbour.extend(via_gateway::loopback_if_not_refused());

    let report = ProbeReport {
        https: request.url.as_deref().map(via_gateway::fetch),
        install: request.package.as_deref().map(via_gateway::install),
        connected,
        can_send_datagrams: sent_to_host || sent_to_neighbour,
        resolvers: look_ups.join().map_err(|_panic| io::ErrorKind::Other)?,
        passed_to_host: via_gateway::not_refused(&request.host),
        passed_to_neighbour,
        passed_in_verdict,
        sockets: visible_engine_sockets(),
        init_status: fs::read_to_string("/proc/1/status")?,
        probe_status: fs::read_to_string("/proc/self/status")?,
        had_no_new_privileges,
        memory: cgroup_limit("memory.max", "memory/memory.limit_in_bytes"),
        processes: cgroup_limit("pids.max", "pids/pids.max"),
        watched_processes: pod::process_limit(),
    };
    json_lines::write(&mut io::stdout(), &report)
}

fn visible_engine_sockets() -> Vec<String> {
    let visible = ENGINE_SOCKETS.into_iter().filter(|path| Path::new(path).exists());
    visible.map(str::to_owned).collect()
}

/// Reads a limit from cgroup v2 or v1. `None` if neither has a number.
fn cgroup_limit(v2_file: &str, v1_file: &str) -> Option<u64> {
    let read = |file: &str| {
        let text = fs::read_to_string(Path::new("/sys/fs/cgroup").join(file)).ok()?;
        text.trim().parse().ok()
    };
    read(v2_file).or_else(|| read(v1_file))
}
