//! Jira and Slack, where no agent is needed.

mod agents;

use orion_lab::{Lab, Ran, Reply, lab_test};
use serde_json::json;

fn commit_and_tell_slack_at(lab: &mut Lab, url: &str) -> Ran {
    lab.set("ORION_SLACK_URL", url);
    lab.set("ORION_SLACK_TOKEN", "made-up");
    lab.set("ORION_SLACK_CHANNEL", "C1");
    lab.run("T-1", "git commit -q --allow-empty -m Work")
}

#[lab_test]
fn a_refusal_by_slack_loses_no_run(lab: &mut Lab) {
    let refusal = json!({"ok": false, "error": "channel_not_found"});
    let _slack = lab.site_with("slack.test", move |_| Reply::json(200, &refusal));

    let ran = commit_and_tell_slack_at(lab, "https://slack.test/api");

    ran.ok()
        .says("1 new commit")
        .says("Slack was not told")
        .says("channel_not_found");
}

#[lab_test]
fn an_outage_of_slack_loses_no_run(lab: &mut Lab) {
    let ran = commit_and_tell_slack_at(lab, "https://down.test/api");

    ran.ok()
        .says("1 new commit")
        .says("Slack was not told")
        .says("does not resolve");
}
