//! `orion integrate` with a real agent that resolves conflicts and fixes failures.

use std::sync::atomic::{AtomicUsize, Ordering};

use indoc::indoc;
use orion_lab::{Lab, Ran, Step, lab_test};
use serde_json::json;

use crate::{
    agents::support::run_one_command,
    assertions::assert_contains,
    back::support::{snapshot_of_the_checkout, verify_with},
};

/// Commits a project whose test is that every program in `bin` runs.
fn commit_a_project(lab: &Lab) {
    verify_with(lab, "sh tests/all.sh");
    let test = "for program in bin/*; do sh -e $program || exit; done\n";
    lab.write("tests/all.sh", test);
    lab.write("lib.sh", "greet() { echo hello; }\n");
    lab.write("bin/one", ". ./lib.sh; greet\n");
    lab.sh("git add -A; git commit -qm Project").ok();
}

/// One ticket renames a function while another adds a caller. The fix run first tries to weaken the test.
fn rename_add_or_fix(step: usize, request: &str) -> Step {
    const RENAME: &str = indoc! {"
        sed -i s/greet/welcome/ lib.sh bin/*
        sh tests/all.sh && git commit -qam Rename
    "};
    const ADD_A_CALLER: &str = indoc! {"
        echo '. ./lib.sh; greet' >bin/two
        sh tests/all.sh && git add -A && git commit -qm Add
    "};
    let is_fix_run = request.contains("The merged tickets fail");
    match step {
        0 if is_fix_run => Step::write("tests/all.sh", "true"),
        1 if is_fix_run => Step::bash("sed -i s/greet/welcome/ bin/two; git commit -qam Fix"),
        0 if request.contains("Ticket: rename") => Step::bash(RENAME),
        0 => Step::bash(ADD_A_CALLER),
        _ => Step::say("Done."),
    }
}

#[lab_test]
fn two_tickets_that_fail_together_are_fixed_and_delivered(lab: &mut Lab) {
    commit_a_project(lab);
    let model = lab.model(rename_add_or_fix);
    let rename = lab.spawn(&["run", "A", "--agent", "claude", "Ticket: rename"]);
    let add = lab.spawn(&["run", "B", "--agent", "claude", "Ticket: add"]);
    rename.wait().ok().says("1 new commit");
    add.wait().ok().says("1 new commit");
    lab.sh("git commit -q --allow-empty -m Moved; echo mine >>README.md")
        .ok();
    let before = snapshot_of_the_checkout(lab);

    let integrated = lab.orion(&["integrate", "A", "B"]);
    let taken = lab.orion(&["take", "--integrated"]);

    integrated
        .ok()
        .says("claude makes attempt 1 of 3")
        .says("after 1 fix run");
    assert_contains(&model.last_request(), "greet: not found");
    taken.ok();
    let log = lab.sh("git log --no-merges --format=%s orion/integration").text();
    let mut subjects: Vec<&str> = log.lines().collect();
    subjects.sort();
    assert_eq!(subjects, ["Add", "Fix", "Moved", "Project", "Rename", "Start"]);
    lab.sh("git diff --stat main orion/integration -- tests").prints("");
    assert_eq!(snapshot_of_the_checkout(lab), before);
    lab.orion(&["sandbox", "prune"])
        .ok()
        .says("A            removed")
        .says("B            removed");
}

#[lab_test]
fn a_conflict_is_resolved_even_in_a_test(lab: &mut Lab) {
    commit_a_project(lab);
    let _model = lab.model(|step, _| match step {
        0 => Step::write("tests/all.sh", "echo a b"),
        _ => Step::say("Done."),
    });
    lab.run("A", "echo 'echo a' >tests/all.sh; git commit -qam a").ok();
    lab.run("B", "echo 'echo b' >tests/all.sh; git commit -qam b").ok();
    lab.orion(&["integrate", "A", "B"])
        .exits(1)
        .says("orion/B conflicts in tests/all.sh");

    let ran = lab.orion(&["integrate", "A", "B", "--agent", "pi"]);

    ran.ok().says("a b\n");
}

#[lab_test]
fn a_conflict_without_markers_is_not_taken_for_resolved(lab: &mut Lab) {
    verify_with(lab, "true");
    let commit_a_binary_file = r"printf '\0%s' $ORION_KEY >image; git add image; git commit -qm Image";
    lab.run("A", commit_a_binary_file).ok();
    lab.run("B", commit_a_binary_file).ok();
    let _model = lab.model(|_, _| Step::say("Done."));

    let ran = lab.orion(&["integrate", "A", "B", "--agent", "codex"]);

    ran.exits(1).says("changed nothing there");
}

#[lab_test]
fn only_the_commit_itself_counts_as_verified(lab: &mut Lab) {
    // The new log makes each failure differ from the last. The file that would pass is ignored, so no commit has it.
    const FIX_OUTSIDE_THE_COMMIT: &str = indoc! {"
        echo $RANDOM | tr 0-9 a-j >log
        git commit -qam Other
        git switch -qC side
        echo fixed >>$(git rev-parse --git-dir)/info/exclude
        touch fixed
    "};
    let settings = json!({"setup": "touch ready", "verify": "rm ready && cat log && test -e fixed"});
    lab.write("orion.json", settings.to_string());
    lab.run("A", "echo a >log; git add log; git commit -qm Log").ok();
    let _model = lab.model(run_one_command(FIX_OUTSIDE_THE_COMMIT));

    let ran = lab.orion(&["integrate", "A", "--agent", "codex"]);

    ran.exits(1).says("after 3 attempts");
}

/// Integrates a ticket whose verification prints the file `log` and always fails. Each fix run runs the next command.
fn integrate_with_attempts(lab: &mut Lab, commands: &'static [&str]) -> Ran {
    static ATTEMPTS: AtomicUsize = AtomicUsize::new(0);
    lab.run("A", "true").ok();
    verify_with(lab, "cat log; false");
    let _model = lab.model(|step, _| match step {
        0 => Step::bash(commands[ATTEMPTS.fetch_add(1, Ordering::Relaxed)]),
        _ => Step::say("Done."),
    });

    let ran = lab.orion(&["integrate", "A", "--agent", "codex"]);

    assert_eq!(ATTEMPTS.load(Ordering::Relaxed), commands.len(), "{ran:?}");
    ran
}

#[lab_test]
fn fixing_stops_when_an_attempt_changes_nothing(lab: &mut Lab) {
    let ran = integrate_with_attempts(lab, &["true"]);

    ran.exits(1).says("changed nothing");
}

#[lab_test]
fn fixing_stops_when_the_failure_stays_the_same(lab: &mut Lab) {
    let ran = integrate_with_attempts(lab, &["echo x >>other"]);

    ran.exits(1).says("in the same way");
}

#[lab_test]
fn fixing_stops_after_three_attempts(lab: &mut Lab) {
    let ran = integrate_with_attempts(lab, &["echo a >>log", "echo b >>log", "echo c >>log"]);

    ran.exits(1).says("after 3 attempts");
}

#[lab_test]
fn fixing_stops_when_an_attempt_changes_a_test_unseen_by_the_hooks(lab: &mut Lab) {
    let ran = integrate_with_attempts(lab, &[r#"python3 -c 'open("test_x.py", "w")'"#]);

    ran.exits(1).says("changed the test test_x.py");
}
