//! `orion log`.

use orion_lab::{Lab, lab_test};
use serde_json::json;

#[lab_test]
fn the_log_filters_by_ticket_and_by_refusal(lab: &mut Lab) {
    let _site = lab.site("docs.test");
    lab.orion(&[
        "run",
        "T-1",
        "--allow",
        "docs.test",
        "--",
        "curl",
        "-s",
        "docs.test",
        "ads.test",
    ])
    .ok();
    lab.run("T-10", "curl -s other.test").ok();
    lab.orion(&["log"])
        .ok()
        .says("allowed  docs.test:80")
        .says("denied   other.test:80");
    lab.orion(&["log", "t-1"])
        .ok()
        .says("opt-in   network.allow docs.test (flag)")
        .never_says("other.test");
    let denied = lab.orion(&["log", "T-1", "--denied", "--json"]).ok().json();
    let fields = ["v", "key", "kind", "host", "port", "verdict", "rule"].map(|field| denied[field].clone());
    assert_eq!(
        json!(fields),
        json!([1, "T-1", "network", "ads.test", 80, "denied", "not-on-allowlist"])
    );
    lab.orion(&["log", "T-2"]).exits(125).says("no ticket T-2");
    lab.sh("set -o pipefail; orion log | true").ok();
}

#[lab_test]
fn follow_prints_events_as_they_happen_and_ends_with_the_run(lab: &mut Lab) {
    let running = lab.start(
        "T-1",
        "echo ready; until [ -e go ]; do sleep 0.05; done; curl -s late.test",
    );
    let following = lab.spawn(&["log", "T-1", "--follow"]).once_it_says("boundary");
    lab.in_worktree("T-1", "touch go").ok();
    running.wait().ok();
    following
        .wait()
        .ok()
        .says("denied   late.test")
        .says("done, exit status 0");
}

#[lab_test]
fn verify_finds_an_edited_record(lab: &mut Lab) {
    lab.run("T-1", "curl -s ads.test").ok();
    lab.run("T-2", "true").ok();
    lab.sh("sed -i /ads.test:80/d ~/.orion/projects/*/.orion/logs/*.jsonl")
        .ok();
    lab.orion(&["log", "--verify"]).exits(1).says("DAMAGED T-1");
    assert_eq!(
        lab.orion(&["log", "T-2", "--verify", "--json"]).ok().json()["intact"],
        true
    );
}
