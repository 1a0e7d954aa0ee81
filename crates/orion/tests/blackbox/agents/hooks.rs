//! The hooks when they themselves fail, approvals, and the breaker's limits on time.

use orion_lab::{Lab, Step, lab_test};
use rustix::process::Signal;
use serde_json::json;

use super::{SUCCESS, ask, stand_in};

/// `hook` runs the very command that Claude Code is configured with, and prints its status.
const HOOK: &str = r#"command=$(python3 -c 'import json; print(json.load(open("/etc/claude-code/managed-settings.json"))["hooks"]["PreToolUse"][0]["hooks"][0]["command"])')
hook() { sh -c "${1:-$command}" 2>>said && echo 0 >>statuses || echo $? >>statuses; }
call='{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"}}'
"#;

#[lab_test(also_as_root)]
fn a_hook_that_cannot_decide_blocks(lab: &mut Lab) {
    lab.set("ANTHROPIC_API_KEY", "made-up");
    stand_in(
        lab,
        &format!(
            r#"{HOOK}
            hook <<<"$call"
            hook <<<'{{"tool_name": '
            {{ printf %s "$call"; head -c 50000000 /dev/zero | tr '\0' ' '; }} | hook
            hook "${{command/bin/gone}}" <<<"$call"
            echo '{{"type":"assistant","message":{{"content":[{{"type":"text","text":"waiting"}}]}}}}'
            until [ -e frozen ]; do sleep 0.05; done
            hook <<<"$call"; touch asked
            {SUCCESS}"#
        ),
    );
    let running = lab
        .spawn(&["run", "T-1", "--agent", "claude", "Go"])
        .once_it_says("waiting");
    let worktree = lab.worktree("T-1");
    let running = running.signal(Signal::STOP);
    lab.write(worktree.join("frozen"), "");
    orion_lab::eventually("the hook gives up", || worktree.join("asked").exists());
    running.signal(Signal::CONT).wait().ok();
    assert_eq!(lab.read(worktree.join("statuses")), "0\n2\n2\n2\n2\n");
    assert!(
        [
            "not JSON",
            "larger than 8 MiB",
            "failed with status 127",
            "could not be checked"
        ]
        .iter()
        .all(|why| lab.read(worktree.join("said")).contains(why))
    );
    // With no supervisor listening at all.
    lab.run("T-1", "echo '{}' | /run/orion/bin/orion __hook")
        .exits(2)
        .says("blocked");
}

#[lab_test]
fn an_approval_permits_one_command_once(lab: &mut Lab) {
    let _model = lab.model(|step, _| {
        if step < 2 {
            Step::bash("echo x >>pushed; git push --force nowhere x")
        } else {
            Step::say("Done.")
        }
    });
    let summary = ask(lab, "pi", "Go").ok().stderr;
    let command = summary
        .lines()
        .rev()
        .find_map(|line| line.split_once("To permit it once: "))
        .unwrap()
        .1;
    lab.orion(&["approve", "T-1", "0123"])
        .exits(125)
        .says("refused no command with that id");
    lab.sh(command).ok().says("git push --force");
    ask(lab, "pi", "Go").ok().says("gate.force-push");
    assert_eq!(lab.read(lab.worktree("T-1").join("pushed")), "x\n");
}

#[lab_test]
fn silence_and_time_trip_the_breaker_and_a_lingering_agent_is_done(lab: &mut Lab) {
    lab.set("ANTHROPIC_API_KEY", "made-up");
    lab.configure(json!({"breaker": {"silence": "2s"}}));
    stand_in(
        lab,
        &format!(
            "echo draft >draft; read -r prompt || true; case $prompt in chatter) while sleep 0.2; do echo .; done;; linger) {SUCCESS};; esac; sleep 300"
        ),
    );
    ask(lab, "claude", "hush").exits(124).says("silent for 2s");
    lab.in_worktree("T-1", "git show HEAD:draft; orion reset T-1 >&2")
        .prints("draft");
    lab.orion(&["run", "T-1", "--timeout", "4s", "--agent", "claude", "chatter"])
        .exits(124)
        .says("its whole 4s")
        .says("orion reset");
    lab.orion(&["reset", "T-1"]).ok();
    ask(lab, "claude", "linger").ok();
}

#[lab_test]
fn an_exit_status_of_zero_is_not_success(lab: &mut Lab) {
    lab.set("ANTHROPIC_API_KEY", "made-up");
    stand_in(lab, "echo 'Please update' >&2");
    ask(lab, "claude", "Go")
        .exits(1)
        .says("exited with 0 before it had a result")
        .says("Please update");
}
