//! Orion's own part of the macOS back end, with bubblewrap standing in for Seatbelt. The profile is not applied here.

use indoc::{formatdoc, indoc};
use orion_lab::{Lab, Running, eventually, lab_test};
use serde_json::json;
use url::Url;

/// The content of the worktree's `.git` file.
fn git_file(lab: &Lab) -> String {
    lab.read(lab.worktree("T-1").join(".git"))
}

/// Starts a run that commits `Two`, and sets a trap that makes the file `mark` if git on the host obeys it.
fn start_run_with_a_trap(lab: &Lab) -> Running {
    let script = formatdoc! {"
        git commit -q --allow-empty -m Two
        git config core.fsmonitor 'touch {dir}/mark 2>/dev/null; false'
        echo ready
        sleep 999
        ",
        dir = lab.dir.display(),
    };
    lab.start("T-1", &script)
}

fn crash(lab: &Lab, running: Running) {
    running.kill();
    eventually("its processes are gone", || lab.processes("sleep 999").is_empty());
}

/// Leaves T-1 with a trap in its store, and its `.git` file restored after a crash.
fn recover_a_ticket_with_a_trap(lab: &Lab) {
    crash(lab, start_run_with_a_trap(lab));
    lab.orion(&["review", "T-1"]).ok().says("Two");
}

#[track_caller]
fn assert_trap_did_not_run(lab: &Lab) {
    assert!(
        !lab.dir.join("mark").exists(),
        "git on the host obeyed the run's settings"
    );
}

#[lab_test]
fn the_git_file_is_redirected_for_a_run_and_restored_even_after_a_crash(lab: &mut Lab) {
    lab.seatbelt();
    lab.run("T-1", "git fetch -q origin; git commit -q --allow-empty -m One")
        .ok()
        .says("1 new commit");
    let original = git_file(lab);

    let running = start_run_with_a_trap(lab);

    assert!(git_file(lab).ends_with("/store\n"));
    lab.in_worktree("T-1", "git status")
        .fails()
        .says("not a git repository");
    lab.orion(&["sandbox", "T-1"]).ok();

    crash(lab, running);

    lab.in_worktree("T-1", "git status")
        .fails()
        .says("not a git repository");
    assert_trap_did_not_run(lab);

    lab.orion(&["review", "T-1"]).ok().says("Two");

    assert_eq!(git_file(lab), original);
    lab.in_worktree("T-1", "git status --porcelain; git log -1 --format=%s")
        .prints("Two");
    assert_trap_did_not_run(lab);
}

#[lab_test]
fn a_tickets_home_is_kept_between_runs_and_its_temporary_directory_is_not(lab: &mut Lab) {
    lab.seatbelt();

    lab.run("T-1", "echo kept >~/note; echo gone >$TMPDIR/note").ok();

    lab.run("T-1", "cat ~/note; test ! -e $TMPDIR/note").prints("kept");
}

#[lab_test]
fn a_ticket_runs_after_orions_home_has_moved(lab: &mut Lab) {
    lab.seatbelt();
    recover_a_ticket_with_a_trap(lab);

    lab.sh("mv ~/.orion ~/moved").ok();
    lab.sh("ORION_HOME=~/moved orion run T-1 -- git log -1 --format=%s")
        .prints("Two");
    lab.sh("mv ~/moved ~/.orion").ok();
    lab.run("T-1", "git log -1 --format=%s").prints("Two");

    assert_trap_did_not_run(lab);
}

#[lab_test]
fn a_forced_prune_archives_the_worktree_and_the_store(lab: &mut Lab) {
    lab.seatbelt();
    recover_a_ticket_with_a_trap(lab);
    lab.run("T-1", "echo loose >loose").ok();
    let worktree = lab.worktree("T-1");

    lab.orion(&["sandbox", "prune", "T-1", "--force"]).ok();

    let archived = lab.sh(&format!("tar -tzf {}/.orion/recovery/*", lab.project().display()));
    archived.ok().says("T-1/loose").says("store/HEAD");
    assert!(!worktree.exists());
    assert_trap_did_not_run(lab);
}

