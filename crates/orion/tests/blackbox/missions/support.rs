//! Running mission commands, and waiting for what they lead to.

use orion_lab::{Engine, Lab, Ran, Step};
use serde_json::{Value, json};

/// A preflight that probes a host of the lab.
pub const PREFLIGHT: [&str; 4] = ["mission", "preflight", "--probe-url", "https://site.test/"];

/// Runs `orion mission ARGUMENTS`.
pub fn mission(lab: &Lab, arguments: &[&str]) -> Ran {
    lab.orion(&[&["mission"], arguments].concat())
}

pub fn preflight(lab: &Lab, flags: &[&str]) -> Ran {
    lab.orion(&[&PREFLIGHT, flags].concat())
}

/// The names of the checks that a `preflight --json` has failed.
#[track_caller]
pub fn failed_checks(preflight: Ran) -> Vec<String> {
    let findings = preflight.exits(1).json();
    let mut names = Vec::new();
    for finding in findings.as_array().unwrap() {
        if finding["level"] == "FAIL" {
            names.push(finding["check"].as_str().unwrap().to_owned());
        }
    }
    names
}

/// Whether a mission's status says that no agent is at work.
pub fn is_idle(status: &Value) -> bool {
    status["working"] == json!([])
}

/// Returns the whole status once it is `state`.
#[track_caller]
pub fn wait_for_state(lab: &Lab, name: &str, state: &str) -> Value {
    lab.mission_once(name, |status| status["status"] == state)
}

/// Returns the status once the mission is idle and waits for something whose description has `text`.
#[track_caller]
pub fn wait_until_it_awaits(lab: &Lab, name: &str, text: &str) -> Value {
    lab.mission_once(name, |status| {
        is_idle(status) && status["waiting_for"].to_string().contains(text)
    })
}

#[track_caller]
pub fn wait_until_messages_are_read(lab: &Lab, name: &str) {
    lab.mission_once(name, |status| is_idle(status) && status["unread_messages"] == 0);
}

/// A mission's records of one kind.
#[track_caller]
pub fn records(lab: &Lab, name: &str, kind: &str) -> Vec<Value> {
    let log = mission(lab, &["logs", name, "--json"]).text();
    let records = log.lines().map(|line| line.parse::<Value>().unwrap());
    records.filter(|record| record["kind"] == kind).collect()
}

/// Checks that an engine has no container, no volume, and no network but its own.
#[track_caller]
pub fn assert_nothing_is_left(engine: &Engine) {
    engine
        .sh("docker ps -aq; docker volume ls -q; docker network ls -qf type=custom")
        .prints("");
}

pub fn wait_for_the_operator() -> Step {
    Step::Tool("wait", json!({"operator": true}))
}

/// A model's script that runs one command and then waits for the operator.
pub fn run_and_wait(command: &str) -> impl Fn(usize, &str) -> Step + use<> {
    let command = command.to_owned();
    move |step, _| match step {
        0 => Step::bash(&command),
        _ => wait_for_the_operator(),
    }
}
