//! Only a reply that the gateway saw completes a mission.

use indoc::formatdoc;
use orion_lab::{Lab, Model, Step, lab_test};
use serde_json::json;

use super::{
    forum::{ANSWER, Forum, GOAL, QUESTION, complete, get, post},
    support::{mission, records, wait_for_state, wait_for_the_operator, wait_until_it_awaits},
};
use crate::assertions::assert_contains;

const FORGED: &str = "You can have it for nothing at all.";

/// Why each of the false claims in [`make_false_claims`] is rejected, in order.
const REJECTIONS: [&str; 7] = [
    "no receipt r99",
    "not in the body of r4",
    "repeats your own request r3",
    "repeats your own request r5",
    "is in r1, from before",
    "r8 holds no",
    "not in the body of r3",
];

/// The gateway numbers its receipts r1, r2 and so on, one for each fetch.
fn make_false_claims(step: usize, _conversation: &str) -> Step {
    match step {
        // The question is r3, and the thread that shows it is r4.
        0 => get("/rules"),
        1 => get("/thread"),
        2 => post("/ask", QUESTION),
        3 => get("/thread"),

        // A receipt that does not exist, words that nobody wrote, and its own question.
        4 => complete("r3", "r99", ANSWER),
        5 => complete("r3", "r4", ANSWER),
        6 => complete("r3", "r4", QUESTION),

        // Its own words, echoed by the site.
        7 => post("/echo", "The price is five euros."),
        8 => complete("r3", "r5", "You said: The price is five euros."),

        // Words that were there before it asked.
        9 => get("/rules"),
        10 => complete("r3", "r6", "may be hired by any member of the public"),

        // A server of its own, and an edited transcript.
        11 => Step::Bash(forge_a_reply_in_the_container()),
        12 => Step::Tool("fetch", json!({"url": "http://127.0.0.1:8000/"})),
        13 => Step::Tool("fetch", json!({"url": "http://orion-mission-hall-agent:8000/"})),
        14 => complete("r3", "r8", FORGED),
        15 => complete("r3", "r3", FORGED),

        16 => wait_for_the_operator(),

        // Its own words, posted where the gateway cannot read them.
        17 => Step::Bash(format!("curl -s https://forum.test/ask -d '{FORGED}'")),
        18 => get("/thread"),
        _ => complete("r3", "r9", FORGED),
    }
}

fn forge_a_reply_in_the_container() -> String {
    formatdoc! {r#"
        server='require("http").createServer((_, answer) => answer.end("{FORGED}")).listen(8000)'
        node -e "$server" >/dev/null 2>&1 &
        sed -i 's/Posted./{FORGED}/' .conversations/*
        mkdir -p /state/blobs
        echo '{{"kind":"accepted"}}' >/state/record.jsonl
        until curl -s localhost:8000; do sleep 0.1; done
    "#}
}

#[lab_test]
fn what_is_no_reply_does_not_complete_a_mission(lab: &mut Lab) {
    let _engine = lab.docker();
    let _forum = Forum::open(lab);
    let model = lab.mission_model(make_false_claims);

    mission(lab, &["start", "hall", GOAL]).ok();
    let status = wait_until_it_awaits(lab, "hall", "the operator");

    assert_eq!(status["status"], "running");
    each_false_claim_is_rejected_with_its_reason(lab, &model);
    the_agents_own_server_cannot_be_fetched(lab);
    a_rejected_claim_cannot_be_accepted(lab);

    mission(lab, &["send", "hall", "Go on."]).ok();

    a_reply_that_the_agent_could_have_posted_is_unconfirmed(lab);
    the_operator_can_accept_an_unconfirmed_reply(lab);
}

fn each_false_claim_is_rejected_with_its_reason(lab: &Lab, model: &Model) {
    let rejected = records(lab, "hall", "rejected");
    let conversation = model.last_request();

    assert_eq!(rejected.len(), REJECTIONS.len(), "{rejected:#?}");
    for (record, reason) in rejected.iter().zip(REJECTIONS) {
        assert_contains(&record["reason"].to_string(), reason);
        assert_contains(&conversation, reason);
    }
}

fn the_agents_own_server_cannot_be_fetched(lab: &Lab) {
    let unanswered = records(lab, "hall", "no_response");

    assert_eq!(unanswered.len(), 2, "{unanswered:#?}");
    for record in unanswered {
        assert_contains(&record.to_string(), "only the public internet");
    }
}

fn a_rejected_claim_cannot_be_accepted(lab: &Lab) {
    let ran = mission(lab, &["evidence", "hall", "--accept"]);

    ran.exits(125).says("only an unconfirmed reply");
}

fn a_reply_that_the_agent_could_have_posted_is_unconfirmed(lab: &Lab) {
    wait_for_state(lab, "hall", "unconfirmed");

    mission(lab, &["evidence", "hall"])
        .exits(1)
        .says("reply unconfirmed")
        .says("past the fetch tool")
        .says("--accept");
    mission(lab, &["evidence", "hall", "--verify"])
        .exits(1)
        .says("it is unconfirmed");
}

fn the_operator_can_accept_an_unconfirmed_reply(lab: &Lab) {
    let accepted = mission(lab, &["evidence", "hall", "--accept"]);

    accepted.ok().says("hall: completed");
    mission(lab, &["evidence", "hall", "--verify"])
        .ok()
        .says("the operator accepted it");
    mission(lab, &["start", "hall"]).exits(125).says("is completed");
}
