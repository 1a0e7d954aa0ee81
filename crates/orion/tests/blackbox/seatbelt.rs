//! Orion's own part of the macOS back end, with bubblewrap standing in for Seatbelt. The profile is not applied here.

use orion_lab::{Lab, Step, eventually, lab_test};
use serde_json::json;

#[lab_test]
fn the_git_file_is_redirected_for_a_run_and_restored_even_after_a_crash(lab: &mut Lab) {
    lab.seatbelt();
    lab.run(
        "T-1",
        "git fetch -q origin; git commit -q --allow-empty -m One; echo kept >~/note; echo gone >$TMPDIR/note",
    )
    .ok()
    .says("1 new commit");
    let (worktree, link) = (lab.worktree("T-1"), || lab.read(lab.worktree("T-1").join(".git")));
    let original = link();
    let trap = format!(
        "git config core.fsmonitor 'touch {}/mark 2>/dev/null; false'",
        lab.dir.display()
    );
    let running = lab.start(
        "T-1",
        &format!(
            "cat ~/note; test ! -e $TMPDIR/note; git commit -q --allow-empty -m Two; {trap}; echo ready; sleep 999"
        ),
    );
    assert!(link().ends_with("/store\n"));
    lab.in_worktree("T-1", "git status")
        .fails()
        .says("not a git repository");
    lab.orion(&["sandbox", "T-1"]).ok();
    running.kill().says("kept");
    eventually("its processes are gone", || lab.processes("sleep 999").is_empty());
    lab.in_worktree("T-1", "git status").fails();
    assert!(!lab.dir.join("mark").exists());

    lab.orion(&["review", "T-1"]).ok().says("Two");
    assert_eq!(link(), original);
    lab.in_worktree("T-1", "git status --porcelain; git log -1 --format=%s")
        .prints("Two");
    lab.sh("mv ~/.orion ~/moved; ORION_HOME=~/moved orion run T-1 -- git log -1 --format=%s; mv ~/moved ~/.orion")
        .prints("Two");
    lab.run("T-1", "echo loose >loose").ok();
    lab.orion(&["sandbox", "prune", "T-1", "--force"]).ok();
    lab.sh("tar -tzf $(orion sandbox --path)/../.orion/recovery/*")
        .ok()
        .says("T-1/loose")
        .says("store/HEAD");
    assert!(!worktree.exists() && !lab.dir.join("mark").exists());
}

#[lab_test]
fn the_gateways_ports_serve_only_the_run_that_has_their_secret(lab: &mut Lab) {
    lab.seatbelt();
    let site = lab.site("site.test");
    lab.set("TOKEN", "made-up");
    lab.configure(json!({"network": {"allow": ["site.test"], "routes": {"API": {"upstream": "https://site.test", "token_variable": "TOKEN"}}}}));
    let running = lab.start(
        "T-1",
        "curl -fsS https://site.test $API/ >&2; echo $HTTPS_PROXY $API >urls; echo ready; sleep 999",
    );
    let urls = lab.read(lab.worktree("T-1").join("urls"));
    let (proxy, route) = urls.trim().split_once(' ').unwrap();
    let (port, base) = (
        proxy.rsplit(':').next().unwrap(),
        route.trim_end_matches('/').rsplit_once('/').unwrap().0,
    );
    for attempt in [
        format!("-x 127.0.0.1:{port} https://site.test"),
        format!("-x orion:guess@127.0.0.1:{port} http://site.test"),
        format!("{base}/"),
        format!("{base}/guess/"),
    ] {
        lab.run("T-2", &format!("curl -fsS {attempt}")).fails().says(" 40");
    }
    assert_eq!(site.requests().len(), 2);
    lab.sh(&format!("curl -fsS -x {proxy} https://site.test"))
        .prints("hello from site.test");
    running.kill();
}

#[lab_test]
fn nothing_runs_when_seatbelt_does_not_confine(lab: &mut Lab) {
    lab.seatbelt();
    lab.script(
        "/srv/sandbox-exec",
        "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"",
    );
    lab.run("T-1", "touch /srv/ran")
        .exits(125)
        .says("own-processes")
        .says("hidden-paths");
    lab.script(
        "/srv/sandbox-exec",
        "echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71",
    );
    lab.run("T-1", "touch /srv/ran").exits(125).says("cannot be nested");
    assert!(!lab.dir.join("ran").exists());
    lab.in_worktree("T-1", "git status").ok();
}

mod agents {
    use super::*;

    #[lab_test]
    fn each_agent_gets_its_curated_configuration_hooks_and_route(lab: &mut Lab) {
        lab.seatbelt();
        lab.orion(&["doctor"])
            .ok()
            .says("Seatbelt ran a command")
            .says("every local service")
            .says("orion login");
        let model = lab.model(|step, _| match step {
            0 => Step::bash("git push --force origin main"),
            1 => Step::bash("git commit -q --allow-empty -m Done"),
            _ => Step::say("Done."),
        });
        for agent in ["claude", "pi", "codex"] {
            lab.orion(&["run", agent, "--agent", agent, "Work"])
                .ok()
                .says("1 new commit")
                .says("1 blocked");
            assert!(model.last_request().contains("orion-review-diff"), "{agent}");
        }
        lab.configure(json!({"delegation": {"inherit_operator_config": ["claude"]}}));
        lab.orion(&["run", "T-1", "--agent", "claude", "Work"])
            .ok()
            .says("plugins, subagents and MCP servers");
        lab.unset("ANTHROPIC_API_KEY");
        lab.orion(&["run", "T-1", "--agent", "claude", "Work"])
            .exits(125)
            .says("login in the Keychain")
            .says("orion login");
    }
}
