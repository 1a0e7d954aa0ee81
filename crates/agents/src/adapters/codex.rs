//! Codex.

use orion_policy::Places;
use serde_json::Value;
use toml::Table;

use super::{HOOK_TIMEOUT, Heard, Launch, PLACEHOLDER, Plan, Turn, hook_command, text};

/// What a run inherits of the operator's `config.toml`. The rest can hold tokens or change the provider.
const INHERITED_KEYS: [&str; 7] = [
    "model",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "personality",
    "developer_instructions",
    "tui",
];

fn hooks(places: &Places) -> Table {
    let (before, after) = (hook_command(places), hook_command(places));
    toml::toml! {
        PreToolUse = [{ matcher = "*", hooks = [{ type = "command", command = before, timeout = HOOK_TIMEOUT }] }]
        PostToolUse = [{ matcher = "^apply_patch$", hooks = [{ type = "command", command = after, timeout = HOOK_TIMEOUT }] }]
    }
}

/// Codex skips a user's hooks without a word, and a repository could add its own. Managed ones it must run.
fn requirements(places: &Places) -> String {
    let mut hooks = hooks(places);
    hooks.insert("managed_dir".to_owned(), places.orion().trim_end_matches("/orion").into());
    let mut requirements = toml::toml! {
        allow_managed_hooks_only = true
        hooks = hooks
        [features]
        hooks = true
    };
    // An empty list of permitted servers switches them all off.
    requirements.insert("mcp_servers".to_owned(), Table::new().into());
    requirements.to_string()
}

pub fn plan(launch: &Launch<'_>) -> Plan {
    let mut config: Table = launch.inherited.and_then(|read| read("config.toml")?.parse().ok()).unwrap_or_default();
    config.retain(|key, _| INHERITED_KEYS.contains(&key));
    let project = Table::from_iter([(
        launch.worktree.to_string_lossy().into_owned(),
        toml::toml! { trust_level = "untrusted" }.into(),
    )]);
    config.insert("projects".to_owned(), project.into());
    // In the file, as a flag would show the route's secret to the machine's other users.
    let (places, url) = (launch.places, format!("{}/v1", launch.route));
    config.extend(toml::toml! {
        [model_providers.orion]
        name = "Orion"
        base_url = url
        env_key = "ORION_MODEL_KEY"
        wire_api = "responses"
    });
    config.extend((!places.are_mounted()).then(|| ("hooks".to_owned(), hooks(places).into())));
    let mut plan = Plan {
        env: vec![("CODEX_HOME", places.agent()), ("ORION_MODEL_KEY", PLACEHOLDER.to_owned())],
        managed: vec![("codex/requirements.toml", requirements(places))],
        settings: vec![("config.toml", config.to_string())],
        // In an untrusted project Codex ignores AGENTS.md along with the settings, but it still reads its own directory's.
        links: vec![("AGENTS.md", launch.worktree.join("AGENTS.md"))],
        ..Plan::default()
    };
    plan.add(if launch.interactive { &["codex"] } else { &["codex", "exec"] });
    if matches!(launch.turn, Turn::Resumed(_)) {
        plan.add(&["resume"]);
    }
    // Its inner sandbox cannot start without user namespaces. Settings given as flags outrank every file.
    plan.add(&["--dangerously-bypass-approvals-and-sandbox"]);
    // Without a mount on `/etc` no hook is managed. The read-only `config.toml` is then the only source of any.
    if !places.are_mounted() {
        plan.add(&["--dangerously-bypass-hook-trust", "--config", "features.hooks=true"]);
    }
    let fixed = "model_provider=orion web_search=disabled check_for_update_on_startup=false analytics.enabled=false \
        features.plugins=false features.apps=false features.unbounded_connection_retries=false";
    fixed.split_whitespace().for_each(|setting| plan.add(&["--config", setting]));
    launch.model.into_iter().for_each(|model| plan.add(&["--model", model]));
    match (launch.turn, launch.interactive) {
        (Turn::First(_), true) => {}
        (Turn::First(_), false) => plan.add(&["--json", "-"]),
        // Codex chooses its own ids, and an interactive session tells none. The directory holds only this ticket's.
        (Turn::Resumed(_), true) => plan.add(&["--last", "--include-non-interactive"]),
        (Turn::Resumed(_), false) => plan.add(&["--json", "--last", "-"]),
    }
    plan
}

pub fn hear(event: &Value) -> Vec<Heard> {
    let item = &event["item"];
    let heard = match (event["type"].as_str(), item["type"].as_str()) {
        (Some("item.completed"), Some("agent_message")) => Heard::Said(text(&item["text"])),
        (Some("item.completed"), Some("command_execution")) => {
            // The stream shows `bash -lc SCRIPT`, where the hook was shown the script.
            let whole = text(&item["command"]);
            let command = shlex::split(&whole).and_then(|mut words| words.pop()).unwrap_or(whole);
            Heard::Ran { command, failed: item["exit_code"] != 0, output: text(&item["aggregated_output"]) }
        }
        (Some("turn.completed"), _) => Heard::Ended(Ok(())),
        (Some("turn.failed"), _) => Heard::Ended(Err(text(&event["error"]["message"]))),
        _ => return Vec::new(),
    };
    vec![heard]
}
