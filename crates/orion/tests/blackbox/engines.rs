//! Tickets on an engine, beyond the promises that every boundary keeps.

use orion_lab::{KEY, Lab, Ran, Running, Step, eventually, lab_test};
use rustix::process::Signal;
use serde_json::json;

const ON_DOCKER: [&str; 4] = ["--host", "local", "--image", "lab-ready"];

fn run(lab: &Lab, key: &str, arguments: &[&str]) -> Ran {
    lab.orion(&[&["run", key], &ON_DOCKER[..], arguments].concat())
}

fn start(lab: &Lab, key: &str, script: &str) -> Running {
    lab.spawn(&[&["run", key], &ON_DOCKER[..], &["--", "bash", "-ec", script]].concat())
        .once_it_says("ready\n")
}

#[lab_test]
fn an_agent_has_its_hooks_and_route_and_outlasts_the_operators_machine(lab: &mut Lab) {
    let (engine, site) = (lab.vps(), lab.site("late.test"));
    let model = lab.model(|step, _| match step {
        0 | 4 => Step::bash("curl --version"),
        1 => Step::bash("sh link.sh; cat set-up; env"),
        2 => Step::bash("cat alias"),
        3 => Step::bash("sh wait.sh; git add -A; git commit -qm Refunds"),
        _ => Step::say("Refunds are in."),
    });
    lab.write("link.sh", "ln -s .env alias; cat /proc/[0-9]*/environ | tr '\\0' ' '");
    lab.write("wait.sh", "until curl -fsS https://late.test; do sleep 1; done");
    lab.sh("git add -A; git commit -qm Scripts").ok();
    lab.configure(json!({"setup": "echo set-up-$((6 * 7)) >set-up", "verify": "true"}));
    let started = lab.orion(&[
        "run",
        "T-1",
        "--host",
        "ssh://vps",
        "--image",
        "lab-ready",
        "--agent",
        "pi",
        "--detach",
        "--json",
        "Add refunds",
    ]);
    let follower = started.ok().json()["pid"].to_string();
    lab.spawn(&["log", "T-1", "--follow"])
        .once_it_says("orion allow late.test")
        .kill();
    // As at a shutdown.
    lab.sh(&format!("kill {follower}")).ok();
    eventually("it has gone", || lab.processes("orion run T-1").is_empty());

    assert_eq!(lab.orion(&["status", "--json"]).json()[0]["status"], "running");
    lab.run("T-1", "true")
        .exits(125)
        .says("is at work on ssh://vps")
        .says("orion stop T-1");
    lab.orion(&["sandbox", "prune", "T-1", "--force"]).says("is at work");
    lab.orion(&["integrate", "T-1"]).exits(125).says("is at work");
    lab.orion(&[
        "approve",
        "T-1",
        lab.events("T-1", "tool")[0]["approval"].as_str().unwrap(),
    ])
    .ok();
    lab.orion(&["allow", "late.test"]).ok();
    eventually("it is done", || {
        lab.orion(&["status", "--json"]).json()[0]["status"] == "done"
    });
    assert_eq!(site.requests().len(), 1);

    let blocked: Vec<_> = lab
        .events("T-1", "tool")
        .iter()
        .filter_map(|call| call["rule"].as_str()?.split('.').next().map(str::to_owned))
        .collect();
    assert_eq!(blocked, ["gate", "shield", "approved"]);
    let last = model.last_request();
    assert!(
        last.contains("set-up-42") && last.contains("orion-review-diff") && !last.contains(KEY),
        "{last}"
    );
    assert!(
        model
            .site
            .requests()
            .iter()
            .all(|request| request.header("x-api-key") == Some(KEY))
    );
    let output: u64 = lab
        .events("T-1", "usage")
        .iter()
        .map(|usage| usage["output"].as_u64().unwrap())
        .sum();
    assert_eq!((output, lab.events("T-1", "said").len()), (model.tokens_sent()[1], 1));
    lab.orion(&["log", "--verify"]).ok();
    lab.orion(&["integrate", "T-1"]).ok();
    engine.sh("docker ps -aq; docker volume ls -q").prints("");
}

