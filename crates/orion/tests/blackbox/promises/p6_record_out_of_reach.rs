//! Promise 6: a run cannot reach the record, which outlasts a killed Orion.

use indoc::{formatdoc, indoc};
use orion_lab::{Lab, Site, as_root, eventually, lab_test};
use rustix::process::Signal;

use crate::snippets::{IT_RAN, PRINT_IT_RAN};

/// Arguments of `find` that match the files of a record, and open descriptors of them in `/proc`.
const RECORD_FILES: &str = "-name events.jsonl -o -name task.json -o -name '2*.jsonl' -o -name '2*.log' \
                            -o -lname '*.jsonl' -o -lname '*/2*.log'";

fn start_allowed_site(lab: &Lab) -> Site {
    lab.configure_allowlist(&["allowed.test"]);
    lab.site("allowed.test")
}

/// One field of each of T-1's events of a kind.
fn recorded(lab: &Lab, kind: &str, field: &str) -> Vec<String> {
    let events = lab.events("T-1", kind);
    events
        .iter()
        .map(|event| event[field].as_str().unwrap().to_owned())
        .collect()
}

#[lab_test(also_as_root)]
fn a_run_cannot_find_its_record(lab: &mut Lab) {
    lab.run("T-1", "echo printed").ok();
    let dir = lab.dir.display();
    let on_the_host = lab.sh(&format!("find {dir} {RECORD_FILES}")).text();
    assert_eq!(on_the_host.lines().count(), 4, "{on_the_host}");
    lab.sh("cat ~/.orion/projects/*/.orion/logs/*.log").ok().says("printed");

    // `find` fails on what it may not read, so the decoy shows that it worked.
    let search = formatdoc! {"
        touch /tmp/task.json
        find {dir} /run /tmp /proc/*/fd/ {RECORD_FILES} || true
    "};

    lab.run("T-1", &search).prints("/tmp/task.json");
}

#[lab_test(also_as_root)]
fn no_process_survives_a_kill(lab: &mut Lab) {
    let start_stubborn_processes = indoc! {"
        setsid sleep 987 &
        (trap '' TERM HUP; sleep 987) &
        echo ready
        wait
    "};
    let running = lab.start("T-1", start_stubborn_processes);
    eventually("both processes run", || {
        let mentioning = lab.processes("sleep 987");
        mentioning
            .iter()
            .filter(|command_line| command_line.starts_with("sleep"))
            .count()
            == 2
    });
    assert!(!lab.processes("__init").is_empty(), "the init goes by another name");

    running.signal(Signal::KILL).wait();

    eventually("the processes are gone", || lab.processes("sleep 987").is_empty());
    eventually("the init is gone", || lab.processes("__init").is_empty());
}

#[lab_test(also_as_root)]
fn the_record_survives_a_kill_and_the_next_run_continues_it(lab: &mut Lab) {
    start_allowed_site(lab);
    let running = lab.start("T-1", "curl -s allowed.test refused.test; echo ready; sleep 987");

    running.signal(Signal::KILL).wait();
    eventually("the sandbox is gone", || lab.processes("__init").is_empty());

    assert_eq!(recorded(lab, "network", "host"), ["allowed.test", "refused.test"]);
    assert_eq!(recorded(lab, "network", "verdict"), ["allowed", "denied"]);
    lab.orion(&["log", "--verify"]).ok();
    lab.orion(&["sandbox"]).ok().says("T-1  interrupted");

    lab.run("T-1", "true").ok();

    assert_eq!(recorded(lab, "end", "status"), ["interrupted", "done"]);
    lab.orion(&["log", "--verify"]).ok().says("2 runs");
}

#[lab_test(also_as_root)]
fn while_the_record_cannot_be_written_nothing_passes_and_nothing_starts(lab: &mut Lab) {
    let site = start_allowed_site(lab);
    let logs = lab.project().join(".orion/logs");
    as_root(&format!("mount -t tmpfs -o size=16k,mode=1777 lab {}", logs.display()));
    // The output fills the disk through the transcript. The requests then fill the journal's last block.
    let fill_the_disk_and_fetch = indoc! {"
        head -c 20000 /dev/zero
        for _ in $(seq 40); do
            curl -fs allowed.test -o /dev/null || break
            sleep 0.1
        done
        sleep 300
    "};

    let ran = lab.run("T-1", fill_the_disk_and_fetch);

    ran.exits(125).says("cannot write the journal").says("No space left");
    let recorded = lab.events("T-1", "network").len();
    let passed = site.requests().len();
    assert!(recorded > 0, "no request was recorded");
    assert!(
        passed <= recorded,
        "{passed} requests passed, but only {recorded} were recorded"
    );
    lab.run("T-1", PRINT_IT_RAN)
        .exits(125)
        .says("No space left")
        .never_says(IT_RAN);

    as_root(&format!("mount -o remount,size=1m {}", logs.display()));

    lab.run("T-1", PRINT_IT_RAN).prints(IT_RAN);
    lab.orion(&["log", "--verify"]).ok();
}
