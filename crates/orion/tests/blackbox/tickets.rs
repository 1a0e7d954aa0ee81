//! Workspaces: `orion plan`, choosing a project, and `orion sandbox`.

use orion_lab::{Lab, lab_test};
use serde_json::{Value, json};

#[lab_test(also_as_root)]
fn the_first_run_makes_the_workspace(lab: &mut Lab) {
    lab.orion(&[
        "run",
        "PAY-12",
        "--stage",
        "fix",
        "--",
        "sh",
        "-c",
        "echo x >x; git add x; git commit -qm Add",
    ])
    .ok();
    let project = lab.project();
    assert_eq!(lab.worktree("pay-12"), project.join("worktrees/PAY-12"));
    lab.sh("stat -c %a ~/.orion; git -C ~/.orion/projects/shop-*/repo log -1 --format='%an %s' orion/PAY-12")
        .prints("700\nOperator Add");
    let task: Value = serde_json::from_str(&lab.read(project.join(".orion/task.json"))).unwrap();
    let run = &task["runs"][0];
    assert_eq!(
        json!([
            task["version"],
            task["stage"],
            task["status"],
            run["key"],
            run["actor"],
            run["exit"]
        ]),
        json!([1, "fix", "done", "PAY-12", "sh", 0])
    );
}

#[lab_test]
fn settings_are_generated_anew_for_every_run(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    let settings = lab.project().join(".orion/settings.json");
    lab.write(&settings, lab.read(&settings).replace("github.com", "stale.test"));
    lab.orion(&["run", "T-1", "--allow", "fresh.test", "--", "curl", "-s", "stale.test"])
        .says("not on the allowlist");
    assert!(lab.read(&settings).contains("fresh.test") && !lab.read(&settings).contains("stale.test"));
}

#[lab_test]
fn plan_starts_a_new_project_or_adopts_a_repository(lab: &mut Lab) {
    let shop = lab.checkout.clone();
    lab.checkout = lab.home.clone();
    let new = lab.orion(&["plan", "A tide table", "--json"]).ok().json();
    lab.orion(&[
        "run",
        "--project",
        "a-tide-table",
        "T-1",
        "--",
        "git",
        "log",
        "--format=%s",
    ])
    .prints("Start: A tide table");
    lab.write(
        format!("{}/orion.json", new["repo"].as_str().unwrap()),
        r#"{"env": {"set": {"FROM": "the clone"}}}"#,
    );
    lab.run("T-1", "echo $FROM").prints("the clone");

    lab.orion(&["plan", "Refunds", "--repo", "shop"])
        .ok()
        .says("orion run --project shop-");
    lab.orion(&["plan", "Refunds", "--repo", "nowhere"])
        .exits(125)
        .says("not a git repository");
    lab.orion(&["plan", "Refunds", "--repo", "http://unknown.test/x.git"])
        .exits(125)
        .says("git failed while cloning");
    lab.orion(&["sandbox"]).ok().says("A tide table").says("Refunds");
    lab.orion(&[
        "run",
        "--project",
        shop.to_str().unwrap(),
        "T-1",
        "--",
        "cat",
        "README.md",
    ])
    .prints("shop");
    lab.run("T-1", "true").exits(125).says("fits several projects");
    assert_eq!(lab.orion(&["sandbox", "--json"]).json().as_array().unwrap().len(), 2);
}

#[lab_test]
fn a_run_without_a_key_gets_one(lab: &mut Lab) {
    let ran = lab.orion(&["run", "--", "sh", "-c", "echo $ORION_KEY"]).ok();
    assert!(ran.stderr.contains(&format!("new ticket {}", ran.stdout)), "{ran:?}");
}

#[lab_test]
fn sandbox_shows_branch_commits_and_dirt(lab: &mut Lab) {
    lab.run(
        "T-1",
        "git commit -q --allow-empty -m $'Clear\\e[2J'; echo x >>README.md; touch $'new\\e[2J'",
    )
    .ok();
    lab.orion(&["sandbox", "T-1"])
        .ok()
        .says("orion/T-1, 1 commit since main")
        .says(" M README.md")
        .says("?? new")
        .never_says("\x1b");
    let shown = lab.orion(&["sandbox", "T-1", "--json"]).json();
    assert_eq!(
        json!([shown["status"], shown["commits"][0]["author"], shown["dirt"][0]["path"]]),
        json!(["done", "Operator", "README.md"])
    );
    lab.orion(&["sandbox", "T-11"]).exits(125).says("did you mean T-1?");
}

#[lab_test]
fn sandbox_opens_a_shell_inside_and_an_editor_outside(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    lab.sh("echo 'hostname; pwd' | orion sandbox T-1 --shell")
        .prints(&format!("orion\n{}", lab.worktree("T-1").display()));
    lab.script("~/bin/code", "echo opened $@");
    lab.add_to_path("~/bin");
    lab.orion(&["sandbox", "T-1", "--code"])
        .prints(&format!("opened {}", lab.worktree("T-1").display()));
}

#[lab_test(also_as_root)]
fn many_first_runs_at_once_all_succeed(lab: &mut Lab) {
    let runs: Vec<_> = (0..12)
        .map(|n| {
            lab.spawn(&[
                "run",
                &format!("T-{n}"),
                "--",
                "git",
                "commit",
                "-q",
                "--allow-empty",
                "-m",
                "Mine",
            ])
        })
        .collect();
    runs.into_iter()
        .for_each(|run| drop(run.wait().ok().says("1 new commit")));
    lab.orion(&["log", "--verify"]).ok().says("12 runs");
}

#[lab_test]
fn data_of_a_later_release_is_refused_rather_than_misread(lab: &mut Lab) {
    lab.run("T-1", "true").ok();
    lab.sh("sed -i 's/\"version\": 1/\"version\": 99/' ~/.orion/projects/*/.orion/state/tickets/t-1/ticket.json")
        .ok();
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
    lab.in_worktree("T-1", "git switch -q orion/T-1; orion run T-1 -- true")
        .ok();
}

mod toolchains {
    use super::*;

    #[lab_test]
    fn an_unchanged_ticket_starts_no_git_and_no_package_manager(lab: &mut Lab) {
        for tool in ["git", "npm"] {
            lab.script(
                format!("~/spy/{tool}"),
                &format!("echo {tool} >>{}/calls; exec /usr/bin/{tool} \"$@\"", lab.dir.display()),
            );
        }
        lab.add_to_path("~/spy");
        lab.configure(json!({"network": {"registries": true}}));
        lab.run("T-1", "true").ok();
        lab.sh("sort -u ~/../calls; : >~/../calls").prints("git\nnpm");
        lab.run("T-1", "true").ok();
        assert_eq!(lab.read(lab.dir.join("calls")), "");
    }
}
