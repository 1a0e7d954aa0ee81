//! `orion sandbox prune`.

use std::fs;

use fastrand::Rng;
use indoc::{formatdoc, indoc};
use orion_lab::{Lab, lab_test};

use crate::assertions::assert_lacks;

/// Commits a project with ignored files, one of which is copied into each ticket.
fn commit_a_project(lab: &Lab) {
    lab.write(".gitignore", "/logs\n/target\nlocal.cfg\n");
    lab.write(".worktreeinclude", "local.cfg\n");
    for file in ["kept", "src/lib", "local.cfg", ".env"] {
        lab.write(file, "");
    }
    lab.sh("git add -A; git commit -qm Project").ok();
}

fn worktrees_left(lab: &Lab) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(lab.project().join("worktrees")).unwrap() {
        names.push(entry.unwrap().file_name().into_string().unwrap());
    }
    names.sort();
    names
}

#[lab_test(also_as_root)]
fn only_idle_clean_and_merged_tickets_go(lab: &mut Lab) {
    commit_a_project(lab);
    // Build output is not work, even in a directory that is hard to remove.
    let commit_twice_and_build = indoc! {"
        for number in 1 2; do
            echo $number >>$ORION_KEY
            git add -A
            git commit -qm $number
        done
        mkdir -p target/x
        touch target/x/y
        chmod 500 target/x
    "};
    for key in ["merged", "squashed", "rebased", "taken"] {
        lab.run(key, commit_twice_and_build).ok();
        lab.orion(&["take", key]).ok();
    }
    let merge_three_and_edit_later = indoc! {"
        git merge -q orion/merged
        git merge -q --squash orion/squashed
        git commit -qm Squash
        git cherry-pick main..orion/rebased
        echo later | tee squashed rebased
        git commit -qam Later
    "};
    lab.sh(merge_three_and_edit_later).ok();
    let _running = lab.start("busy", "echo ready; sleep 300");
    lab.make_dir(&lab.project().join("worktrees/not-orions"));

    let dry_run = lab.orion(&["sandbox", "prune", "--dry-run"]);
    let pruned = lab.orion(&["sandbox", "prune"]);

    dry_run.ok().says("merged    would remove");
    let decisions = pruned
        .says("taken     kept     its commits are not merged")
        .says("busy is busy")
        .text();
    assert_eq!(decisions.matches("removed").count(), 3, "{decisions}");
    assert_eq!(worktrees_left(lab), ["busy", "not-orions", "taken"]);
    // A pruned ticket keeps its log, and its key starts afresh from main.
    lab.orion(&["log", "merged", "--verify"]).ok();
    lab.run("merged", "cat squashed").prints("later");
}

/// Commits the submodules `lib` and `empty`, of which only the first is checked out.
fn commit_two_submodules(lab: &Lab) {
    let script = indoc! {"
        git init -q ~/lib
        git -C ~/lib commit -q --allow-empty -m Lib
        git -c protocol.file.allow=always submodule -q add ~/lib lib
        git -c protocol.file.allow=always submodule -q add ~/lib empty
        git commit -qm Submodules
        git submodule -q deinit empty
    "};
    lab.sh(script).ok();
}

/// Prunes beside a ticket without work, which must go.
#[track_caller]
fn assert_prune_keeps(lab: &Lab, key: &str) {
    lab.run("clean", "true").ok();

    lab.orion(&["sandbox", "prune"]).ok();

    assert_eq!(worktrees_left(lab), [key]);
}

#[lab_test]
fn a_file_in_a_submodule_that_is_not_checked_out_keeps_a_ticket(lab: &mut Lab) {
    commit_two_submodules(lab);
    lab.run("T-1", "echo x >empty/new").ok();

    assert_prune_keeps(lab, "T-1");
}

#[lab_test]
fn a_commit_that_only_a_submodules_reflog_has_keeps_a_ticket(lab: &mut Lab) {
    commit_two_submodules(lab);
    let script = indoc! {"
        git -C lib commit -q --allow-empty -m Mine
        git submodule -q update lib
    "};
    lab.run("T-1", script).ok();

    assert_prune_keeps(lab, "T-1");
}

#[lab_test]
fn a_commit_that_differs_from_main_only_in_white_space_keeps_a_ticket(lab: &mut Lab) {
    let commit = "git add w.py; git commit -qm W";
    lab.run("T-1", &format!(r"printf 'if x:\n  a()\nb()\n' >w.py; {commit}"))
        .ok();
    lab.write("w.py", "if x:\n  a()\n  b()\n");
    lab.sh(commit).ok();

    assert_prune_keeps(lab, "T-1");
}

#[lab_test]
fn a_commit_that_the_operator_left_on_a_detached_head_keeps_a_ticket(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let script = indoc! {"
        git switch -q --detach
        git commit -q --allow-empty -m Mine
        git switch -q orion/T-1
    "};
    lab.in_worktree("T-1", script).ok();

    assert_prune_keeps(lab, "T-1");
}

#[lab_test(also_as_root)]
fn force_needs_a_key(lab: &mut Lab) {
    lab.run("T-1", "echo draft >draft").ok();

    lab.orion(&["sandbox", "prune", "--force"]).exits(2);

    assert_eq!(worktrees_left(lab), ["T-1"]);
}

#[lab_test(also_as_root)]
fn force_saves_a_ref_and_an_archive_first(lab: &mut Lab) {
    commit_a_project(lab);
    let work = indoc! {"
        git commit -q --allow-empty -m Unmerged
        echo draft >draft
        mkdir target
        touch target/big
        ln -s /etc/hostname link
    "};
    lab.run("T-1", work).ok();

    let decisions = lab.orion(&["sandbox", "prune", "T-1", "--force", "--json"]).ok().json();

    lab.orion(&["sandbox", "T-1"]).exits(125).says("no ticket");

    let archive = decisions[0]["archive"].as_str().unwrap();
    lab.sh(&format!("tar xOf {archive} T-1/draft")).prints("draft");
    let entries = lab.sh(&format!("tar tf {archive}")).text();
    assert_lacks(&entries, "target");
    let heads = entries.lines().filter(|entry| entry.ends_with("/T-1/HEAD"));
    assert_eq!(heads.count(), 1, "the ticket's git directory is in:\n{entries}");

    let recovery_ref = decisions[0]["recovery_ref"].as_str().unwrap();
    let clone = lab.orion(&["sandbox", "--path"]).text();
    lab.sh(&format!("git -C {clone} log -1 --format=%s {recovery_ref}"))
        .prints("Unmerged");
}

const COMMIT: &str = "echo $mark >$mark; git add $mark; git commit -qm $mark";

/// Ways to leave the text `$mark` as work in a ticket. A plain commit is listed twice, so that it comes up more often.
const WAYS_TO_WORK: [&str; 13] = [
    COMMIT,
    COMMIT,
    "echo $mark >>README.md",
    "echo $mark >$mark",
    "mkdir -p logs; echo $mark >logs/$mark",
    "echo $mark >$mark; git add $mark; rm $mark",
    "echo $mark >$mark; git stash -qu -- $mark",
    "git switch -qc $mark; echo $mark >$mark; git add $mark; git commit -qm $mark; git switch -q -",
    "git update-index --assume-unchanged kept; echo $mark >>kept",
    "echo $mark >>local.cfg",
    "mkdir -p src/build; echo $mark >src/build/$mark",
    "git init -q src; echo $mark | git -C src hash-object -w --stdin; echo $mark >src/.git/description",
    indoc! {"
        git config status.showUntrackedFiles no
        echo /$mark >>$(git rev-parse --git-dir)/info/exclude
        echo $mark >$mark
    "},
];

/// What the operator may do with `$branch` after taking it.
const WAYS_TO_MERGE: [&str; 4] = [
    "true",
    "git merge -q --no-edit $branch",
    "git merge -q --squash $branch; git commit -q --allow-empty -m Squash",
    "git commit -q --allow-empty -m Moved; git cherry-pick main..$branch",
];

/// Every way to work comes up alone in the first rounds. Later rounds have up to three, half of them commits.
fn choose_work(round: usize, random: &mut Rng) -> Vec<&'static str> {
    if let Some(way) = WAYS_TO_WORK.get(round) {
        return vec![way];
    }
    let mut ways = Vec::new();
    for _ in 0..random.usize(..4) {
        if random.bool() {
            ways.push(COMMIT);
        } else {
            ways.push(WAYS_TO_WORK[random.usize(..WAYS_TO_WORK.len())]);
        }
    }
    ways
}

/// Does the work in a new ticket, and returns the mark that each step has left.
fn leave_work(lab: &Lab, key: &str, ways: &[&str]) -> Vec<String> {
    let mut script = String::from("mkdir target; touch target/x\n");
    let mut marks = Vec::new();
    for (step, way) in ways.iter().enumerate() {
        let mark = format!("work-{key}-{step}-");
        script += &format!("mark={mark}\n{way}\n");
        marks.push(mark);
    }
    lab.run(key, &script).ok();
    marks
}

fn take_and_merge(lab: &Lab, key: &str, merge: &str) {
    lab.orion(&["take", key]).ok();
    // A merge may conflict or have nothing to pick. The operator then gives up on it.
    let script = formatdoc! {"
        branch=orion/{key}
        {merge} || git reset -q --hard
    "};
    lab.sh(&script).ok();
}

#[lab_test]
fn prune_never_loses_work_in_random_histories(lab: &mut Lab) {
    commit_a_project(lab);
    let mut random = Rng::with_seed(5);
    let mut tickets_removed = 0;
    let mut marks_checked = 0;

    for round in 0..40 {
        let key = format!("T-{round}");
        let ways = choose_work(round, &mut random);
        let marks = leave_work(lab, &key, &ways);
        let merge = WAYS_TO_MERGE[random.usize(..WAYS_TO_MERGE.len())];
        take_and_merge(lab, &key, merge);

        let decisions = lab.orion(&["sandbox", "prune", &key, "--json"]).ok().json();

        if decisions[0]["removed"] == true {
            tickets_removed += 1;
            for mark in marks {
                let search = lab.sh(&format!("git grep -q {mark} main"));
                assert_eq!(search.status, 0, "lost {mark} of {ways:?} after {merge}");
                marks_checked += 1;
            }
        }
    }

    assert!(
        (5..35).contains(&tickets_removed),
        "{tickets_removed} were removed, so one outcome was hardly tested"
    );
    assert!(marks_checked > 0, "only tickets without any work were removed");
}
