//! Pi.

use serde_json::{Value, json};

use super::{Heard, Launch, PLACEHOLDER, Plan, Provider, Turn, said, text, without_secrets};

/// The provider that a model's name gives away.
pub fn provider_of(model: &str) -> Option<Provider> {
    let starts = |starts: &[&str]| starts.iter().any(|start| model.starts_with(start));
    starts(&["openai/", "gpt"])
        .then_some(Provider::OpenAi)
        .or(starts(&["anthropic/", "claude"]).then_some(Provider::Anthropic))
}

pub fn plan(launch: &Launch<'_>) -> Plan {
    let (provider, variable, base_url) = match launch.provider {
        Provider::OpenAi => ("openai", "OPENAI_API_KEY", format!("{}/v1", launch.route)),
        _ => ("anthropic", "ANTHROPIC_API_KEY", launch.route.to_owned()),
    };
    let mut plan = Plan {
        env: vec![
            ("PI_CODING_AGENT_DIR", launch.places.agent()),
            ("PI_OFFLINE", "1".to_owned()),
            (variable, PLACEHOLDER.to_owned()),
        ],
        managed: vec![("pi/hooks.ts", include_str!("../../pi/hooks.ts").replace("@ORION@", &launch.places.orion()))],
        settings: vec![("models.json", json!({"providers": {provider: {"baseUrl": base_url}}}).to_string())],
        state: vec![(
            "settings.json",
            without_secrets(launch.inherited.and_then(|read| read("settings.json"))).to_string(),
        )],
        ..Plan::default()
    };
    let (Turn::First(id) | Turn::Resumed(id)) = launch.turn;
    // Without a session directory of Orion's, a repository could choose where Pi saves.
    plan.add(&["pi", "--no-approve", "--no-mcp", "--extension", &format!("{}/pi/hooks.ts", launch.places.ticket())]);
    plan.add(&["--session-dir", &format!("{}/sessions", launch.places.agent()), "--session-id", id]);
    if launch.inherited.is_none() {
        plan.add(&["--no-extensions"]);
    }
    if !launch.interactive {
        plan.add(&["--print", "--mode", "json"]);
    }
    if let Some(model) = launch.model {
        plan.add(&["--model", &format!("{provider}/{}", model.strip_prefix(&format!("{provider}/")).unwrap_or(model))]);
    }
    plan
}

pub fn hear(event: &Value) -> Vec<Heard> {
    let message = &event["message"];
    if event["type"] != "message_end" || message["role"] != "assistant" {
        return Vec::new();
    }
    // Pi exits 0 whatever happened, so the last message decides.
    let ended = match message["stopReason"].as_str() {
        Some("stop") => Some(Ok(())),
        Some("toolUse") => None,
        _ if message["errorMessage"].is_string() => Some(Err(text(&message["errorMessage"]))),
        other => Some(Err(format!("its last message stopped for the reason `{}`", other.unwrap_or("none")))),
    };
    said(message).into_iter().chain(ended.map(Heard::Ended)).collect()
}