#[lab_test]
fn claude_code_and_codex_work_there_and_no_advice_is_to_resume(lab: &mut Lab) {
    let _engine = lab.docker();
    let model = lab.model(|step, body| match step {
        _ if body.contains("Break off") => Step::Raw(Step::error(401, "no")),
        _ if body.contains("Go round") => Step::bash("ls no-such-file"),
        0 => Step::write("refunds.txt", "refunds"),
        1 => Step::bash("git push --force origin x"),
        2 => Step::bash("git add -A; git commit -qm Refunds; env"),
        _ => Step::say("Refunds are in."),
    });
    lab.configure(json!({"env": {"set": {"CLAUDE_CODE_MAX_RETRIES": "1"}}}));
    lab.sh("echo Prefer tabs. >AGENTS.md; git add -A; git commit -qm Rules")
        .ok();
    let ask = |agent, prompt| {
        lab.orion(&[
            "run",
            agent,
            "--host",
            "local",
            "--image",
            "lab-agents",
            "--agent",
            agent,
            prompt,
        ])
    };
    for agent in ["claude", "codex"] {
        ask(agent, "Add refunds")
            .prints("Refunds are in.")
            .says("1 new commit")
            .says("gate.force-push");
        lab.in_worktree(agent, "git show HEAD:refunds.txt").prints("refunds");
        let last = model.last_request();
        assert!(
            ["Prefer tabs.", "orion-review-diff", "ORION_KEY="]
                .iter()
                .all(|text| last.contains(text))
                && !last.contains(KEY),
            "{last}"
        );
    }
    ask("claude", "Break off").exits(1).says("continue with a new prompt");
    ask("codex", "Go round").exits(124).says("one command failed 3 times");
    lab.orion(&["reset", "codex"]).prints("codex can run again.");
    lab.orion(&["status"])
        .ok()
        .says("orion log claude")
        .never_says("--resume");
    assert_eq!(lab.events("claude", "start")[0]["host"], "local");
}

#[lab_test]
fn work_comes_back_however_the_run_ends(lab: &mut Lab) {
    let engine = lab.docker();
    let work = |name: &str| {
        format!(
            "echo {name} >{name}; git add {name}; git commit -qm {name}; echo loose >{name}.txt; echo ready; sleep 600"
        )
    };
    start(lab, "T-1", &work("interrupt"))
        .signal(Signal::INT)
        .wait()
        .exits(130)
        .says("1 new commit");
    for (role, fault) in [("gateway", "stop"), ("agent", "restart")] {
        let running = start(lab, "T-1", &work(role));
        engine
            .sh(&format!("docker {fault} -t 0 $(docker ps -qf name=-{role})"))
            .ok();
        running.wait().fails().says("1 new commit");
    }
    lab.in_worktree("T-1", "git log --format=%s; cat *.txt")
        .prints("agent\ngateway\ninterrupt\nStart\nloose\nloose\nloose");

    // The operator edits a file meanwhile: first another than the run, then the same.
    for (file, says) in [("mine", "uncommitted"), ("README.md", "kept apart")] {
        let running = start(
            lab,
            "T-2",
            "git init -q nested; echo inner >nested/file; echo theirs >>README.md; echo ready; sleep 600",
        );
        lab.in_worktree("T-2", &format!("echo mine >>{file}")).ok();
        lab.orion(&["stop", "T-2"]).ok();
        running.wait().says(says);
    }
    let kept = "cat README.md mine nested/file nested.engine-*/file; git show $(git for-each-ref --format='%(refname)' refs/orion/kept):README.md";
    lab.in_worktree("T-2", kept)
        .prints("shop\ntheirs\nmine\nmine\ninner\ninner\nshop\ntheirs\ntheirs");

    run(lab, "T-3", &["--", "sh", "-c", "echo precious >file; rm .git"])
        .exits(125)
        .says(".orion/recovery/T-3-");
    lab.sh("tar -xOf $(orion sandbox --path)/../.orion/recovery/T-3-* work/worktrees/T-3/file")
        .prints("precious");
    lab.orion(&["run", "T-4", "--host", "local", "--image", "lab-base", "--", "true"])
        .exits(125)
        .says("the image has no git");
    lab.orion(&["run", "T-4", "--host", "local", "--", "true"])
        .exits(2)
        .says("--image");

    let running = start(lab, "T-5", "echo ready; sleep 600");
    engine.sh("docker rm -f $(docker ps -aq)").ok();
    running
        .wait()
        .exits(125)
        .says("Its work is still on the volume orion-ticket-");
    lab.orion(&["log", "--verify"]).ok();
    assert_eq!(
        engine.sh("docker ps -aq; docker volume ls -q").text().lines().count(),
        4
    );
}

#[lab_test]
fn git_works_there_as_it_does_here(lab: &mut Lab) {
    let _engine = lab.docker();
    lab.run(
        "T-1",
        "echo data >dev.db; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main",
    )
    .ok();
    lab.sh("echo new >new; git add new; git commit -qm Newer").ok();
    let script =
        "git pull -q --rebase; echo dev.db >.gitignore; for n in 1 2; do echo $n >README.md; git stash -q; done";
    run(lab, "T-1", &["--", "sh", "-ec", script]).ok();
    lab.run(
        "T-1",
        "cat dev.db; git log -1 --format=%s; git stash pop -q; cat README.md",
    )
    .prints("data\nNewer\n2");
}
