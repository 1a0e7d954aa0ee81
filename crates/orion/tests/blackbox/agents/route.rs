//! The model route.

use std::sync::{Mutex, mpsc};

use orion_lab::{Lab, Reply, Step, lab_test};
use serde_json::json;

use super::{SUCCESS, ask, stand_in};

#[lab_test(also_as_root)]
fn only_inference_passes_and_without_server_side_tools(lab: &mut Lab) {
    let model = lab.model(|_, _| Step::say("Hello."));
    let request = json!({"tools": [{"name": "Bash"}, {"type": "web_search_20250305", "name": "web_search"}], "mcp_servers": [{"url": "https://mcp.test"}]});
    let by_url =
        json!({"messages": [{"content": [{"type": "image", "source": {"type": "url", "url": "https://leak.test"}}]}]});
    stand_in(
        lab,
        &format!(
            r#"post() {{ curl -s --path-as-is -o /dev/null -w '%{{http_code}} ' -H 'x-api-key: theirs' -d "$2" $ANTHROPIC_BASE_URL$1 >>statuses; }}
            post /v1/files {{}}; post /v1/messages/../files {{}}; post /v1/messages/batches {{}}; post /v1/messages junk; post /v1/messages '{by_url}'
            post /v1/messages '{request}'; {SUCCESS}"#
        ),
    );
    ask(lab, "claude", "Go")
        .ok()
        .says("POST /v1/files is not an inference request");
    assert_eq!(
        lab.read(lab.worktree("T-1").join("statuses")),
        "403 403 403 400 400 200 "
    );
    assert_eq!(
        model
            .site
            .requests()
            .iter()
            .map(|request| request.json())
            .collect::<Vec<_>>(),
        [json!({"tools": [{"name": "Bash"}]})]
    );
}

#[lab_test]
fn an_answer_is_passed_on_before_it_has_ended(lab: &mut Lab) {
    let (release, hold) = mpsc::channel();
    let hold = Mutex::new(Some(hold));
    let _model = lab.model(move |_, _| {
        let first =
            r#"{"type":"assistant","message":{"content":[{"type":"text","text":"first part"}]}}"#.to_owned() + "\n";
        Step::Raw(Reply {
            parts: vec![first.into(), "\n".into()],
            hold: hold.lock().unwrap().take(),
            ..Reply::ok("").header("content-type", "text/event-stream")
        })
    });
    stand_in(
        lab,
        &format!(r#"curl -sN -d '{{"tools": [{{}}]}}' $ANTHROPIC_BASE_URL/v1/messages; {SUCCESS}"#),
    );
    let running = lab
        .spawn(&["run", "T-1", "--agent", "claude", "Go"])
        .once_it_says("first part");
    release.send(()).unwrap();
    running.wait().ok();
}

#[lab_test]
fn the_token_limit_ends_the_run_and_cache_reads_do_not_count(lab: &mut Lab) {
    let model = lab.model(|step, _| Step::Bash(format!("echo {step} >>work")));
    lab.configure(json!({"limits": {"max_tokens": 300}}));
    ask(lab, "claude", "Go")
        .exits(124)
        .says("used its 300 tokens")
        .says("381 (300 in, 60 out, 21 to the cache), and 3000 from the cache");
    assert_eq!(model.site.requests().len(), 3);
    lab.in_worktree("T-1", "git show HEAD:work").prints("0\n1\n2");
}
