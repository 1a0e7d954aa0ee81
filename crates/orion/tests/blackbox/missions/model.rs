use orion_lab::{KEY, Lab, Reply, Step, lab_test};
use serde_json::{Value, json};

use super::{GOAL, mission, once_it_waits_for, wait_for_the_operator};

fn events(events: &[Value]) -> Reply {
    Reply::ok(
        events
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect::<String>(),
    )
    .header("content-type", "text/event-stream")
}

#[lab_test]
fn other_apis_are_brokered_and_metered_and_only_a_flag_passes_a_login_in(lab: &mut Lab) {
    let engine = lab.vps();
    let model = lab.mission_model(|step, _| {
        if step == 0 {
            Step::bash("cat ~/.pi/agent/*.json")
        } else {
            wait_for_the_operator()
        }
    });
    let other = lab.site_with("other.test", |request| match request.path.as_str() {
            "/chat/completions" => events(&[
                json!({"choices": [{"finish_reason": "tool_calls", "delta": {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "wait", "arguments": "{\"operator\":true}"}}]}}]}),
                json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 10}}}),
            ]),
            _ => events(&[json!({
                "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [{"functionCall": {"name": "wait", "args": {"operator": true}}}]}}],
                "usageMetadata": {"promptTokenCount": 30, "cachedContentTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 3},
            })]),
        });
    mission(lab, &["init", "--host", "vps"]).ok();
    for (name, api, header, value) in [
        ("chat", "openai-completions", "authorization", "Bearer k$1"),
        ("gemini", "google-generative-ai", "x-goog-api-key", "k$1"),
    ] {
        lab.sh(&format!(
            "echo 'k$1' | orion mission init --model {name}/m --base-url https://other.test --api {api}"
        ))
        .ok();
        mission(lab, &["start", name, GOAL]).ok();
        assert_eq!(
            once_it_waits_for(lab, name, "the operator")["tokens"],
            json!({"input": 20, "output": 5, "cache_write": 0, "cache_read": 10})
        );
        assert_eq!(other.requests().last().unwrap().header(header), Some(value));
    }

    // A VPS may take its configuration from the operator's own, of which only the default provider's part leaves.
    lab.write(
        "~/.pi/agent/settings.json",
        r#"{"defaultProvider": "anthropic", "defaultModel": "claude-sonnet-5", "packages": ["PRIVATE"]}"#,
    );
    lab.write("~/.pi/agent/models.json", r#"{"providers": {"anthropic": {"baseUrl": "https://model.test", "headers": {"x-team": "!echo TEAM''-SECRET"}}}}"#);
    lab.write("~/.pi/agent/auth.json", format!(r#"{{"anthropic": {{"type": "api_key", "key": "{KEY}"}}, "openai": {{"type": "api_key", "key": "PRIVATE"}}}}"#));
    lab.write("~/.pi/agent/AGENTS.md", "PRIVATE");
    lab.set("PI_AGI_SANDBOX_AGENT_DIR", "~/.pi/agent");
    mission(lab, &["start", "own", GOAL]).ok();
    once_it_waits_for(lab, "own", "the operator");
    assert!(model.last_request().contains("orion-placeholder") && !model.last_request().contains("SECRET"));
    assert_eq!(model.site.requests()[0].header("x-team"), Some("TEAM-SECRET"));
    let volumes = engine.data().join("volumes");
    engine
        .sh(&format!(
            "cd {}; cat orion-mission-own-secrets/_data/*.json orion-mission-own-kit/_data/config/*.*",
            volumes.display()
        ))
        .says(KEY)
        .never_says("PRIVATE");
    engine
        .sh(&format!(
            "stat -c %a {}/orion-mission-own-secrets/_data/{{,mission.json}}",
            volumes.display()
        ))
        .prints("700\n400");

    let login = json!({"anthropic": {"type": "oauth", "access": "sk-ant-oat01-LOGIN", "refresh": "r", "expires": 4102444800000u64}});
    lab.write("~/.pi/agent/auth.json", login.to_string());
    mission(lab, &["start", "login", GOAL, "--pass-login"])
        .ok()
        .says("warning: your anthropic login goes into the agent's container");
    assert_eq!(once_it_waits_for(lab, "login", "the operator")["tokens"]["output"], 40);
    assert_eq!(
        model.site.requests().last().unwrap().header("authorization"),
        Some("Bearer sk-ant-oat01-LOGIN")
    );
}
