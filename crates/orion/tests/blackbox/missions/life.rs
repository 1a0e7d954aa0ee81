use std::sync::atomic::{AtomicBool, Ordering};

use orion_lab::{Engine, KEY, Lab, Reply, Step, eventually, lab_test};
use serde_json::json;

use super::*;

const ERRAND: &str = "Count the chairs.";

fn script(_: usize, conversation: &str) -> Step {
    let has = |text: &str| conversation.contains(text);
    match () {
        () if !has(GOAL) && !has("=80") => Step::bash("echo chairs=$((8 * 10)) | tee chairs.txt"),
        () if !has(GOAL) => Step::say("There are eighty."),
        () if !has("Hello, world!") => {
            Step::bash("apt-get update -qq && apt-get install -y -qq hello >/dev/null 2>&1 && hello")
        }
        () if !has("answered 201") => post("/ask", QUESTION),
        () if !has("Delegate d1") => Step::Tool("delegate", json!({"task": ERRAND})),
        () if !has("There are eighty.") => Step::Tool("wait", json!({"delegate": "d1"})),
        () => ask_and_wait(conversation),
    }
}

/// The whole life of a mission, on whichever engine `mission.host` names.
fn lives_to_its_reply(lab: &mut Lab, engine: &Engine, host: &str, flags: &[&str]) {
    let (_mirror, forum, hook) = (
        lab.mirror(),
        Forum::open(lab),
        lab.site_with("team.test", |_| Reply::json(200, &json!({"ok": true}))),
    );
    for (name, value) in [
        ("WEBHOOK_URL", "https://team.test/hook"),
        ("SLACK_URL", "https://team.test"),
        ("SLACK_TOKEN", "xoxb-SECRET"),
        ("SLACK_CHANNEL", "c"),
    ] {
        lab.set(&format!("ORION_{name}"), value);
    }
    let model = lab.mission_model(script);
    mission(lab, &["init", "--host", host]).ok();
    mission(
        lab,
        &[
            &[
                "start",
                "hall",
                GOAL,
                "--expect-host",
                "forum.test",
                "--expect",
                r"\d+ euros",
            ],
            flags,
        ]
        .concat(),
    )
    .ok()
    .says("7d and 50000000 tokens");
    once_it_waits_for(lab, "hall", "forum.test/thread to change");
    let first = model.site.requests()[0].json();
    assert_eq!(
        (
            &first["messages"][0]["content"][0]["text"],
            first["messages"].as_array().map(Vec::len)
        ),
        (&json!(GOAL), Some(1))
    );
    assert!(first["system"].to_string().contains("The only way out"));
    assert_eq!(
        lab.processes("rpc --no-approve").len()
            + engine.sh("docker top orion-mission-hall-agent").text().lines().count(),
        2
    );
    mission(lab, &["evidence", "hall"]).exits(1).says("has no reply");
    lab.orion(&["status"]).ok().says("hall waiting");
    mission(lab, &["start", "hall", "Another goal"])
        .exits(125)
        .says("has another goal");

    mission(lab, &["stop", "hall"]).ok();
    assert_eq!(engine.sh("docker ps -q").text(), "");
    mission(lab, &["send", "hall", "We need a kitchen."])
        .ok()
        .says("once you run: orion mission start hall");
    mission(lab, &["list"]).ok().says("hall  stopped");
    mission(lab, &["start", "hall"]).ok().never_says("building");
    lab.mission_once("hall", |status| {
        status["unread_messages"] == 0 && status["working"] == json!([])
    });
    assert_eq!(model.last_request().matches("We need a kitchen.").count(), 1);
    engine.sh("docker exec orion-mission-hall-agent hello").ok();

    let following = lab
        .spawn(&["mission", "logs", "hall", "--follow"])
        .once_it_says("We need a kitchen.");
    forum.post(ANSWER);
    following
        .wait()
        .ok()
        .says(&format!("gateway  end      completed: {ANSWER}"))
        .says("agent    output   Hello, world!");
    mission(lab, &["evidence", "hall"])
        .ok()
        .says(ANSWER)
        .says("POST https://forum.test/ask")
        .says("does not prove who wrote them");
    let status = once_it_is(lab, "hall", "completed");
    assert_eq!(
        json!(["input", "output", "cache_write", "cache_read"].map(|kind| &status["tokens"][kind])),
        json!(model.tokens_sent())
    );
    eventually("the team is told", || hook.requests().len() == 2);
    assert!(
        hook.requests()
            .iter()
            .all(|request| request.json().to_string().contains(ANSWER))
    );

    mission(lab, &["export", "hall"]).ok();
    lab.sh("tar -tzf hall.tar.gz; tar -xzOf hall.tar.gz")
        .ok()
        .says("chairs=80")
        .says("_main-1.jsonl")
        .says("_d1-1.jsonl")
        .never_says(KEY)
        .never_says("xoxb-SECRET");
    let report = lab
        .orion(&["report", "hall", "-o", "-"])
        .ok()
        .says(ANSWER)
        .says("&lt;b&gt;price")
        .says("What the agent claims");
    report
        .says("<b>0</b>refused")
        .says("refusals that Orion caused itself")
        .never_says("Not counted: 0");
    mission(lab, &["destroy", "hall"]).exits(125).says("is kept");
    mission(lab, &["destroy", "hall", "--yes"]).ok();
    assert_eq!(
        engine
            .sh("docker ps -aq; docker volume ls -q; docker network ls -qf type=custom")
            .text(),
        ""
    );
    mission(lab, &["status", "hall"])
        .exits(125)
        .says("there is no mission hall");

    lab.sh("unshare -rn orion mission evidence --verify hall.tar.gz")
        .ok()
        .says("valid for forum.test")
        .never_says("FAIL");
    for edit in [
        "sed -i s/240/140/ gateway/blobs/*",
        "sed -i s/hall/barn/ gateway/record.jsonl",
        "sed -i /concluded/,\\$d gateway/record.jsonl",
    ] {
        lab.sh(&format!("tar -xzf hall.tar.gz; {edit}; tar -czf edited.tar.gz gateway"))
            .ok();
        mission(lab, &["evidence", "--verify", "edited.tar.gz"])
            .exits(1)
            .says("FAIL");
    }
}

