//! Time, memory, processes, signals and exit statuses.

use orion_lab::{Lab, User, as_root, lab_test};
use rustix::process::Signal;
use serde_json::json;

fn memory_and_processes_are_bounded(lab: &Lab, memory: &str, processes: &str) {
    lab.configure(json!({"limits": {"memory": "200MiB", "processes": 40}}));
    let hold = |megabytes| {
        format!(
            "python3 -c 'import time; b = b\"x\" * ({megabytes} << 20); time.sleep({})'",
            if megabytes > 200 { 60 } else { 1 }
        )
    };
    lab.run("T-1", &hold(50)).ok();
    lab.run("T-1", &hold(400))
        .exits(124)
        .says("more than 200MiB of memory")
        .says("limits.memory");

    let fork = |children| {
        format!(
            "python3 -c 'import subprocess; [p.wait() for p in [subprocess.Popen([\"sleep\", \"{}\"]) for _ in range({children})]]'",
            if children > 40 { 60 } else { 1 }
        )
    };
    lab.run("T-1", &fork(30)).ok();
    let storm = lab.run("T-1", &fork(100));
    drop(if processes == "rlimit" {
        storm.fails().says("Resource temporarily unavailable")
    } else {
        storm.exits(124).says("limits.processes")
    });

    let boundary = &lab.events("T-1", "boundary")[0];
    assert!(
        boundary["memory"].as_str().unwrap().starts_with(memory)
            && boundary["processes"].as_str().unwrap().starts_with(processes),
        "{boundary}"
    );
}

#[lab_test(also_as_root)]
fn the_bounds_hold_by_the_best_means_at_hand(lab: &mut Lab) {
    match lab.user {
        User::Root if std::path::Path::new("/sys/fs/cgroup/memory").exists() => {
            memory_and_processes_are_bounded(lab, "cgroup v1", "cgroup v1")
        }
        User::Root => memory_and_processes_are_bounded(lab, "cgroup v2", "cgroup v2"),
        _ => memory_and_processes_are_bounded(lab, "watchdog", "rlimit"),
    }
}

#[lab_test(also_as_root)]
fn the_bounds_hold_without_cgroups(lab: &mut Lab) {
    as_root("mount -t tmpfs -o ro lab /sys/fs/cgroup");
    memory_and_processes_are_bounded(
        lab,
        "watchdog",
        if lab.user == User::Root { "watchdog" } else { "rlimit" },
    );
}

#[lab_test(also_as_root)]
fn a_command_that_ignores_the_timeout_is_ended(lab: &mut Lab) {
    lab.orion(&[
        "run",
        "T-1",
        "--timeout",
        "1s",
        "--",
        "sh",
        "-c",
        "trap '' TERM; sleep 987",
    ])
    .exits(124)
    .says("its whole 1s")
    .says("--timeout");
    assert_eq!(lab.processes("sleep 987"), [""; 0]);
    assert_eq!(lab.events("T-1", "end")[0]["status"], "tripped");
}

#[lab_test(also_as_root)]
fn signals_reach_the_commands_traps(lab: &mut Lab) {
    for (signal, name) in [
        (Signal::INT, "INT"),
        (Signal::TERM, "TERM"),
        (Signal::HUP, "HUP"),
        (Signal::QUIT, "QUIT"),
        (Signal::USR1, "USR1"),
    ] {
        let script =
            format!("trap 'echo caught {name}; exit 7' {name}; echo ready; while :; do sleep 0.1 || true; done");
        lab.start("T-1", &script)
            .signal(signal)
            .wait()
            .exits(7)
            .says(&format!("caught {name}\n"));
    }
    lab.start("T-1", "echo ready; exec sleep 300")
        .signal(Signal::TERM)
        .wait()
        .exits(143)
        .says("was interrupted");
}

#[lab_test(also_as_root)]
fn the_exit_status_is_the_commands_own(lab: &mut Lab) {
    lab.run("T-1", "exit 42").exits(42).says("failed with status 42");
    lab.run("T-1", "kill -SEGV $$").exits(139);
    lab.orion(&["run", "T-1", "--", "no-such-program"])
        .exits(127)
        .says("command not found");
    lab.orion(&["run", "T-1", "--", "./README.md"]).exits(126);
    lab.orion(&["run", "T-1", "--no-such-flag"]).exits(2);
    lab.run("T-1", "setsid sleep 987 & echo out; echo err >&2")
        .prints("out")
        .says("err\n");
    assert_eq!(lab.processes("sleep 987"), [""; 0]);
}
