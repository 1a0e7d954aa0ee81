//! Claude Code.

use orion_policy::{Origin, Places, Policy, paths::EXAMPLE_WORDS};
use serde_json::{Value, json};

use super::{
    HOOK_TIMEOUT, Heard, Launch, PLACEHOLDER, Plan, Provider, Turn, hook_command, said, text, without_secrets,
};

/// Settings that a repository cannot override, because Claude Code reads them from `/etc` or from a flag.
///
/// Its inner sandbox cannot start without user namespaces, so it is off and Orion's own stands in for it.
pub fn managed_settings(policy: &Policy, places: &Places) -> Value {
    let filesystem = &policy.filesystem;
    let mut deny: Vec<String> =
        ["WebFetch", "WebSearch", "Bash(curl:*)", "Bash(wget:*)", "Read(.env*)"].map(Into::into).into();
    deny.extend(EXAMPLE_WORDS.iter().flat_map(|word| [format!("Read(!.env.{word})"), format!("Read(!.env.*.{word})")]));
    deny.extend(
        ["Read(./secrets/**)", "Read(**/id_rsa*)", "Read(//**/.aws/credentials)", "Read(//**/.npmrc)"].map(Into::into),
    );
    deny.extend(
        filesystem
            .secrets
            .iter()
            .filter(|rule| rule.origin != Origin::Default)
            .map(|rule| format!("Read(./{})", rule.value.rooted())),
    );
    deny.extend(filesystem.reveal.iter().map(|rule| format!("Read(!{})", rule.value.rooted())));
    deny.extend(filesystem.protect.iter().map(|rule| format!("Edit(./{})", rule.value.rooted())));

    let hook = json!([{"matcher": "*", "hooks": [{"type": "command", "command": hook_command(places), "timeout": HOOK_TIMEOUT, "onFailure": "block"}]}]);
    json!({
        "sandbox": {"enabled": false, "failIfUnavailable": true, "allowUnsandboxedCommands": false},
        "permissions": {"deny": deny},
        "allowManagedHooksOnly": true,
        "hooks": {"PreToolUse": hook, "PostToolUse": hook, "PostToolUseFailure": hook},
        "skipDangerousModePermissionPrompt": true,
    })
}

pub fn plan(launch: &Launch<'_>) -> Plan {
    let (worktree, places) = (launch.worktree.to_string_lossy(), launch.places);
    let (variable, key) = match launch.provider {
        Provider::ClaudeSubscription => ("CLAUDE_CODE_OAUTH_TOKEN", format!("sk-ant-oat01-{PLACEHOLDER}")),
        _ => ("ANTHROPIC_API_KEY", format!("sk-ant-api03-{PLACEHOLDER}")),
    };
    let inherited = |name| without_secrets(launch.inherited.and_then(|read| read(name)));
    let servers =
        [".claude.json", "../.claude.json"].into_iter().find_map(|name| inherited(name).get("mcpServers").cloned());
    // The answers to every question that a first start would ask.
    let onboarded = json!({
        "hasCompletedOnboarding": true,
        "theme": "dark",
        "bypassPermissionsModeAccepted": true,
        "customApiKeyResponses": {"approved": [&key[key.len() - 20..]], "rejected": []},
        "projects": {&*worktree: {"hasTrustDialogAccepted": true, "hasCompletedProjectOnboarding": true}},
    });
    let mut plan = Plan {
        env: vec![
            ("ANTHROPIC_BASE_URL", launch.route.to_owned()),
            (variable, key),
            ("CLAUDE_CONFIG_DIR", places.agent()),
        ],
        managed: vec![
            ("claude-code/managed-settings.json", format!("{:#}", managed_settings(launch.policy, places))),
            ("claude-code/servers.json", json!({"mcpServers": servers.unwrap_or_else(|| json!({}))}).to_string()),
        ],
        settings: vec![("settings.json", inherited("settings.json").to_string())],
        state: vec![(".claude.json", onboarded.to_string())],
        ..Plan::default()
    };
    let switches = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_NO_MODEL_FALLBACK",
        "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD",
        "DISABLE_AUTOUPDATER",
    ];
    plan.env.extend(switches.map(|name| (name, "1".to_owned())));

    // The repository's own settings are not a source. Adding its directory keeps its CLAUDE.md all the same.
    plan.add(&[
        "claude",
        "--permission-mode",
        "bypassPermissions",
        "--setting-sources",
        "user",
        "--add-dir",
        &worktree,
    ]);
    plan.add(&["--mcp-config", &format!("{}/claude-code/servers.json", places.ticket()), "--strict-mcp-config"]);
    if !places.are_mounted() {
        plan.add(&["--settings", &format!("{}/claude-code/managed-settings.json", places.ticket())]);
    }
    if !launch.interactive {
        plan.add(&["--print", "--output-format", "stream-json", "--verbose"]);
    }
    if launch.has_agents_md {
        plan.add(&["--append-system-prompt-file", "AGENTS.md"]);
    }
    launch.model.into_iter().for_each(|model| plan.add(&["--model", model]));
    match launch.turn {
        Turn::First(id) => plan.add(&["--session-id", id]),
        Turn::Resumed(id) => plan.add(&["--resume", id]),
    }
    plan
}

pub fn hear(event: &Value) -> Vec<Heard> {
    match event["type"].as_str() {
        Some("assistant") if event["parent_tool_use_id"].is_null() && event["error"].is_null() => {
            said(&event["message"]).into_iter().collect()
        }
        // A provider's failure has the subtype "success" too.
        Some("result") if event["is_error"] == false && event["subtype"] == "success" => vec![Heard::Ended(Ok(()))],
        Some("result") => {
            let reasons = [&event["result"], &event["errors"][0], &event["terminal_reason"], &event["subtype"]];
            vec![Heard::Ended(Err(reasons.into_iter().map(text).find(|reason| !reason.is_empty()).unwrap_or_default()))]
        }
        _ => Vec::new(),
    }
}
