//! Commands that show a ticket change nothing.

use orion_lab::{Lab, lab_test};
use serde_json::Value;

const READING_COMMANDS: [&[&str]; 9] = [
    &["status"],
    &["sandbox"],
    &["sandbox", "T-1"],
    &["sandbox", "T-1", "--path"],
    &["review", "T-1", "--diff"],
    &["log", "T-1"],
    &["log", "--verify"],
    &["policy"],
    &["why", "README.md"],
];

fn commit_in_a_run(lab: &Lab, key: &str) {
    lab.run(
        key,
        "echo work >work; git add work; git commit -qm Work; echo loose >loose",
    )
    .ok();
}

/// The name, size and time of change of every file of the project, and the name of every directory.
fn snapshot(lab: &Lab) -> String {
    let project = lab.project();
    let listing = format!(
        "find {} -type d -print -o -printf '%p %s %C@\\n' | sort",
        project.display()
    );
    lab.sh(&listing).ok().stdout
}

#[track_caller]
fn assert_reading_changes_nothing(lab: &Lab) {
    let before = snapshot(lab);
    assert!(
        before.contains("ticket.json"),
        "the snapshot is of the project: {before}"
    );
    for command in READING_COMMANDS {
        lab.orion(command).ok();
        assert_eq!(snapshot(lab), before, "after orion {command:?}");
    }
}

#[lab_test]
fn reading_a_finished_ticket_changes_nothing(lab: &mut Lab) {
    commit_in_a_run(lab, "T-1");

    assert_reading_changes_nothing(lab);
}

#[lab_test]
fn the_operators_own_commit_is_shown_without_a_write(lab: &mut Lab) {
    commit_in_a_run(lab, "T-1");
    lab.in_worktree("T-1", "echo mine >mine; git add mine; git commit -qm Mine")
        .ok();

    assert_reading_changes_nothing(lab);

    let shown = lab.orion(&["sandbox", "T-1", "--json"]).ok().json();
    assert_eq!(shown["commits"][0]["subject"], "Mine");
    let uncommitted: Vec<&Value> = shown["dirt"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| &change["path"])
        .collect();
    assert_eq!(uncommitted, ["loose"]);
}

#[lab_test]
fn a_deleted_worktree_comes_back_for_a_run_and_not_for_a_reader(lab: &mut Lab) {
    let killed = lab.start(
        "T-1",
        "echo work >work; git add work; git commit -qm Work; echo ready; sleep 600",
    );
    killed.kill();
    let worktree = lab.worktree("T-1");
    std::fs::remove_dir_all(&worktree).unwrap();

    lab.orion(&["status"]).ok().says("interrupted");

    assert!(!worktree.exists());
    lab.run("T-1", "git log -1 --format=%s").prints("Work");
}

#[lab_test]
fn status_beside_prune_does_not_bring_a_ticket_back(lab: &mut Lab) {
    let keys = ["T-1", "T-2", "T-3", "T-4", "T-5", "T-6"];
    for key in keys {
        commit_in_a_run(lab, key);
        lab.in_worktree(key, "git commit -q --allow-empty -m Mine").ok();
    }

    let prune_beside_status = "
        (for round in $(seq 1000); do test -e ../pruned && break; orion status >/dev/null; done) &
        for number in 1 2 3 4 5 6; do orion sandbox prune T-$number --force; done
        touch ../pruned
        wait $!";
    lab.sh(prune_beside_status).ok().never_says("kept");

    lab.orion(&["status"]).ok().says("No tickets yet");
    lab.sh(&format!("ls {}/worktrees", lab.project().display())).prints("");
}

#[lab_test]
fn a_damaged_consent_file_narrows_the_policy_and_stops_nothing(lab: &mut Lab) {
    let _site = lab.site("docs.test");
    lab.orion(&["allow", "docs.test"]).ok();
    lab.run("T-1", "curl -fsS https://docs.test").ok();

    lab.write(lab.project().join(".orion/state/consent.json"), "");

    let refused = lab.run("T-1", "curl -fsS https://docs.test").fails();
    refused
        .says("going on without your grants and trust")
        .says("not on the allowlist");
    lab.run("T-2", "true").ok();
}

#[lab_test]
fn a_damaged_file_of_one_ticket_stops_only_that_ticket(lab: &mut Lab) {
    for key in ["T-1", "T-2", "T-3"] {
        lab.run(key, "true").ok();
    }
    let tickets = lab.project().join(".orion/state/tickets");

    lab.write(tickets.join("t-1/breaker.json"), "");
    lab.write(tickets.join("t-2/away.json"), "");

    lab.run("T-3", "true").ok();
    lab.orion(&["status"]).ok().says("T-1").says("T-2").says("T-3");
    lab.run("T-1", "true").exits(125).says("orion reset T-1");
    lab.orion(&["reset", "T-1"]).ok();
    lab.run("T-1", "true").ok();
    lab.run("T-2", "true")
        .exits(125)
        .says("away.json is damaged")
        .says("move it away");
    std::fs::remove_file(tickets.join("t-2/away.json")).unwrap();
    lab.run("T-2", "true").ok();
}

#[lab_test]
fn a_ticket_that_cannot_be_read_is_a_warning_and_hides_no_other(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    lab.run("T-2", "true").ok();

    let state_file = lab.project().join(".orion/state/tickets/t-1/ticket.json");
    lab.write(state_file, r#"{"version": 99}"#);

    for listing in ["status", "sandbox"] {
        let listed = lab.orion(&[listing]).ok();
        assert!(listed.stdout.contains("T-2"), "{listing}: {}", listed.stdout);
        assert!(
            listed.stderr.contains("t-1/ticket.json"),
            "{listing}: {}",
            listed.stderr
        );
    }
}

#[lab_test]
fn a_review_lists_the_questions_of_every_run(lab: &mut Lab) {
    lab.run("T-1", "curl -fsS https://docs.test").fails();
    lab.run("T-1", "true").ok();

    let review = lab.orion(&["review", "T-1", "--json"]).ok().json();

    let questions = review["questions"].as_array().unwrap();
    assert_eq!(questions.len(), 1, "{questions:?}");
    assert_eq!(questions[0]["host"], "docs.test");
    assert_eq!(questions[0]["state"], "expired");
}
