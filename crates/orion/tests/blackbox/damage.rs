//! Derived files that are emptied, cut short or deleted, and locks that a killed git leaves.

mod any_file;
mod scripts;

use orion_lab::{Lab, lab_test};
use rustix::process::Signal;
use serde_json::{Value, json};

use self::scripts::in_project;
use crate::snippets::commit_file;

const TASK: &str = ".orion/task.json";
const IDENTITY: &str = ".orion/project.json";
const STATE: &str = ".orion/state/tickets/t-1/ticket.json";
const BRANCH: &str = "repo/.git/refs/heads/orion/T-1";
const REFLOG: &str = "repo/.git/logs/refs/heads/orion/T-1";

/// Every path in the project with what would show a write to it.
fn snapshot(lab: &Lab) -> String {
    in_project(lab, "find . -type f -printf '%p %i %s %C@\\n' -o -print | sort").text()
}

fn read_json(lab: &Lab, file: &str) -> Value {
    in_project(lab, &format!("cat {file}")).json()
}

#[lab_test]
fn a_rebuilt_task_has_its_idea_origin_and_runs(lab: &mut Lab) {
    lab.orion(&["plan", "Add refunds", "--repo", "."]).ok();
    lab.run("T-1", "exit 3").exits(3);
    let before = read_json(lab, TASK);

    in_project(lab, &format!("rm {TASK}")).ok();
    lab.run("T-1", "true").ok();

    let after = read_json(lab, TASK);
    for field in [
        "/idea",
        "/origin",
        "/created",
        "/runs/0/id",
        "/runs/0/status",
        "/runs/0/exit",
    ] {
        assert_eq!(after.pointer(field), before.pointer(field), "{field}");
    }
    assert_eq!(after["runs"][1]["status"], "done");
}

#[lab_test]
fn a_project_of_an_earlier_release_gets_its_identity_file(lab: &mut Lab) {
    lab.orion(&["plan", "Add refunds", "--repo", "."]).ok();
    in_project(lab, &format!("rm {IDENTITY}")).ok();

    lab.run("T-1", "true").ok();

    assert_eq!(read_json(lab, IDENTITY)["idea"], "Add refunds");
}

#[lab_test]
fn a_run_from_the_checkout_restores_a_lost_origin(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    in_project(lab, &format!("rm {TASK} {IDENTITY}")).ok();

    lab.sh("cd /; orion status").ok().says("T-1");
    lab.run("T-1", "true").ok();

    let origin = json!({"kind": "checkout", "path": lab.checkout});
    assert_eq!(read_json(lab, TASK)["origin"], origin);
}

#[lab_test]
fn a_rebuilt_ticket_has_the_same_starting_point(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    let before = read_json(lab, STATE);

    in_project(lab, &format!("rm {STATE}")).ok();
    lab.run("t-1", "true").ok();

    assert_eq!(read_json(lab, STATE), before);
}

#[lab_test]
fn a_ticket_is_rebuilt_without_the_log(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    let before = read_json(lab, STATE);

    in_project(lab, &format!("rm {STATE} .orion/events.jsonl")).ok();
    lab.run("t-1", "true").ok();

    let after = read_json(lab, STATE);
    for field in ["key", "base", "base_branch", "upstream", "synced"] {
        assert_eq!(after[field], before[field], "{field}");
    }
}

#[lab_test]
fn a_ticket_is_rebuilt_without_the_log_under_seatbelt(lab: &mut Lab) {
    lab.seatbelt();
    lab.run("T-1", &commit_file("first")).ok();

    in_project(lab, &format!("rm -r {STATE} .orion/events.jsonl /tmp/orion-*")).ok();

    lab.run("T-1", "git fetch -q; git log --format=%s")
        .prints("first\nStart");
}

#[lab_test]
fn a_killed_runs_commit_survives_the_loss_of_its_tickets_state(lab: &mut Lab) {
    let script = format!("{}; echo ready; sleep 300", commit_file("unreturned"));
    lab.start("T-1", &script).signal(Signal::KILL).wait();

    let store_branch = ".orion/state/tickets/t-1/store/refs/heads/orion/T-1";
    in_project(lab, &format!("rm {STATE} {store_branch}")).ok();
    lab.run("T-1", "true").ok();

    lab.in_worktree("T-1", "git log --format=%s")
        .prints("unreturned\nStart");
}

#[lab_test]
fn the_operators_commit_survives_the_loss_of_the_state_and_the_ref(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    lab.in_worktree("T-1", &commit_file("mine")).ok();

    in_project(lab, &format!(": >{STATE}; : >{BRANCH}")).ok();

    lab.run("T-1", "git log --format=%s; git status --porcelain")
        .prints("mine\nfirst\nStart");
}