#[lab_test]
fn a_mission_ends_in_a_reply_on_the_local_engine(lab: &mut Lab) {
    let engine = lab.docker();
    lives_to_its_reply(lab, &engine, "local", &["--base-image", "lab-base"]);
}

#[lab_test]
fn a_mission_ends_in_a_reply_on_a_vps(lab: &mut Lab) {
    let engine = lab.vps();
    lives_to_its_reply(lab, &engine, "ssh://vps", &[]);
}

#[lab_test]
fn a_rejected_history_is_recovered_once_with_the_workspace_intact(lab: &mut Lab) {
    let (_engine, forum) = (lab.docker(), Forum::open(lab));
    let model = lab.mission_model(
        |step, conversation| match conversation.contains("cannot be continued") {
            _ if conversation.contains("POISON") => Step::Raw(Step::error(400, "could not process image")),
            false if step < 2 => ask_and_wait(conversation),
            false => Step::bash("echo kept-$((6 * 7)) >notes.txt; echo POI''SON"),
            true if step == 0 => Step::bash("cat notes.txt; ls .conversations"),
            true => ask_and_wait(conversation),
        },
    );
    mission(lab, &["start", "hall", GOAL]).ok();
    once_it_waits_for(lab, "hall", "to change");
    mission(lab, &["send", "hall", "Look at the photo."]).ok();
    lab.mission_once("hall", |status| {
        status["recoveries"] == 1 && status["working"] == json!([])
    });
    forum.post(ANSWER);
    assert_eq!(once_it_is(lab, "hall", "completed")["recoveries"], 1);
    for kept in [
        GOAL,
        "kept-42",
        "_main-1.jsonl",
        "Look at the photo.",
        "w1: for https://forum.test/thread",
        "[wake w1]",
    ] {
        assert!(model.last_request().contains(kept), "{kept}");
    }
}

#[lab_test]
fn a_bad_login_parks_and_a_limit_leaves_it_unfinished_until_it_is_raised(lab: &mut Lab) {
    static LOGIN_IS_GOOD: AtomicBool = AtomicBool::new(false);
    let (engine, hook) = (lab.docker(), lab.site("team.test"));
    lab.set("ORION_WEBHOOK_URL", "https://team.test/hook");
    let model = lab.mission_model(|step, conversation| match step {
        _ if !LOGIN_IS_GOOD.load(Ordering::SeqCst) => Step::Raw(Step::error(401, "invalid x-api-key")),
        _ if conversation.contains("cannot be continued") => wait_for_the_operator(),
        0 if !conversation.contains("nothing is being waited for") => Step::say("I am done."),
        0 => Step::bash("nohup sleep 7777 >/dev/null 2>&1 &"),
        1..4 => Step::bash("true"),
        _ => wait_for_the_operator(),
    });
    lab.sh(&format!("echo '{GOAL}' | orion mission start hall --max-tokens 300"))
        .ok();
    assert!(
        once_it_is(lab, "hall", "parked")["reason"]
            .to_string()
            .contains("refuses the login")
    );
    assert_eq!(lab.orion(&["status", "--json"]).json()[0]["needs_attention"], true);
    LOGIN_IS_GOOD.store(true, Ordering::SeqCst);
    mission(lab, &["start", "hall"]).ok();
    assert!(
        once_it_is(lab, "hall", "unfinished")["reason"]
            .to_string()
            .contains("300 tokens")
    );
    eventually("what the agent left running is ended", || {
        lab.processes("sleep 7777").is_empty()
    });
    engine
        .sh("docker exec orion-mission-hall-agent curl -sS https://team.test")
        .fails();
    eventually("both are told", || {
        hook.requests()
            .iter()
            .map(|request| request.json()["status"].clone())
            .eq(["parked", "unfinished"].map(Value::from))
    });
    mission(lab, &["start", "hall"]).exits(125).says("Give it more with");
    mission(lab, &["start", "hall", "--max-tokens", "9000"]).ok();
    once_it_waits_for(lab, "hall", "the operator");

    let terminal = lab.terminal();
    terminal
        .enter("orion mission attach hall")
        .shows(GOAL)
        .shows("I am done.")
        .shows("attached");
    terminal
        .enter("Try the town hall")
        .shows("operator message  Try the town hall")
        .shows("w2: for the operator");
    terminal.press("C-d").shows("detached");
    assert!(model.last_request().contains("Try the town hall"));
    mission(lab, &["recover", "hall"]).ok();
    eventually("a fresh conversation begins", || {
        model.last_request().contains("cannot be continued")
    });
    terminal
        .enter("orion mission destroy hall")
        .shows("Type its name")
        .enter("hall")
        .shows("hall is destroyed");
}
