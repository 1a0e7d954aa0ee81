use orion_lab::{Lab, lab_test};
use rustix::process::Signal;

fn commit(name: &str) -> String {
    format!("echo {name} >{name}; git add {name}; git commit -qm {name}")
}

#[lab_test(also_as_root)]
fn commits_of_two_runs_and_of_the_operator_between_them_all_survive(lab: &mut Lab) {
    lab.run("T-1", &commit("first")).ok().says("orion/T-1, 1 new commit");
    lab.in_worktree("T-1", &format!("git status --porcelain; {}", commit("mine")))
        .prints("");
    lab.run("T-1", &format!("git status --porcelain; {}", commit("second")))
        .prints("")
        .says("1 new commit");
    lab.in_worktree("T-1", "git status --porcelain; git log --format=%s; git ls-files")
        .prints("second\nmine\nfirst\nStart\nREADME.md\nfirst\nmine\nsecond");
}

#[lab_test(also_as_root)]
fn when_both_commit_at_once_both_tips_are_kept(lab: &mut Lab) {
    let running = lab.start(
        "T-1",
        &format!("{}; echo ready; until [ -e go ]; do sleep 0.05; done", commit("theirs")),
    );
    lab.in_worktree("T-1", &format!("{}; touch go", commit("mine"))).ok();
    running.wait().ok().says("which you also committed on");
    lab.in_worktree(
        "T-1",
        "git log -1 --format=%s; git for-each-ref --format='%(subject)' refs/orion/kept",
    )
    .prints("mine\ntheirs");
    lab.run("T-1", &format!("cat theirs; {}", commit("later")))
        .prints("theirs");
    lab.in_worktree("T-1", "git log --format=%s")
        .prints("later\nmine\nStart");
    lab.orion(&["sandbox", "T-1"]).ok().says("refs/orion/kept/T-1/");
}

#[lab_test(also_as_root)]
fn the_next_command_finishes_a_killed_runs_hand_back(lab: &mut Lab) {
    let script = format!(
        "{}; echo draft >draft; touch $(git rev-parse --git-dir)/index.lock; echo ready; sleep 300",
        commit("saved")
    );
    lab.start("T-1", &script).signal(Signal::KILL).wait();
    lab.orion(&["sandbox", "T-1"])
        .ok()
        .says("interrupted")
        .says("saved")
        .says("?? draft");
    lab.in_worktree("T-1", "git log -1 --format=%s; git status --porcelain")
        .prints("saved\n?? draft");
    lab.run("T-1", "git add draft; git commit -qm draft")
        .ok()
        .says("1 new commit");
}

#[lab_test(also_as_root)]
fn a_limit_keeps_commits_and_files(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let script = format!(
        "trap '{}; exit' TERM; echo draft >draft; sleep 300 & wait",
        commit("last-words")
    );
    lab.orion(&["run", "T-1", "--timeout", "3s", "--", "sh", "-c", &script])
        .exits(124)
        .says("1 new commit")
        .says("1 uncommitted change");
    lab.run("T-1", "cat draft").prints("draft");
}

#[lab_test(also_as_root)]
fn a_run_cannot_destroy_what_has_come_back(lab: &mut Lab) {
    lab.run("T-1", &commit("first")).ok();
    lab.in_worktree("T-1", &commit("mine")).ok();
    lab.run(
        "T-1",
        "git reset -q --hard main; git reflog expire --expire=now --all; git gc -q --prune=now",
    )
    .ok();
    lab.in_worktree("T-1", "git gc -q --prune=now; git log --all --topo-order --format=%s")
        .prints("mine\nfirst\nStart");
    lab.run(
        "T-1",
        &format!("{}; git checkout -q --detach; git branch -D orion/T-1", commit("stray")),
    )
    .ok()
    .says("a detached HEAD");
    lab.run("T-1", "git checkout -q orion/T-1").ok();
}

#[lab_test(also_as_root)]
fn a_deleted_worktree_comes_back_from_its_branch(lab: &mut Lab) {
    lab.run("T-1", &commit("first")).ok();
    std::fs::remove_dir_all(lab.worktree("T-1")).unwrap();
    lab.run("T-1", "cat first; git status --porcelain")
        .prints("first")
        .says("checked out again");
}
