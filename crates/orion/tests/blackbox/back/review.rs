//! `orion review`, and what no command that looks at a ticket's work may do.

mod agents;

use std::fs;

use indoc::indoc;
use orion_lab::{Lab, lab_test};
use serde_json::json;

use crate::promises::p5_nothing_runs_on_the_host::booby_trap;

/// Leaves two commits that hold each kind of risk, an uncommitted file and a refused connection in `T-1`.
fn do_risky_work(lab: &Lab) {
    let script = indoc! {r#"
        # A token that only the history has.
        echo "key = ghp_$(printf 'a1%.0s' {1..18})" >config
        git add -A
        git commit -qm Leak
        git rm -q config

        # Files that would run, or change what runs, outside.
        mkdir -p .github/workflows .vscode
        touch .github/workflows/ci.yml .vscode/tasks.json package.json tool
        chmod +x tool
        echo '* -diff' >.gitattributes
        ln -s /etc/passwd out
        ln -s README.md in

        # Control characters in a name, in a file and in a commit message.
        touch $'bell\a'
        printf 'hi\e]0;title\a\n' >>README.md
        git add -A
        git commit -qm $'Wipe\e[2J'

        touch draft
        curl -s ads.test
    "#};
    lab.run("T-1", script).ok();
}

#[lab_test]
fn review_flags_what_would_run_outside(lab: &mut Lab) {
    do_risky_work(lab);

    let review = lab.orion(&["review", "T-1", "--json"]).ok().json();

    let mut flags = Vec::new();
    for flag in review["flags"].as_array().unwrap() {
        flags.push((flag["risk"].as_str().unwrap(), flag["path"].as_str().unwrap()));
    }
    let expected = [
        ("protected", ".github/workflows/ci.yml"),
        ("workflow", ".github/workflows/ci.yml"),
        ("build-script", "package.json"),
        ("git-setting", ".gitattributes"),
        ("tool-setting", ".vscode/tasks.json"),
        ("outward-link", "out"),
        ("executable", "tool"),
        ("secret", "config"),
    ];
    assert_eq!(flags, expected);
}

#[lab_test]
fn review_shows_commits_uncommitted_files_and_refusals(lab: &mut Lab) {
    do_risky_work(lab);

    let ran = lab.orion(&["review", "T-1", "--diff"]);

    ran.ok().says("2 commits").says("?? draft").says("orion allow ads.test");
}

#[lab_test]
fn review_escapes_control_characters(lab: &mut Lab) {
    do_risky_work(lab);

    let ran = lab.orion(&["review", "T-1", "--diff"]);

    ran.ok().says(r"+hi\u{1b}]0").never_says("\x1b").never_says("\x07");
}

#[lab_test(also_as_root)]
fn nothing_planted_runs_through_any_command(lab: &mut Lab) {
    lab.configure(json!({"verify": "true"}));
    booby_trap(lab, "T-1");
    let mark = lab.dir.join("mark");
    lab.in_worktree("T-1", "cd loose; git status").ok();
    fs::remove_file(&mark).expect("the trap is live for someone who goes into a nested repository");

    for command in [
        "orion sandbox T-1",
        "orion review T-1 --diff",
        "orion report T-1",
        "orion take T-1 --wip",
        "orion integrate T-1",
        "git -C $(orion sandbox --path)/../worktrees/integrating status",
        "orion take --integrated",
        "orion sandbox prune",
        "git -C $(orion sandbox --path)/../worktrees/T-1 status",
        "orion sandbox prune T-1 --force",
    ] {
        lab.sh(command).ok();

        assert!(!mark.exists(), "a planted program ran through: {command}");
    }
}
