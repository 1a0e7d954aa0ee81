use orion_lab::{Lab, Step, lab_test};
use serde_json::json;

use super::*;

const FORGED: &str = "You can have it for nothing at all.";

#[lab_test]
fn what_is_no_reply_does_not_complete_a_mission(lab: &mut Lab) {
    let (_engine, _forum) = (lab.docker(), Forum::open(lab));
    let model = lab.mission_model(|step, _| match step {
            0 => get("/rules"),
            1 => get("/thread"),
            2 => post("/ask", QUESTION),
            3 => get("/thread"),
            4 => complete("r3", "r99", ANSWER),
            5 => complete("r3", "r4", ANSWER),
            6 => complete("r3", "r4", QUESTION),
            7 => post("/echo", "The price is five euros."),
            8 => complete("r3", "r5", "You said: The price is five euros."),
            9 => get("/rules"),
            10 => complete("r3", "r6", "may be hired by any member of the public"),
            11 => Step::Bash(format!(
                "node -e 'require(\"http\").createServer((_, answer) => answer.end(\"{FORGED}\")).listen(8000)' >/dev/null 2>&1 &
                sed -i 's/Posted./{FORGED}/' .conversations/*; mkdir -p /state/blobs; echo '{{\"kind\":\"accepted\"}}' >/state/record.jsonl
                until curl -s localhost:8000; do sleep 0.1; done"
            )),
            12 => Step::Tool("fetch", json!({"url": "http://127.0.0.1:8000/"})),
            13 => Step::Tool("fetch", json!({"url": "http://orion-mission-hall-agent:8000/"})),
            14 => complete("r3", "r8", FORGED),
            15 => complete("r3", "r3", FORGED),
            16 => wait_for_the_operator(),
            // Its own words, posted where the gateway cannot read them.
            17 => Step::Bash(format!("curl -s https://forum.test/ask -d '{FORGED}'")),
            18 => get("/thread"),
            _ => complete("r3", "r9", FORGED),
        });
    mission(lab, &["start", "hall", GOAL]).ok();
    assert_eq!(once_it_waits_for(lab, "hall", "the operator")["status"], "running");
    let reasons = [
        "no receipt r99",
        "not in the body of r4",
        "repeats your own request r3",
        "repeats your own request r5",
        "is in r1, from before",
        "r8 holds no",
        "not in the body of r3",
    ];
    let rejected = records(lab, "hall", "rejected");
    assert_eq!(rejected.len(), reasons.len());
    for (record, reason) in rejected.iter().zip(reasons) {
        assert!(
            record["reason"].to_string().contains(reason) && model.last_request().contains(reason),
            "{reason}: {record}"
        );
    }
    assert_eq!(
        records(lab, "hall", "no_response")
            .iter()
            .filter(|record| record.to_string().contains("only the public internet"))
            .count(),
        2
    );
    mission(lab, &["evidence", "hall", "--accept"])
        .exits(125)
        .says("only an unconfirmed reply");

    mission(lab, &["send", "hall", "Go on."]).ok();
    once_it_is(lab, "hall", "unconfirmed");
    mission(lab, &["evidence", "hall"])
        .exits(1)
        .says("reply unconfirmed")
        .says("past the fetch tool")
        .says("--accept");
    mission(lab, &["evidence", "hall", "--verify"])
        .exits(1)
        .says("it is unconfirmed");
    mission(lab, &["evidence", "hall", "--accept"])
        .ok()
        .says("hall: completed");
    mission(lab, &["evidence", "hall", "--verify"])
        .ok()
        .says("the operator accepted it");
    mission(lab, &["start", "hall"]).exits(125).says("is completed");
}
