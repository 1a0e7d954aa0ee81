//! Workspaces: `orion plan`, choosing a project, and `orion sandbox`.

use std::path::PathBuf;

use indoc::indoc;
use orion_lab::{Lab, Ran, Running, lab_test};
use serde_json::Value;

use crate::snippets::commit_file;

/// Makes the operator type commands in HOME, which is no repository. Returns the checkout that they left.
fn leave_the_checkout(lab: &mut Lab) -> PathBuf {
    let home = lab.home.clone();
    std::mem::replace(&mut lab.checkout, home)
}

fn run_in_project(lab: &Lab, project: &str, script: &str) -> Ran {
    lab.run_with_flags("T-1", &["--project", project], script)
}

#[lab_test(also_as_root)]
fn the_first_run_makes_the_workspace(lab: &mut Lab) {
    lab.orion(&["run", "PAY-12", "--stage", "fix", "--", "sh", "-c", &commit_file("Add")])
        .ok();

    let project = lab.project();
    assert_eq!(lab.worktree("pay-12"), project.join("worktrees/PAY-12"));
    lab.sh("stat -c %a ~/.orion").prints("700");
    lab.sh("git -C ~/.orion/projects/shop-*/repo log -1 --format='%an %s' orion/PAY-12")
        .prints("Operator Add");

    let task: Value = serde_json::from_str(&lab.read(project.join(".orion/task.json"))).unwrap();
    assert_eq!(task["version"], 1);
    assert_eq!(task["stage"], "fix");
    assert_eq!(task["status"], "done");
    assert_eq!(task["runs"][0]["key"], "PAY-12");
    assert_eq!(task["runs"][0]["actor"], "sh");
    assert_eq!(task["runs"][0]["exit"], 0);
}

#[lab_test]
fn settings_are_generated_anew_for_every_run(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let settings = lab.project().join(".orion/settings.json");
    let edited = lab.read(&settings).replace("github.com", "stale.test");
    assert!(edited.contains("stale.test"), "the edit changed nothing");
    lab.write(&settings, edited);

    let ran = lab.run_with_flags("T-1", &["--allow", "fresh.test"], "curl -s stale.test");

    ran.ok().says("not on the allowlist");
    let generated = lab.read(&settings);
    assert!(generated.contains("fresh.test"), "{generated}");
    assert!(!generated.contains("stale.test"), "{generated}");
}

#[lab_test]
fn plan_starts_a_new_project(lab: &mut Lab) {
    leave_the_checkout(lab);

    lab.orion(&["plan", "A tide table"]).ok();

    run_in_project(lab, "a-tide-table", "git log --format=%s").prints("Start: A tide table");
}

