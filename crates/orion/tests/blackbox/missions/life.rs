//! The whole life of a mission that goes well.

use orion_lab::{Engine, KEY, Lab, Model, Ran, Reply, Site, Step, eventually, lab_test};
use serde_json::json;

use super::{
    forum::{ANSWER, Forum, GOAL, QUESTION, ask_and_wait, post},
    support::{assert_nothing_is_left, mission, wait_for_state, wait_until_it_awaits, wait_until_messages_are_read},
};
use crate::assertions::assert_contains;

const MESSAGE: &str = "We need a kitchen.";
const SLACK_TOKEN: &str = "xoxb-SECRET";

#[lab_test]
fn a_mission_ends_in_a_reply_on_the_local_engine(lab: &mut Lab) {
    let engine = lab.docker();
    // With a base image, Orion builds the agent's image itself.
    check_a_whole_life(lab, &engine, "local", &["--base-image", "lab-base"]);
}

#[lab_test]
fn a_mission_ends_in_a_reply_on_a_vps(lab: &mut Lab) {
    let engine = lab.vps();
    check_a_whole_life(lab, &engine, "ssh://vps", &[]);
}

fn check_a_whole_life(lab: &mut Lab, engine: &Engine, host: &str, start_flags: &[&str]) {
    let _mirror = lab.mirror();
    let forum = Forum::open(lab);
    let team = start_webhook_and_slack(lab);
    let model = lab.mission_model(script);
    mission(lab, &["init", "--host", host]).ok();

    it_starts_with_only_the_goal_as_its_prompt(lab, &model, start_flags);
    no_agent_runs_while_it_waits(lab, engine);
    it_is_listed_as_waiting_and_has_no_evidence(lab);
    its_name_cannot_be_used_for_another_goal(lab);
    a_stop_keeps_its_messages_and_installed_packages(lab, engine, &model);

    a_reply_completes_it_and_ends_a_followed_log(lab, &forum);
    its_tokens_are_those_that_the_provider_sent(lab, &model);
    the_team_is_told_the_reply(&team);
    the_export_has_the_work_and_no_secret(lab);
    the_report_escapes_the_claim_and_counts_no_boundary_check_as_refused(lab);

    destroying_needs_consent_and_leaves_nothing(lab, engine);
    the_export_verifies_without_a_network(lab);
    an_edited_export_fails_to_verify(lab);
}

fn start_webhook_and_slack(lab: &mut Lab) -> Site {
    lab.set("ORION_WEBHOOK_URL", "https://team.test/hook");
    lab.set("ORION_SLACK_URL", "https://team.test");
    lab.set("ORION_SLACK_TOKEN", SLACK_TOKEN);
    lab.set("ORION_SLACK_CHANNEL", "c");
    lab.site_with("team.test", |_| Reply::json(200, &json!({"ok": true})))
}

fn script(_step: usize, conversation: &str) -> Step {
    if conversation.contains(GOAL) {
        next_step_of_the_main_agent(conversation)
    } else {
        next_step_of_the_delegate(conversation)
    }
}

/// Installs a package, posts the question, has a delegate count the chairs, and waits for the reply.
fn next_step_of_the_main_agent(conversation: &str) -> Step {
    if !conversation.contains("Hello, world!") {
        Step::bash("apt-get update -qq && apt-get install -y -qq hello >/dev/null 2>&1 && hello")
    } else if !conversation.contains("answered 201") {
        post("/ask", QUESTION)
    } else if !conversation.contains("Delegate d1") {
        Step::Tool("delegate", json!({"task": "Count the chairs."}))
    } else if !conversation.contains("There are eighty.") {
        Step::Tool("wait", json!({"delegate": "d1"}))
    } else {
        ask_and_wait(conversation)
    }
}

fn next_step_of_the_delegate(conversation: &str) -> Step {
    if conversation.contains("=80") {
        Step::say("There are eighty.")
    } else {
        Step::bash("echo chairs=$((8 * 10)) | tee chairs.txt")
    }
}

fn it_starts_with_only_the_goal_as_its_prompt(lab: &Lab, model: &Model, flags: &[&str]) {
    let start = ["start", "hall", GOAL];
    let expectations = ["--expect-host", "forum.test", "--expect", r"\d+ euros"];

    let started = mission(lab, &[&start[..], &expectations, flags].concat());

    started.ok().says("7d and 50000000 tokens");
    wait_until_it_awaits(lab, "hall", "forum.test/thread to change");
    let first_request = model.site.requests()[0].json();
    let messages = first_request["messages"].as_array().unwrap();
    assert_eq!(messages.len(), 1);
    assert_eq!(messages[0]["content"][0]["text"], GOAL);
    assert_contains(&first_request["system"].to_string(), "The only way out");
}

