//! Pi.

use orion_policy::provider::{Api, plain_placeholder};
use serde_json::{Value, json};

use super::settings::without_secrets;
use crate::{
    AgentDescription, ConversationId, Launch, LaunchPlan, StreamEvent, TurnResult,
    stream::{failed, said, text},
};

pub static DESCRIPTION: AgentDescription = AgentDescription {
    name: "pi",
    package: "@earendil-works/pi-coding-agent",
    apis: Api::ALL,
    takes_subscriptions: false,
    config_variable: "PI_CODING_AGENT_DIR",
    config_directory: ".pi/agent",
    curated_entries: &["skills"],
    inheritable_entries: &[
        "skills",
        "prompts",
        "extensions",
        "themes",
        "AGENTS.md",
        "APPEND_SYSTEM.md",
    ],
    etc_directory: None,
    plan,
    read_event,
};

const HOOKS_FILE: &str = "pi/hooks.ts";

fn plan(launch: &Launch<'_>) -> LaunchPlan {
    let provider = launch.access.provider.name;
    let hooks = include_str!("../../pi/hooks.ts").replace("@ORION@", &launch.places.orion());
    // Pi takes a provider's address from this file, and not from a variable.
    let models = json!({"providers": {provider: {"baseUrl": launch.access.base_url()}}});
    let settings = without_secrets(launch.inherited_file("settings.json"));
    let mut plan = LaunchPlan {
        env: vec![
            (DESCRIPTION.config_variable, launch.places.agent()),
            ("PI_OFFLINE", "1".to_owned()),
            (launch.access.credential.variable, plain_placeholder()),
        ],
        managed: vec![(HOOKS_FILE, hooks)],
        settings: vec![("models.json", models.to_string())],
        state: vec![("settings.json", settings.to_string())],
        ..LaunchPlan::default()
    };

    let (ConversationId::New(id) | ConversationId::Resumed(id)) = launch.conversation;
    plan.add(&["pi", "--no-approve", "--no-mcp"]);
    plan.add(&["--extension", &format!("{}/{HOOKS_FILE}", launch.places.ticket())]);
    // Without a session directory of Orion's, a repository could choose where Pi saves.
    plan.add(&["--session-dir", &format!("{}/sessions", launch.places.agent())]);
    plan.add(&["--session-id", id]);
    if launch.inherited.is_none() {
        plan.add(&["--no-extensions"]);
    }
    if !launch.interactive {
        plan.add(&["--print", "--mode", "json"]);
    }
    if let Some(model) = launch.access.model {
        let id = model.strip_prefix(&format!("{provider}/")).unwrap_or(model);
        plan.add(&["--model", &format!("{provider}/{id}")]);
    }
    plan
}

fn read_event(event: &Value) -> Vec<StreamEvent> {
    let message = &event["message"];
    if event["type"] != "message_end" || message["role"] != "assistant" {
        return Vec::new();
    }
    // Pi exits 0 whatever happened, so the last message decides.
    let ended = match message["stopReason"].as_str() {
        Some("stop") => Some(StreamEvent::Ended(TurnResult::Succeeded)),
        Some("toolUse") => None,
        _ if message["errorMessage"].is_string() => Some(failed(text(&message["errorMessage"]))),
        other => {
            let stop_reason = other.unwrap_or("none");
            Some(failed(format!(
                "its last message stopped for the reason `{stop_reason}`"
            )))
        }
    };
    said(message).into_iter().chain(ended).collect()
}