#[lab_test]
fn a_project_without_a_checkout_reads_the_settings_in_its_clone(lab: &mut Lab) {
    leave_the_checkout(lab);
    let plan = lab.orion(&["plan", "A tide table", "--json"]).ok().json();
    let clone = PathBuf::from(plan["repo"].as_str().unwrap());
    run_in_project(lab, "a-tide-table", "echo $FROM").prints("");

    lab.write(clone.join("orion.json"), r#"{"env": {"set": {"FROM": "the clone"}}}"#);

    // The key is enough to find the project, as no other has a ticket T-1.
    lab.run("T-1", "echo $FROM").prints("the clone");
}

#[lab_test]
fn plan_adopts_a_repository_and_refuses_what_is_none(lab: &mut Lab) {
    leave_the_checkout(lab);
    let adopt = |repository| lab.orion(&["plan", "Refunds", "--repo", repository]);

    adopt("shop").ok().says("orion run --project shop-");
    adopt("nowhere").exits(125).says("not a git repository");
    adopt("http://unknown.test/x.git")
        .exits(125)
        .says("git failed while cloning");

    let projects = lab.orion(&["sandbox", "--json"]).ok().json();
    assert_eq!(
        projects.as_array().unwrap().len(),
        1,
        "a failed plan left a project: {projects}"
    );
}

#[lab_test]
fn several_projects_are_listed_and_a_key_that_they_share_needs_the_project_flag(lab: &mut Lab) {
    let shop = leave_the_checkout(lab);
    lab.orion(&["plan", "A tide table"]).ok();
    lab.orion(&["plan", "Refunds", "--repo", "shop"]).ok();

    run_in_project(lab, "a-tide-table", "true").ok();
    run_in_project(lab, shop.to_str().unwrap(), "cat README.md").prints("shop");

    lab.run("T-1", "true").exits(125).says("fits several projects");
    lab.orion(&["sandbox"]).ok().says("A tide table").says("Refunds");
    let projects = lab.orion(&["sandbox", "--json"]).ok().json();
    assert_eq!(projects.as_array().unwrap().len(), 2);
}

#[lab_test]
fn a_run_without_a_key_gets_one(lab: &mut Lab) {
    let ran = lab.orion(&["run", "--", "sh", "-c", "echo $ORION_KEY"]).ok();

    let key = ran.stdout.trim();
    assert!(!key.is_empty(), "{ran}");
    assert!(ran.stderr.contains(&format!("new ticket {key}\n")), "{ran}");
}

#[lab_test]
fn sandbox_shows_commits_and_uncommitted_changes_without_their_escape_sequences(lab: &mut Lab) {
    let script = indoc! {r"
        git commit -q --allow-empty -m $'Clear\e[2J'
        echo more >>README.md
        touch $'new\e[2J'
    "};
    lab.run("T-1", script).ok();

    let text = lab.orion(&["sandbox", "T-1"]).ok();
    let json = lab.orion(&["sandbox", "T-1", "--json"]).ok().json();

    text.says("orion/T-1, 1 commit since main")
        .says(" M README.md")
        .says("?? new")
        .never_says("\x1b");
    assert_eq!(json["status"], "done");
    assert_eq!(json["commits"][0]["author"], "Operator");
    assert_eq!(json["dirt"][0]["path"], "README.md");
}

#[lab_test]
fn a_mistyped_key_gets_a_suggestion(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    lab.orion(&["sandbox", "T-11"]).exits(125).says("did you mean T-1?");
}

#[lab_test]
fn sandbox_opens_a_shell_inside(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    let ran = lab.sh("echo 'hostname; pwd' | orion sandbox T-1 --shell");

    ran.prints_lines(&["orion", lab.worktree("T-1").to_str().unwrap()]);
}

#[lab_test]
fn sandbox_opens_an_editor_outside(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    lab.script("~/bin/code", "echo opened $@");
    lab.add_to_path("~/bin");

    let ran = lab.orion(&["sandbox", "T-1", "--code"]);

    ran.prints(&format!("opened {}", lab.worktree("T-1").display()));
}

#[lab_test(also_as_root)]
fn many_first_runs_at_once_all_succeed(lab: &mut Lab) {
    let start = |number| lab.spawn_run(&format!("T-{number}"), &[], "git commit -q --allow-empty -m Mine");

    let runs: Vec<Running> = (0..12).map(start).collect();

    for run in runs {
        run.wait().ok().says("1 new commit");
    }
    lab.orion(&["log", "--verify"]).ok().says("12 runs");
}

#[lab_test]
fn data_of_a_later_release_is_refused_rather_than_misread(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let state = lab.project().join(".orion/state/tickets/t-1/ticket.json");

    lab.write(&state, lab.read(&state).replace(r#""version": 1"#, r#""version": 99"#));

    lab.run("T-1", "true")
        .exits(125)
        .says("format version 99")
        .says("Upgrade Orion");
}

#[lab_test]
fn a_worktree_on_another_branch_is_not_run_in(lab: &mut Lab) {
    lab.run("T-1", "true").ok();

    lab.in_worktree("T-1", "git switch -qc mine").ok();
    lab.run("T-1", "true").exits(125).says("switch orion/T-1");

    lab.in_worktree("T-1", "git switch -q orion/T-1").ok();
    lab.in_worktree("T-1", "orion run T-1 -- true").ok();
}

mod toolchains {
    use orion_lab::{Lab, lab_test};
    use serde_json::json;

    const CALLS: &str = "/srv/calls";

    /// Makes each start of `tool` add its name to [`CALLS`].
    fn count_calls_of(lab: &Lab, tool: &str) {
        lab.script(
            format!("~/spy/{tool}"),
            &format!(r#"echo {tool} >>{CALLS}; exec /usr/bin/{tool} "$@""#),
        );
    }

    #[lab_test]
    fn an_unchanged_ticket_starts_no_git_and_no_package_manager(lab: &mut Lab) {
        count_calls_of(lab, "git");
        count_calls_of(lab, "npm");
        lab.add_to_path("~/spy");
        lab.configure(json!({"network": {"registries": true}}));
        lab.run("T-1", "true").ok();
        lab.sh(&format!("sort -u {CALLS}")).prints_lines(&["git", "npm"]);
        lab.write(CALLS, "");

        lab.run("T-1", "true").ok();

        assert_eq!(lab.read(CALLS), "");
    }
}