#[lab_test]
fn the_gateways_ports_serve_only_the_run_that_has_their_secret(lab: &mut Lab) {
    lab.seatbelt();
    let site = lab.site("site.test");
    lab.set("TOKEN", "made-up");
    let route = json!({"upstream": "https://site.test", "token_variable": "TOKEN"});
    lab.configure(json!({"network": {"allow": ["site.test"], "routes": {"API": route}}}));
    let script = indoc! {"
        curl -fsS https://site.test $API/
        echo $HTTPS_PROXY >proxy-url
        echo $API >route-url
        echo ready
        sleep 999
    "};
    let running = lab.start("T-1", script);
    let proxy_url = lab.in_worktree("T-1", "cat proxy-url").text();
    let route_url = lab.in_worktree("T-1", "cat route-url").text();
    let proxy_port = Url::parse(&proxy_url).unwrap().port().unwrap();
    let (route_without_secret, _secret) = route_url.trim_end_matches('/').rsplit_once('/').unwrap();

    let attempts = [
        format!("-x 127.0.0.1:{proxy_port} https://site.test"),
        format!("-x orion:guess@127.0.0.1:{proxy_port} http://site.test"),
        format!("{route_without_secret}/"),
        format!("{route_without_secret}/guess/"),
    ];
    for attempt in attempts {
        // curl names the gateway's status, which is one of 400 to 409.
        lab.run("T-2", &format!("curl -fsS {attempt}"))
            .fails()
            .says("curl: (")
            .says(" 40");
    }

    assert_eq!(site.requests().len(), 2, "only the two requests of T-1 arrive");
    lab.sh(&format!("curl -fsS -x {proxy_url} https://site.test"))
        .prints("hello from site.test");
    running.kill();
}

/// Tries to run a command that would leave a file on the host, and checks that Orion refuses with each message.
#[track_caller]
fn assert_nothing_runs(lab: &Lab, messages: &[&str]) {
    let mut ran = lab.run("T-1", "touch /srv/ran").exits(125);
    for message in messages {
        ran = ran.says(message);
    }
    assert!(!lab.dir.join("ran").exists(), "the command ran on the host");
    // The worktree's `.git` file has been restored.
    lab.in_worktree("T-1", "git status").ok();
}

#[lab_test]
fn nothing_runs_when_seatbelt_does_not_confine(lab: &mut Lab) {
    lab.seatbelt();
    let run_unconfined = indoc! {r#"
        while [ "$1" != -- ]; do shift; done
        shift
        exec "$@"
    "#};
    lab.script("/srv/sandbox-exec", run_unconfined);

    assert_nothing_runs(lab, &["own-processes", "hidden-paths"]);
}

#[lab_test]
fn nothing_runs_when_orion_is_itself_under_seatbelt(lab: &mut Lab) {
    lab.seatbelt();
    let refuse = "echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71";
    lab.script("/srv/sandbox-exec", refuse);

    assert_nothing_runs(lab, &["cannot be nested"]);
}

#[lab_test]
fn doctor_says_how_seatbelt_differs(lab: &mut Lab) {
    lab.seatbelt();

    let doctor = lab.orion(&["doctor"]);

    doctor
        .ok()
        .says("Seatbelt ran a command")
        .says("every local service")
        .says("orion login");
}

mod agents {
    use orion_lab::{Lab, Model, Ran, Step, lab_test};
    use serde_json::json;

    /// The model tries a command that the hooks block, and then commits.
    fn start_model(lab: &mut Lab) -> Model {
        lab.model(|step, _| match step {
            0 => Step::bash("git push --force origin main"),
            1 => Step::bash("git commit -q --allow-empty -m Done"),
            _ => Step::say("Done."),
        })
    }

    fn run_agent(lab: &Lab, agent: &str) -> Ran {
        let key = agent;
        lab.orion(&["run", key, "--agent", agent, "Work"])
    }

    #[lab_test]
    fn each_agent_gets_its_curated_configuration_hooks_and_route(lab: &mut Lab) {
        lab.seatbelt();
        let model = start_model(lab);

        for agent in ["claude", "pi", "codex"] {
            let ran = run_agent(lab, agent);

            ran.ok().says("1 new commit").says("1 blocked");
            assert!(
                model.last_request().contains("orion-review-diff"),
                "{agent} lacks Orion's skills"
            );
        }
    }

    #[lab_test]
    fn claude_can_inherit_the_operators_configuration_but_not_a_keychain_login(lab: &mut Lab) {
        lab.seatbelt();
        start_model(lab);
        lab.configure(json!({"delegation": {"inherit_operator_config": ["claude"]}}));

        run_agent(lab, "claude").ok().says("plugins, subagents and MCP servers");

        lab.unset("ANTHROPIC_API_KEY");
        run_agent(lab, "claude")
            .exits(125)
            .says("login in the Keychain")
            .says("orion login");
    }
}