fn no_agent_runs_while_it_waits(lab: &Lab, engine: &Engine) {
    let table = engine.sh("docker top orion-mission-hall-agent").text();

    assert_eq!(table.lines().count(), 2, "only a heading and Orion's runner:\n{table}");
    assert_eq!(lab.processes("rpc --no-approve"), Vec::<String>::new());
}

fn it_is_listed_as_waiting_and_has_no_evidence(lab: &Lab) {
    lab.orion(&["status"]).ok().says("hall waiting");
    mission(lab, &["evidence", "hall"]).exits(1).says("has no reply");
}

fn its_name_cannot_be_used_for_another_goal(lab: &Lab) {
    let ran = mission(lab, &["start", "hall", "Another goal"]);

    ran.exits(125).says("has another goal");
}

fn a_stop_keeps_its_messages_and_installed_packages(lab: &Lab, engine: &Engine, model: &Model) {
    mission(lab, &["stop", "hall"]).ok();
    engine.sh("docker ps -q").prints("");
    mission(lab, &["send", "hall", MESSAGE])
        .ok()
        .says("once you run: orion mission start hall");
    mission(lab, &["list"]).ok().says("hall  stopped");

    mission(lab, &["start", "hall"]).ok().never_says("building");

    wait_until_messages_are_read(lab, "hall");
    assert_eq!(model.last_request().matches(MESSAGE).count(), 1);
    engine.sh("docker exec orion-mission-hall-agent hello").ok();
}

fn a_reply_completes_it_and_ends_a_followed_log(lab: &Lab, forum: &Forum) {
    let log = lab
        .spawn(&["mission", "logs", "hall", "--follow"])
        .once_it_says(MESSAGE);

    forum.post(ANSWER);

    log.wait()
        .ok()
        .says(&format!("gateway  end      completed: {ANSWER}"))
        .says("agent    output   Hello, world!");
    mission(lab, &["evidence", "hall"])
        .ok()
        .says(ANSWER)
        .says("POST https://forum.test/ask")
        .says("does not prove who wrote them");
}

fn its_tokens_are_those_that_the_provider_sent(lab: &Lab, model: &Model) {
    let status = wait_for_state(lab, "hall", "completed");

    let kinds = ["input", "output", "cache_write", "cache_read"];
    let metered = kinds.map(|kind| status["tokens"][kind].as_u64().unwrap());
    assert_eq!(metered, model.tokens_sent());
}

fn the_team_is_told_the_reply(team: &Site) {
    eventually("the webhook and Slack are told", || team.requests().len() == 2);

    for request in team.requests() {
        assert_contains(&request.json().to_string(), ANSWER);
    }
}

fn the_export_has_the_work_and_no_secret(lab: &Lab) {
    mission(lab, &["export", "hall"]).ok();

    lab.sh("tar -tzf hall.tar.gz; tar -xzOf hall.tar.gz")
        .ok()
        .says("chairs=80")
        .says("_main-1.jsonl")
        .says("_d1-1.jsonl")
        .never_says(KEY)
        .never_says(SLACK_TOKEN);
}

fn the_report_escapes_the_claim_and_counts_no_boundary_check_as_refused(lab: &Lab) {
    let report = lab.orion(&["report", "hall", "-o", "-"]);

    report
        .ok()
        .says(ANSWER)
        .says("What the agent claims")
        .says("&lt;b&gt;price")
        .says("<b>0</b>refused")
        .says("refusals that Orion caused itself")
        .never_says("Not counted: 0");
}

fn destroying_needs_consent_and_leaves_nothing(lab: &Lab, engine: &Engine) {
    mission(lab, &["destroy", "hall"]).exits(125).says("is kept");

    mission(lab, &["destroy", "hall", "--yes"]).ok();

    assert_nothing_is_left(engine);
    mission(lab, &["status", "hall"])
        .exits(125)
        .says("there is no mission hall");
}

fn the_export_verifies_without_a_network(lab: &Lab) {
    let ran = lab.sh("unshare --map-root-user --net orion mission evidence --verify hall.tar.gz");

    ran.ok().says("valid for forum.test").never_says("FAIL");
}

fn an_edited_export_fails_to_verify(lab: &Lab) {
    let change_the_reply = "sed -i s/240/140/ gateway/blobs/*";
    let change_the_log = "sed -i s/hall/barn/ gateway/record.jsonl";
    let cut_off_the_end = "sed -i '/concluded/,$d' gateway/record.jsonl";

    // Packing it again does no harm, so each failure below is the edit's.
    verify_the_export_after(lab, "true").ok().never_says("FAIL");
    for edit in [change_the_reply, change_the_log, cut_off_the_end] {
        verify_the_export_after(lab, edit).exits(1).says("FAIL");
    }
}

fn verify_the_export_after(lab: &Lab, edit: &str) -> Ran {
    lab.sh("tar -xzf hall.tar.gz").ok();
    lab.sh(edit).ok();
    lab.sh("tar -czf edited.tar.gz gateway").ok();
    mission(lab, &["evidence", "--verify", "edited.tar.gz"])
}
