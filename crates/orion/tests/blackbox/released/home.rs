//! An `ORION_HOME` that a release left. `tests/fixtures/pin/home.sh` shows how each ticket got into its state.

use orion_lab::{Lab, lab_test};

use super::support::{release::Release, scenario, servers};

/// The tickets that are neither on hold nor pruned.
const RUNNABLE: [&str; 10] = [
    "DONE",
    "UNCOMMITTED",
    "FAILED",
    "KILLED",
    "TAKEN",
    "INTEGRATED",
    "APPROVED",
    "claude",
    "codex",
    "pi",
];

#[lab_test]
fn each_ticket_shows_what_it_showed(lab: &mut Lab) {
    scenario::STORED_TICKETS.assert_kept(lab);
}

#[lab_test]
fn each_ticket_runs_again_and_the_log_still_verifies(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);

        for key in RUNNABLE {
            lab.run(key, "git branch --show-current")
                .prints(&format!("orion/{key}"));
        }

        lab.orion(&["log", "--verify"]).ok();
    }
}

#[lab_test]
fn a_ticket_is_taken_with_its_old_and_new_commits(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);
        lab.run("DONE", "git commit --allow-empty --message Later").ok();

        lab.orion(&["take", "DONE"]).ok();

        lab.sh("git log --format=%s main..orion/DONE")
            .prints("Later\nAdd second.txt\nAdd first.txt");
    }
}

#[lab_test]
fn uncommitted_work_is_still_there(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);

        lab.run("UNCOMMITTED", "git status --short; cat ~/note.txt")
            .prints(" M README.md\nA  staged.txt\n?? untracked.txt\nprivate");
    }
}

#[lab_test]
fn the_work_of_a_killed_run_is_recovered(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);

        lab.orion(&["take", "KILLED", "--wip"]).ok();

        lab.sh("git show orion/KILLED~:committed.txt orion/KILLED:draft.txt")
            .prints("committed\ndraft");
        assert_eq!(lab.events("KILLED", "end")[0]["status"], "interrupted");
    }
}

#[lab_test]
fn a_tripped_ticket_stays_on_hold_until_it_is_reset(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);
        lab.run("TRIPPED", "true").exits(125).says("orion reset TRIPPED");

        lab.orion(&["reset", "TRIPPED"]).ok();

        lab.run("TRIPPED", "true").ok();
    }
}

#[lab_test]
fn a_taken_branch_is_replaced_after_an_amend(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);
        lab.run("TAKEN", "git commit --amend --message Amended").ok();

        lab.orion(&["take", "TAKEN"]).ok();

        lab.sh("git log --format=%s main..orion/TAKEN").prints("Amended");
    }
}

#[lab_test]
fn the_next_integration_builds_on_the_last(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);

        lab.orion(&["integrate", "TAKEN"]).ok();
        lab.orion(&["take", "--integrated"]).ok();

        lab.sh("git show orion/integration:integrated.txt orion/integration:taken.txt")
            .prints("INTEGRATED\nTAKEN");
    }
}

#[lab_test]
fn a_pruned_tickets_commit_and_files_can_be_restored(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);

        let restored = lab.sh("cd $(orion sandbox --path)
            git show $(git for-each-ref --format='%(refname)' refs/orion/pruned/PRUNED):pruned.txt
            tar -xzOf ../.orion/recovery/PRUNED-*.tar.gz PRUNED/draft.txt");

        restored.prints("PRUNED\ndraft");
    }
}

#[lab_test]
fn the_grant_and_the_trust_still_open_their_hosts(lab: &mut Lab) {
    servers::start_sites(lab);
    let other = lab.site("other.test");
    for release in Release::all() {
        release.restore_home(lab);

        lab.run("DONE", "curl -fsS https://granted.test https://trusted.test")
            .prints("hello from granted.test\nhello from trusted.test");
        lab.run("DONE", "curl -fsS https://other.test").fails();

        assert_eq!(other.connections(), 0);
    }
}

#[lab_test]
fn a_planned_project_runs_a_ticket(lab: &mut Lab) {
    for release in Release::all() {
        release.restore_home(lab);

        lab.sh("orion --project sell-gift-cards run T-1 -- git rev-list --count HEAD")
            .prints("1");
    }
}
