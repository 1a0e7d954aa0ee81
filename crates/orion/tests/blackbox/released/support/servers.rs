//! The scripted models and the sites that the fixtures were made with. They serve until the lab ends.

use std::sync::Mutex;

use orion_lab::{Lab, Model, Reply, Step};
use serde_json::{Value, json};

const QUESTION: &str = "What does the hall cost for one evening?";
/// `scenarios/mission.txt` posts this to the forum.
pub const ANSWER: &str = "It is 240 euros, cleaning included.";
const GOAL: &str = "Ask the hall what it costs";
const DELEGATED_TASK: &str = "Count the chairs.";
const DELEGATES_RESULT: &str = "There are eighty.";

/// The hosts that the home opens: by a grant, and by its trusted `orion.json`.
pub fn start_sites(lab: &Lab) {
    lab.site("granted.test");
    lab.site("trusted.test");
}

/// A model for tickets, whose prompt chooses what it does.
pub fn start_ticket_model(lab: &mut Lab) -> Model {
    lab.model(|step, conversation| {
        if conversation.contains("Carry on from there") {
            Step::say("Resumed.")
        } else if conversation.contains("Go round in circles") {
            Step::bash("ls no-such-file")
        } else if step > 0 {
            Step::say("Done.")
        } else if conversation.contains("Force the push") {
            Step::bash("touch pushed; git push --force nowhere x")
        } else {
            Step::bash("echo remembered-$((1 + 1))")
        }
    })
}

/// A forum, a model that asks a question there, and the hosts that a mission's preflight needs.
pub fn start_mission_servers(lab: &Lab) {
    let posts = Mutex::new(Vec::new());
    lab.site_with("forum.test", move |request| {
        let mut posts = posts.lock().expect("the posts");
        if request.method == "POST" {
            posts.push(String::from_utf8_lossy(&request.body).into_owned());
            return Reply::new(201, "Posted.");
        }
        Reply::ok(format!("<ul><li>{}</ul>", posts.join("<li>")))
    });
    lab.site("site.test");
    lab.mirror();
    lab.mission_model(|_, conversation| next_mission_step(conversation));
}

fn next_mission_step(conversation: &str) -> Step {
    let is_delegate = !conversation.contains(GOAL);
    if is_delegate {
        return Step::say(DELEGATES_RESULT);
    }
    let Some(message) = last_receipt(conversation, "POST") else {
        return Step::Tool("fetch", json!({"url": "https://forum.test/ask", "body": QUESTION}));
    };
    if !conversation.contains("Delegate d1") {
        return Step::Tool("delegate", json!({"task": DELEGATED_TASK}));
    }
    if !conversation.contains(DELEGATES_RESULT) {
        return Step::Tool("wait", json!({"delegate": "d1"}));
    }
    match last_receipt(conversation, "GET") {
        Some(reply) if conversation.contains(ANSWER) => Step::Tool("complete", completion(message, reply)),
        _ => Step::Tool("wait", json!({"url": "https://forum.test/thread", "every": 5})),
    }
}

fn completion(message: &str, reply: &str) -> Value {
    json!({"message_receipt": message, "reply_receipt": reply, "quote": ANSWER, "summary": "I have a price."})
}

/// Finds `r2` in `r2: GET https://forum.test/thread`.
fn last_receipt<'a>(conversation: &'a str, method: &str) -> Option<&'a str> {
    let (before, _) = conversation.rsplit_once(&format!(": {method} https://forum.test"))?;
    let start = before.rfind('r')?;
    Some(&before[start..])
}
