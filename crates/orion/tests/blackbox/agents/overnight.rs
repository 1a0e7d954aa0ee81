//! Detached runs, usage limits, `orion stop` and `orion status`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use orion_lab::{Lab, Step, eventually, lab_test};
use serde_json::json;

use super::{ask, edit_and_commit};

fn usage_limit(seconds: u64) -> Step {
    let lifts = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds;
    Step::Raw(
        Step::error(429, "limit reached")
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-reset", lifts),
    )
}

fn statuses(lab: &Lab) -> Vec<String> {
    let mut statuses: Vec<String> = lab
        .orion(&["status", "--json"])
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["status"].as_str().unwrap().into())
        .collect();
    statuses.sort();
    statuses
}

#[lab_test]
fn five_detached_tickets_come_through_a_usage_limit(lab: &mut Lab) {
    let limited = Arc::new(AtomicBool::new(true));
    let is_limited = limited.clone();
    // Some meet the limit in the middle of their work, and one at its first request.
    let _model = lab.model(move |step, body| {
        if is_limited.load(Ordering::Relaxed) && (step == 1 || body.contains("Ticket 0")) {
            usage_limit(8)
        } else {
            edit_and_commit(step, body)
        }
    });
    lab.configure(json!({"limits": {"parallel": 3}}));
    for (number, agent) in ["claude", "claude", "pi", "codex", "claude"].into_iter().enumerate() {
        lab.orion(&[
            "run",
            &format!("T-{number}"),
            "--detach",
            "--agent",
            agent,
            &format!("Ticket {number}"),
        ])
        .ok()
        .says("in the background");
    }
    eventually("three wait and two queue", || {
        statuses(lab) == ["queued", "queued", "waiting", "waiting", "waiting"]
    });
    limited.store(false, Ordering::Relaxed);
    eventually("all have ended", || {
        statuses(lab)
            .iter()
            .all(|status| !["queued", "waiting", "running"].contains(&status.as_str()))
    });
    let status = lab.orion(&["status"]).text();
    assert_eq!(
        (
            status.matches(" done, 1 commit").count(),
            status.matches("Refunds are in.").count()
        ),
        (5, 5),
        "{status}"
    );
}

#[lab_test]
fn a_wait_counts_toward_no_time_limit_but_has_its_own(lab: &mut Lab) {
    let first = AtomicBool::new(true);
    let _model = lab.model(move |_, body| match () {
        () if body.contains("tomorrow") => usage_limit(86_400),
        () if first.swap(false, Ordering::Relaxed) => usage_limit(25),
        () => Step::say("Done."),
    });
    lab.orion(&["run", "T-1", "--timeout", "20s", "--agent", "codex", "today"])
        .prints("Done.")
        .says("waiting  for the provider's usage limit");
    ask(lab, "codex", "tomorrow").exits(124).says("beyond limits.max_wait");
}

#[lab_test(also_as_root)]
fn a_detached_run_is_checked_first_outlives_its_terminal_and_can_be_stopped(lab: &mut Lab) {
    lab.orion(&["run", "T-1", "--detach", "--agent", "claude", "Go"])
        .exits(125)
        .says("not on your PATH");
    let _model = lab.model(|_, _| Step::bash("echo draft >draft; sleep 987"));
    let terminal = lab.terminal();
    terminal
        .enter("orion run T-1 --detach --agent pi Go")
        .shows("in the background")
        .tmux(&["kill-server"]);
    let draft = lab.worktree("T-1").join("draft");
    eventually("the agent works", || draft.exists());
    lab.run("T-2", "true").ok();
    lab.run("T-3", "false").exits(1);
    let status = lab
        .sh("cd /; orion status")
        .ok()
        .says("orion log T-1 --follow --project shop-")
        .stdout;
    assert!(
        status
            .lines()
            .filter(|line| line.starts_with("T-"))
            .map(|line| &line[..8])
            .eq(["T-3 fail", "T-1 runn", "T-2 done"]),
        "{status}"
    );

    lab.orion(&["stop", "T-1"]).ok().says("has stopped");
    assert_eq!(
        (
            lab.events("T-1", "end")[0]["status"].clone(),
            lab.processes("sleep 987").len()
        ),
        (json!("interrupted"), 0)
    );
    assert!(draft.exists());
}
