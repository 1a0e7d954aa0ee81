//! A closed stdout drops a command's output and changes nothing else. Any other broken pipe is a failure.

use std::{io, process::Command};

use indoc::indoc;
use orion_lab::{Lab, Ran, lab_test};
use serde_json::json;

/// The writing end of a pipe whose reader has already left, so that every write fails.
fn closed_pipe() -> io::PipeWriter {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    writer
}

/// A command that does not end is killed after a minute, with status 124.
fn orion_with_closed_stdout(lab: &Lab, arguments: &[&str]) -> Command {
    let mut command = lab.command("timeout");
    command.args(["60", "orion"]).args(arguments).stdout(closed_pipe());
    command
}

/// Runs Orion with a closed stdout, of which it must not complain.
#[track_caller]
fn unread(lab: &Lab, arguments: &[&str]) -> Ran {
    let output = orion_with_closed_stdout(lab, arguments).output().unwrap();
    Ran::from(output).never_says("Broken pipe").never_says("panicked")
}

#[lab_test]
fn doctor_keeps_its_failure(lab: &mut Lab) {
    lab.write("orion.json", "{");

    unread(lab, &["doctor"]).exits(1);
    unread(lab, &["doctor", "--json"]).exits(1);
}

#[lab_test]
fn verify_keeps_its_verdict(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    unread(lab, &["log", "--verify"]).ok();

    lab.sh("sed -i 2d ~/.orion/projects/*/.orion/logs/*.jsonl").ok();

    unread(lab, &["log", "--verify"]).exits(1);
}

#[lab_test]
fn an_integration_that_stopped_keeps_its_status(lab: &mut Lab) {
    lab.write("orion.json", json!({"verify": "true"}).to_string());
    lab.run("A", "echo a >README.md; git commit -qam A").ok();
    lab.run("B", "echo b >README.md; git commit -qam B").ok();

    unread(lab, &["integrate", "A", "B"]).exits(1);
}

#[lab_test]
fn a_forced_prune_that_kept_its_ticket_keeps_its_status(lab: &mut Lab) {
    let running = lab.start("T-1", "echo ready; sleep 600");

    let ran = unread(lab, &["sandbox", "prune", "T-1", "--force"]);

    running.kill();
    ran.exits(1);
}

#[lab_test]
fn allow_grants_every_host(lab: &mut Lab) {
    unread(lab, &["allow", "first.test", "second.test"]).ok();

    lab.orion(&["policy"]).ok().says("first.test").says("second.test");
}

#[lab_test]
fn a_refusal_after_some_output_keeps_its_status(lab: &mut Lab) {
    lab.orion(&["allow", "first.test"]).ok();

    let ran = unread(lab, &["allow", "--remove", "first.test", "second.test"]);

    ran.exits(125).says("second.test was never granted");
}

#[lab_test]
fn a_run_with_json_events_keeps_its_commands_status(lab: &mut Lab) {
    unread(lab, &["run", "T-1", "--json", "--", "sh", "-c", "exit 3"]).exits(3);
}

#[lab_test]
fn streaming_commands_stop_quietly(lab: &mut Lab) {
    const COMMANDS: [&[&str]; 7] = [
        &["log"],
        &["log", "--json"],
        // Without a key, only the closed pipe can end this one.
        &["log", "--follow"],
        &["review", "T-1", "--diff"],
        &["report", "T-1", "-o", "-"],
        &["completions", "bash"],
        &["sandbox", "T-1", "--path"],
    ];
    lab.run("T-1", "seq 50000 >numbers; git add numbers; git commit -qm Numbers")
        .ok();

    for arguments in COMMANDS {
        let ran = unread(lab, arguments);

        assert_eq!(ran.status, 0, "orion {arguments:?}\n{ran}");
        assert_eq!(ran.stderr, "", "orion {arguments:?}");
    }
}

#[lab_test]
fn a_closed_stderr_does_not_change_a_refusal(lab: &mut Lab) {
    let mut command = orion_with_closed_stdout(lab, &["review", "NO-SUCH-TICKET"]);

    let status = command.stderr(closed_pipe()).status().unwrap();

    assert_eq!(status.code(), Some(125));
}

#[lab_test]
fn a_broken_pipe_that_is_not_stdout_is_a_failure(lab: &mut Lab) {
    let man_page_is_a_closed_pipe = indoc! {"
        exec 3> >(true)
        wait $!
        mkdir ~/man
        ln -s /dev/fd/3 ~/man/orion.1
        orion manual ~/man
    "};

    lab.sh(man_page_is_a_closed_pipe).exits(125).says("Broken pipe");
}

#[lab_test]
fn a_full_disk_on_stdout_is_a_failure(lab: &mut Lab) {
    lab.sh("orion policy >/dev/full").exits(125).says("No space left");
}

/// These need Docker, and the module's name puts them in the slow tier.
mod missions {
    use orion_lab::{Lab, Ran, lab_test};

    use super::{orion_with_closed_stdout, unread};
    use crate::missions::support::{mission, wait_for_the_operator};

    #[lab_test]
    fn only_an_archive_that_is_cut_short_is_a_failure(lab: &mut Lab) {
        let _engine = lab.docker();
        let _model = lab.mission_model(|_, _| wait_for_the_operator());
        mission(lab, &["start", "hall", "Find a hall"]).ok();

        unread(lab, &["mission", "logs", "hall", "--follow"]).ok();
        unread(lab, &["mission", "evidence", "hall"]).exits(1);
        let export = orion_with_closed_stdout(lab, &["mission", "export", "hall", "-o", "-"]).output();

        Ran::from(export.unwrap()).exits(125).says("Broken pipe");
    }
}
