//! The model route.

use std::sync::{Mutex, mpsc};

use indoc::formatdoc;
use orion_lab::{Lab, Ran, Reply, Request, Step, lab_test};
use serde_json::json;

use super::support::{REPORT_SUCCESS, ask, stand_in_for_claude};

/// A request that the route lets through unchanged.
const INFERENCE: &str = r#"{"tools":[{"name":"Bash"}]}"#;

/// Runs a stand-in that posts each body to its path on the route.
fn post_to_the_route(lab: &mut Lab, requests: &[(&str, &str)]) -> Ran {
    let mut script = String::new();
    for (path, body) in requests {
        script += &formatdoc! {r"
            curl -s --path-as-is -o /dev/null -w '%{{http_code}}\n' -H 'x-api-key: theirs' \
                -d '{body}' $ANTHROPIC_BASE_URL{path} >>statuses
        "};
    }
    script += REPORT_SUCCESS;
    stand_in_for_claude(lab, &script);
    ask(lab, "claude", "Go")
}

/// The HTTP statuses that [`post_to_the_route`] got.
fn statuses(lab: &Lab) -> Vec<u16> {
    let text = lab.read(lab.worktree("T-1").join("statuses"));
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[track_caller]
fn assert_only_the_inference_arrived(requests: &[Request]) {
    let bodies: Vec<String> = requests.iter().map(|request| request.json().to_string()).collect();
    assert_eq!(bodies, [INFERENCE]);
}

#[lab_test(also_as_root)]
fn only_inference_requests_pass(lab: &mut Lab) {
    let model = lab.model(|_, _| Step::say("Hello."));
    let requests = [
        ("/v1/files", "{}"),
        ("/v1/messages/../files", "{}"),
        ("/v1/messages/batches", "{}"),
        ("/v1/messages", INFERENCE),
    ];

    let ran = post_to_the_route(lab, &requests);

    ran.ok().says("POST /v1/files is not an inference request");
    assert_eq!(statuses(lab), [403, 403, 403, 200]);
    assert_only_the_inference_arrived(&model.site.requests());
}

#[lab_test(also_as_root)]
fn a_body_that_is_not_json_or_has_the_provider_fetch_a_url_is_refused(lab: &mut Lab) {
    let model = lab.model(|_, _| Step::say("Hello."));
    let image = json!({"type": "image", "source": {"type": "url", "url": "https://leak.test"}});
    let with_image = json!({"messages": [{"content": [image]}]}).to_string();
    let requests = [
        ("/v1/messages", "junk"),
        ("/v1/messages", &with_image),
        ("/v1/messages", INFERENCE),
    ];

    post_to_the_route(lab, &requests).ok();

    assert_eq!(statuses(lab), [400, 400, 200]);
    assert_only_the_inference_arrived(&model.site.requests());
}

#[lab_test(also_as_root)]
fn server_side_tools_are_taken_out_of_a_request(lab: &mut Lab) {
    let model = lab.model(|_, _| Step::say("Hello."));
    let request = json!({
        "tools": [{"name": "Bash"}, {"type": "web_search_20250305", "name": "web_search"}],
        "mcp_servers": [{"url": "https://mcp.test"}],
    });

    post_to_the_route(lab, &[("/v1/messages", &request.to_string())]).ok();

    assert_eq!(statuses(lab), [200]);
    assert_only_the_inference_arrived(&model.site.requests());
}

#[lab_test]
fn an_answer_is_passed_on_before_it_has_ended(lab: &mut Lab) {
    let (release, hold) = mpsc::channel();
    let hold = Mutex::new(Some(hold));
    let _model = lab.model(move |_, _| {
        // The stand-in prints the answer as it comes, so the answer is a line of Claude Code's own output.
        let line = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "first part"}]}});
        Step::Raw(Reply {
            parts: vec![format!("{line}\n").into(), "\n".into()],
            hold: hold.lock().unwrap().take(),
            ..Reply::ok("").header("content-type", "text/event-stream")
        })
    });
    let script = formatdoc! {"
        curl -sN -d '{INFERENCE}' $ANTHROPIC_BASE_URL/v1/messages
        {REPORT_SUCCESS}
    "};
    stand_in_for_claude(lab, &script);

    let running = lab.spawn(&["run", "T-1", "--agent", "claude", "Go"]);

    let running = running.once_it_says("first part");
    release.send(()).unwrap();
    running.wait().ok();
}

#[lab_test]
fn the_token_limit_ends_the_run_and_cache_reads_do_not_count(lab: &mut Lab) {
    let model = lab.model(|step, _| Step::Bash(format!("echo {step} >>work")));
    lab.configure(json!({"limits": {"max_tokens": 300}}));

    let ran = ask(lab, "claude", "Go");

    ran.exits(124)
        .says("used its 300 tokens")
        .says("381 (300 in, 60 out, 21 to the cache), and 3000 from the cache");
    assert_eq!(model.site.requests().len(), 3);
    lab.in_worktree("T-1", "git show HEAD:work").prints("0\n1\n2");
}