#[lab_test]
fn a_deleted_ref_does_not_fall_back_to_an_older_packed_one(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    in_project(lab, "git -C repo pack-refs --all").ok();
    lab.run("T-1", &commit_file("second")).ok();

    in_project(lab, &format!("rm {BRANCH}")).ok();

    lab.run("T-1", "git log --format=%s").prints("second\nfirst\nStart");
}

#[lab_test]
fn a_deleted_store_is_made_again(lab: &mut Lab) {
    lab.run("T-1", &format!("{}; touch draft", commit_file("first"))).ok();

    in_project(lab, "rm -r .orion/state/tickets/t-1/store").ok();

    lab.run("T-1", "git log --format=%s; git status --porcelain")
        .prints("first\nStart\n?? draft");
}

#[lab_test]
fn a_branch_that_outlasts_its_ticket_is_kept(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    in_project(
        lab,
        "rm -r .orion/state/tickets/t-1 worktrees/T-1 repo/.git/worktrees/T-1",
    )
    .ok();

    lab.run("T-1", "true").ok().says("refs/orion/kept/T-1/");

    in_project(lab, "git -C repo for-each-ref --format='%(subject)' refs/orion/kept").prints("first");
}

#[lab_test]
fn a_ticket_that_cannot_be_rebuilt_stops_no_other_and_names_a_way_out(lab: &mut Lab) {
    lab.run("T-1", "touch draft").ok();
    lab.run("T-2", "true").ok();
    let everything = ".orion/events.jsonl repo/.git/refs/orion/base/T-1 .orion/state/tickets/t-1/shown";
    in_project(
        lab,
        &format!("cp {STATE} backup; : >{STATE}; rm -r {REFLOG} {everything}"),
    )
    .ok();

    lab.run("T-2", "true").ok();
    lab.orion(&["sandbox"]).ok().says("T-2");
    lab.run("T-1", "true")
        .exits(125)
        .says("t-1/ticket.json is damaged")
        .says("Restore it from a backup");

    in_project(lab, &format!("cp backup {STATE}")).ok();
    lab.run("T-1", "ls draft").prints("draft");
}

#[lab_test]
fn a_later_releases_ticket_is_left_alone_and_stops_no_other(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    lab.run("T-2", "true").ok();
    let later = r#"{"version": 2, "key": "#;
    in_project(lab, &format!("echo '{later}' >{STATE}")).ok();

    lab.run("T-1", "true").exits(125).says("format version 2");
    lab.orion(&["sandbox"]).ok().says("T-2");

    in_project(lab, &format!("cat {STATE}")).prints(later);
}

#[lab_test]
fn a_pruned_ticket_is_not_rebuilt_from_its_log(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    lab.orion(&["sandbox", "prune", "T-1"]).ok().says("removed");

    lab.orion(&["sandbox", "T-1"]).exits(125).says("no ticket");
    in_project(lab, "ls worktrees .orion/state/tickets/t-1 | grep -v : | xargs").prints("lock");
}

#[lab_test]
fn a_half_made_ticket_is_made_afresh_and_not_rebuilt(lab: &mut Lab) {
    lab.run("T-1", "touch remains").ok();
    in_project(
        lab,
        &format!("rm {STATE}; printf T-1 >.orion/state/tickets/t-1/creating"),
    )
    .ok();

    lab.orion(&["sandbox", "T-1"]).exits(125).says("no ticket");

    lab.run("T-1", "ls").prints("README.md");
}

#[lab_test]
fn a_lock_that_a_live_git_holds_is_not_removed(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let transaction = format!(
        "echo start; echo update refs/heads/orion/T-1 $(git rev-parse HEAD); echo prepare
         lock=../../{BRANCH}.lock
         for attempt in $(seq 500); do test -e $lock && break; sleep 0.02; done
         touch -d '1 minute ago' $lock; orion run T-1 -- true >&2; test ! -e $lock || echo still locked >&2
         echo abort"
    );

    let ran = lab.in_worktree("T-1", &format!("({transaction}) | git update-ref --stdin"));

    ran.ok().says("still locked");
}

#[lab_test]
fn listing_a_damaged_project_writes_nothing(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    in_project(lab, &format!("rm {TASK} {BRANCH}; : >{STATE}")).ok();
    let before = snapshot(lab);

    lab.orion(&["sandbox", "--json"]).ok().says("T-1");
    lab.orion(&["sandbox", "T-1", "--path"]).ok();

    assert_eq!(snapshot(lab), before);
}
