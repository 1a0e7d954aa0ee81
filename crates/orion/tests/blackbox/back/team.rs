use std::sync::atomic::{AtomicBool, Ordering};

use orion_lab::{Lab, Reply, Step, lab_test};
use serde_json::json;

use crate::promises::p3_no_credential_inside::SEARCH;

#[lab_test]
fn the_prompt_comes_from_jira_and_the_outcome_goes_to_jira_and_slack(lab: &mut Lab) {
    let jira = lab.site_with("jira.test", |request| {
        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/rest/api/2/issue/PAY-1?fields=summary,description") => Reply::json(
                200,
                &json!({"fields": {"summary": "Refunds", "description": "Allow partial ones."}}),
            ),
            ("POST", "/rest/api/2/issue/PAY-1/comment") => Reply::json(201, &json!({})),
            _ => Reply::json(404, &json!({"errorMessages": ["Issue does not exist"]})),
        }
    });
    let first = AtomicBool::new(true);
    let slack = lab.site_with("slack.test", move |_| match first.swap(false, Ordering::Relaxed) {
        true => Reply::new(429, "").header("retry-after", 1),
        false => Reply::json(200, &json!({"ok": true})),
    });
    let model = lab.model(|_, _| Step::say("Done <!channel> {noformat}"));
    let settings = [
        ("JIRA_URL", "https://jira.test/"),
        ("JIRA_EMAIL", "me@example.test"),
        ("JIRA_TOKEN", "MADE-UP-jira-SECRET"),
        ("SLACK_URL", "https://slack.test/api"),
        ("SLACK_TOKEN", "MADE-UP-slack-SECRET"),
        ("SLACK_CHANNEL", "C1"),
    ];
    settings
        .into_iter()
        .for_each(|(name, value)| lab.set(&format!("ORION_{name}"), value));

    lab.orion(&["run", "PAY-2", "--agent", "pi", "--from-tracker"])
        .exits(125)
        .says("404 Not Found Issue does not exist");
    lab.orion(&["run", "PAY-1", "--agent", "pi", "--from-tracker"])
        .ok()
        .never_says("warning");
    assert!(model.last_request().contains("PAY-1: Refunds\\n\\nAllow partial ones."));
    let (comment, message) = (jira.requests().pop().unwrap(), slack.requests().pop().unwrap());
    assert_eq!(
        comment.header("authorization"),
        Some("Basic bWVAZXhhbXBsZS50ZXN0Ok1BREUtVVAtamlyYS1TRUNSRVQ=")
    );
    let body = comment.json()["body"].as_str().unwrap().to_owned();
    assert!(
        body.contains("PAY-1 finished") && body.matches("{noformat}").count() == 2,
        "{body}"
    );
    assert_eq!(
        (
            message.path.as_str(),
            message.header("authorization"),
            slack.requests().len()
        ),
        ("/api/chat.postMessage", Some("Bearer MADE-UP-slack-SECRET"), 2)
    );
    assert!(
        message.json()["channel"] == "C1"
            && message.json()["text"]
                .as_str()
                .unwrap()
                .contains("Done &lt;!channel&gt;")
    );
    lab.run(
        "PAY-1",
        &format!(
            "env | grep ORION_[JS] || true; {}",
            SEARCH.replace("-prune", "-prune -o -path '/srv/home/.n*' -prune")
        ),
    )
    .prints("");
}

#[lab_test]
fn an_outage_or_a_refusal_loses_no_run(lab: &mut Lab) {
    let _slack = lab.site_with("slack.test", |_| {
        Reply::json(200, &json!({"ok": false, "error": "channel_not_found"}))
    });
    lab.set("ORION_SLACK_TOKEN", "made-up");
    lab.set("ORION_SLACK_CHANNEL", "C1");
    for (url, cause) in [
        ("https://slack.test/api", "channel_not_found"),
        ("https://down.test/api", "does not resolve"),
    ] {
        lab.set("ORION_SLACK_URL", url);
        lab.run("T-1", "git commit -q --allow-empty -m Work")
            .ok()
            .says("1 new commit")
            .says("Slack was not told")
            .says(cause);
    }
}
