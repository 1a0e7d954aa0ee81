//! Missions, on a real Docker Engine and over a real sshd, with the real Pi.

mod container;
mod evidence;
mod faults;
mod life;
mod model;
mod preflight;
mod refusals;

use std::sync::{Arc, Mutex};

use orion_lab::{Lab, Ran, Reply, Step};
use serde_json::{Value, json};

pub const PREFLIGHT: [&str; 4] = ["mission", "preflight", "--probe-url", "https://site.test/"];
pub const GOAL: &str = "Ask the hall at https://forum.test what it costs.";
const QUESTION: &str = "What does the hall cost for one evening?";
pub const ANSWER: &str = "It is 240 euros, cleaning included.";

pub fn mission(lab: &Lab, arguments: &[&str]) -> Ran {
    lab.orion(&[&["mission"], arguments].concat())
}

/// The checks that a preflight has failed.
pub fn failed(ran: Ran) -> Vec<String> {
    let findings = ran.exits(1).json();
    let failed = findings
        .as_array()
        .expect("a list")
        .iter()
        .filter(|finding| finding["level"] == "FAIL");
    failed
        .map(|finding| finding["check"].as_str().expect("a name").to_owned())
        .collect()
}

pub fn once_it_is(lab: &Lab, name: &str, status: &str) -> Value {
    lab.mission_once(name, |found| found["status"] == status)
}

pub fn once_it_waits_for(lab: &Lab, name: &str, text: &str) -> Value {
    lab.mission_once(name, |found| {
        found["working"] == json!([]) && found["waiting_for"].to_string().contains(text)
    })
}

/// A mission's records of one kind.
fn records(lab: &Lab, name: &str, kind: &str) -> Vec<Value> {
    let log = mission(lab, &["logs", name, "--json"]).text();
    log.lines()
        .map(|line| serde_json::from_str::<Value>(line).expect("JSON"))
        .filter(|record| record["kind"] == kind)
        .collect()
}

/// A site whose thread shows what was posted to it, by the agent or by the test.
#[derive(Clone)]
pub struct Forum(Arc<Mutex<Vec<String>>>);

impl Forum {
    pub fn open(lab: &Lab) -> Self {
        let forum = Self(Arc::default());
        let served = forum.clone();
        lab.site_with("forum.test", move |request| match &*request.path {
            "/ask" => {
                served.post(&String::from_utf8_lossy(&request.body));
                Reply::new(201, "Posted.")
            }
            "/echo" => Reply::ok([b"You said: ", &request.body[..]].concat()),
            "/rules" => Reply::ok("The hall may be hired by any member of the public."),
            _ => Reply::ok(format!(
                "<ul><li>{}</ul>",
                served.0.lock().expect("the posts").join("<li>")
            )),
        });
        forum
    }

    pub fn post(&self, text: &str) {
        self.0.lock().expect("the posts").push(text.to_owned());
    }
}

fn get(path: &str) -> Step {
    Step::Tool("fetch", json!({"url": format!("https://forum.test{path}")}))
}

fn post(path: &str, body: &str) -> Step {
    Step::Tool(
        "fetch",
        json!({"url": format!("https://forum.test{path}"), "body": body}),
    )
}

fn complete(message: &str, reply: &str, quote: &str) -> Step {
    Step::Tool(
        "complete",
        json!({"message_receipt": message, "reply_receipt": reply, "quote": quote, "summary": "I have a <b>price</b>"}),
    )
}

fn wait_for_the_operator() -> Step {
    Step::Tool("wait", json!({"operator": true}))
}

/// Posts the question, waits for the thread to change, and completes. It goes by what the conversation holds.
pub fn ask_and_wait(conversation: &str) -> Step {
    let receipt = |method: &str| {
        let found = conversation.rsplit_once(&format!(": {method} https://forum.test"))?.0;
        Some(found[found.rfind('r')?..].to_owned())
    };
    match (
        receipt("POST"),
        receipt("GET").filter(|_| conversation.contains(ANSWER)),
    ) {
        (None, _) => post("/ask", QUESTION),
        (Some(_), None) => Step::Tool("wait", json!({"url": "https://forum.test/thread", "every": 5})),
        (Some(message), Some(reply)) => complete(&message, &reply, ANSWER),
    }
}
