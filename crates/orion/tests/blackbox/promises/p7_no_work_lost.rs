//! Promise 7: no work is lost, by a crash, a limit or a clean-up.

use std::fs;

use indoc::{formatdoc, indoc};
use orion_lab::{Lab, lab_test};
use rustix::process::Signal;

use crate::snippets::{WAIT_FOR_GO, commit_file};

/// Prints nothing if the worktree is clean, and then commits a file.
fn show_status_and_commit(name: &str) -> String {
    format!("git status --porcelain; {}", commit_file(name))
}

/// Checks the subjects of the commits on T-1's branch, newest first.
#[track_caller]
fn assert_history(lab: &Lab, subjects: &[&str]) {
    lab.in_worktree("T-1", "git log --format=%s").prints_lines(subjects);
}

#[lab_test(also_as_root)]
fn commits_of_two_runs_and_of_the_operator_between_them_all_survive(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first"))
        .ok()
        .says("orion/T-1, 1 new commit");
    lab.in_worktree("T-1", &show_status_and_commit("mine")).prints("");
    lab.run("T-1", &show_status_and_commit("second"))
        .prints("")
        .says("1 new commit");

    assert_history(lab, &["second", "mine", "first", "Start"]);
    lab.in_worktree("T-1", "git status --porcelain").prints("");
    lab.in_worktree("T-1", "git ls-files")
        .prints_lines(&["README.md", "first", "mine", "second"]);
}

#[lab_test(also_as_root)]
fn when_both_commit_at_once_both_tips_are_kept(lab: &mut Lab) {
    let running = lab.start("T-1", &format!("{}; {WAIT_FOR_GO}", commit_file("theirs")));

    lab.in_worktree("T-1", &commit_file("mine")).ok();
    lab.in_worktree("T-1", "touch go").ok();

    running.wait().ok().says("which you also committed on");
    assert_history(lab, &["mine", "Start"]);
    lab.in_worktree("T-1", "git for-each-ref --format='%(subject)' refs/orion/kept")
        .prints("theirs");

    // The next run goes on from the operator's commit, and still has the first run's file.
    lab.run("T-1", &format!("cat theirs; {}", commit_file("later")))
        .prints("theirs");

    assert_history(lab, &["later", "mine", "Start"]);
    lab.orion(&["sandbox", "T-1"]).ok().says("refs/orion/kept/T-1/");
}

#[lab_test(also_as_root)]
fn the_next_command_finishes_a_killed_runs_hand_back(lab: &mut Lab) {
    let script = formatdoc! {"
        {commit}
        echo draft >draft
        store=$(git rev-parse --git-dir)
        touch $store/index.lock
        echo ready
        sleep 300
        ",
        commit = commit_file("saved"),
    };
    lab.start("T-1", &script).signal(Signal::KILL).wait();

    let shown = lab.orion(&["sandbox", "T-1"]);

    shown.ok().says("interrupted").says("saved").says("?? draft");
    assert_history(lab, &["saved", "Start"]);
    lab.in_worktree("T-1", "git status --porcelain").prints("?? draft");
    lab.run("T-1", "git add draft; git commit -qm draft")
        .ok()
        .says("1 new commit");
}

#[lab_test(also_as_root)]
fn a_limit_keeps_commits_and_files(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let commit_when_stopped = formatdoc! {"
        trap '{commit}; exit' TERM
        echo draft >draft
        sleep 300 &
        wait
        ",
        commit = commit_file("last-words"),
    };

    let ran = lab.orion(&["run", "T-1", "--timeout", "3s", "--", "sh", "-c", &commit_when_stopped]);

    ran.exits(124).says("1 new commit").says("1 uncommitted change");
    lab.run("T-1", "cat draft").prints("draft");
}

#[lab_test(also_as_root)]
fn a_run_cannot_destroy_commits_that_have_come_back(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    lab.in_worktree("T-1", &commit_file("mine")).ok();
    let erase_history = indoc! {"
        git reset -q --hard main
        git reflog expire --expire=now --all
        git gc -q --prune=now
    "};

    lab.run("T-1", erase_history).ok();
    lab.in_worktree("T-1", "git gc -q --prune=now").ok();

    lab.in_worktree("T-1", "git log --all --topo-order --format=%s")
        .prints_lines(&["mine", "first", "Start"]);
}

#[lab_test(also_as_root)]
fn a_run_that_deletes_its_branch_loses_nothing(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();
    let script = format!(
        "{}; git checkout -q --detach; git branch -D orion/T-1",
        commit_file("stray")
    );

    lab.run("T-1", &script).ok().says("a detached HEAD");

    lab.in_worktree("T-1", "git log --all --topo-order --format=%s")
        .prints_lines(&["stray", "first", "Start"]);
    lab.run("T-1", "git checkout -q orion/T-1").ok();
}

#[lab_test(also_as_root)]
fn a_deleted_worktree_comes_back_from_its_branch(lab: &mut Lab) {
    lab.run("T-1", &commit_file("first")).ok();

    fs::remove_dir_all(lab.worktree("T-1")).unwrap();

    lab.run("T-1", "cat first; git status --porcelain")
        .prints("first")
        .says("checked out again");
}
