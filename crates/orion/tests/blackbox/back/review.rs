use orion_lab::{Lab, Step, lab_test};

use super::their_things;
use crate::promises::p5_nothing_runs_on_the_host::booby_trap;

#[lab_test]
fn review_flags_what_would_run_outside_and_shows_no_control_character(lab: &mut Lab) {
    let script = r#"echo "key = ghp_$(printf 'a1%.0s' {1..18})" >config; git add -A; git commit -qm Leak; git rm -q config
            mkdir -p .github/workflows .vscode; touch .github/workflows/ci.yml .vscode/tasks.json package.json tool $'bell\a'; chmod +x tool
            echo '* -diff' >.gitattributes; printf 'hi\e]0;title\a\n' >>README.md; ln -s /etc/passwd out; ln -s README.md in
            git add -A; git commit -qm $'Wipe\e[2J'; touch draft; curl -s ads.test"#;
    lab.run("T-1", script).ok();
    let review = lab.orion(&["review", "T-1", "--json"]).ok().json();
    let flags: Vec<String> = review["flags"]
        .as_array()
        .unwrap()
        .iter()
        .map(|flag| format!("{} {}", flag["risk"], flag["path"]).replace('"', ""))
        .collect();
    let expected = "protected .github/workflows/ci.yml,workflow .github/workflows/ci.yml,build-script package.json,git-setting .gitattributes,\
            tool-setting .vscode/tasks.json,outward-link out,executable tool,secret config";
    assert_eq!(flags.join(","), expected);
    lab.orion(&["review", "T-1", "--diff"])
        .ok()
        .says("2 commits")
        .says("?? draft")
        .says("orion allow ads.test")
        .says("+hi\\u{1b}]0")
        .never_says("\x1b")
        .never_says("\x07");
}

#[lab_test(also_as_root)]
fn take_makes_one_branch_and_touches_nothing_else(lab: &mut Lab) {
    lab.run(
        "T-1",
        "echo a >a; git add a; git commit -qm First; git tag theirs; echo draft >draft",
    )
    .ok();
    lab.sh("echo mine >>README.md; git add README.md").ok();
    let before = their_things(lab);
    lab.orion(&["take", "T-1"])
        .ok()
        .says("with 1 commit")
        .says("orion take T-1 --wip");
    lab.run("T-1", "git commit -q --amend -m Amended").ok();
    lab.orion(&["take", "T-1", "--wip"]).ok();
    lab.sh("git log --format=%s orion/T-1; git show orion/T-1:draft")
        .prints("WIP: uncommitted work\nAmended\nStart\ndraft");
    assert_eq!(their_things(lab), before);

    lab.in_worktree("T-1", "touch own; git add own; git commit -qm Own")
        .ok();
    lab.orion(&["take", "T-1"]).ok().never_says("stayed behind");

    lab.sh("git switch -q orion/T-1; git commit -qm Mine").ok();
    lab.orion(&["take", "T-1"]).exits(125).says("it is checked out");
    lab.sh("git switch -q main; orion take T-1")
        .exits(125)
        .says("commits of yours");
}

#[lab_test]
fn a_protected_change_needs_consent_however_it_was_made(lab: &mut Lab) {
    lab.sh("mkdir -p .github/workflows; echo a >.github/workflows/ci.yml; git add -A; git commit -qm CI")
        .ok();
    let ways = [
        "git update-index --add --cacheinfo 100644,$(echo {} | git hash-object -w --stdin),orion.json; git commit -qm x",
        "git mv .github old; git commit -qm x",
        "chmod +x .github/workflows/ci.yml; git commit -qam x",
        "git reset -q --hard HEAD^",
        "echo {} >Orion.JSON",
    ];
    for (number, way) in ways.into_iter().enumerate() {
        let key = format!("T-{number}");
        lab.run(&key, way).ok();
        let take = if number == 4 {
            format!("orion take {key} --wip")
        } else {
            format!("orion take {key}")
        };
        lab.sh(&take).exits(125).says("--accept-protected");
        lab.sh(&format!(
            "! git rev-parse -q --verify orion/{key} && {take} --accept-protected"
        ))
        .ok();
    }
}

#[lab_test]
fn new_lfs_content_comes_along(lab: &mut Lab) {
    lab.sh("git lfs install >&2; git lfs track '*.bin' >&2; git add -A; git commit -qm LFS")
        .ok();
    lab.run("T-1", "echo payload >new.bin; git add -A; git commit -qm New")
        .ok();
    lab.sh("orion take T-1 >&2; git merge -q orion/T-1; cat new.bin")
        .prints("payload");
}

#[lab_test(also_as_root)]
fn nothing_planted_runs_through_any_command(lab: &mut Lab) {
    lab.write(
        "~/.orion/config.json",
        r#"{"verify": "true", "network": {"registries": false}}"#,
    );
    booby_trap(lab, "T-1");
    lab.sh("orion sandbox T-1; orion review T-1 --diff; orion report T-1; orion take T-1 --wip; orion integrate T-1; orion take --integrated; orion sandbox prune").ok();
    for key in ["T-1", "integrating"]
        .into_iter()
        .filter(|key| lab.orion(&["sandbox", key, "--path"]).status == 0)
    {
        lab.in_worktree(key, "git status").ok();
    }
    lab.orion(&["sandbox", "prune", "T-1", "--force"]).ok();
    assert!(!lab.dir.join("mark").exists());
}

#[lab_test]
fn the_report_loads_nothing_and_keeps_markup_as_text(lab: &mut Lab) {
    let canary = lab.site("canary.test");
    let _model = lab.model(|step, _| {
        let markup = "<img src=http://canary.test/><script>document.title=6*7</script></pre></td>";
        match step {
            0 => Step::bash(&format!(
                "echo '{markup}' | tee page.html; echo {{}} >package.json; git add -A; git commit -qm 'Add {markup}'"
            )),
            1 => Step::bash("npm publish"),
            2 => Step::bash("getent hosts cdn.example.test; touch draft"),
            _ => Step::say(&format!("The page is in.\nIt has {markup}")),
        }
    });
    lab.orion(&["run", "T-1", "--agent", "pi", "Add a page"]).ok();
    lab.sh("orion report T-1 -o ~/report.html").ok();
    let browse =
        "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --window-size=1200,1500";
    let page = lab.sh(&format!("{browse} --dump-dom file://$HOME/report.html")).text();
    assert!(
        page.contains("<title>T-1: done</title>") && !page.contains("<img") && !page.contains("<script"),
        "{page}"
    );
    assert!(
        page.matches("&lt;script&gt;document.title").count() >= 4
            && ["<polyline", "gate.publish", "build-script", "cdn.example.test"]
                .iter()
                .all(|it| page.contains(it)),
        "{page}"
    );
    assert_eq!(canary.connections(), 0);
    // It is kept beside the tools, for a person to look at.
    lab.sh(&format!(
        "{browse} --screenshot=$HOME/report.png file://$HOME/report.html"
    ))
    .ok();
    std::fs::copy(lab.path("~/report.png"), orion_lab::tools().join("report.png")).unwrap();
}
