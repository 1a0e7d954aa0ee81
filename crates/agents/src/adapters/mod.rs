//! How each agent is started, and what its stream means. Both directions are pure.

pub mod claude;
mod codex;
mod pi;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use orion_policy::{Places, Policy, word_enum};
use serde_json::Value;

/// The longest line of a stream that is read. Longer ones carry a tool's output, which is not needed here.
const MAX_LINE: usize = 4 << 20;

/// Stands in for the key inside. Agents tell kinds of credential by their prefix.
const PLACEHOLDER: &str = "orion-placeholder-not-a-secret";

/// A hook that crashes or is missing lets the tool run in Claude Code and Codex, unless it ends with 2 and says why.
fn hook_command(places: &Places) -> String {
    let on_failure = r#"{ s=$?; [ $s = 2 ] || echo "orion: the hook failed with status $s" >&2; exit 2; }"#;
    format!("{} __hook || {on_failure}", places.orion())
}

/// Seconds that the agent gives a hook. The hook gives up, and blocks, well before.
const HOOK_TIMEOUT: i64 = 600;

word_enum! {
    Agent { Claude = "claude", Pi = "pi", Codex = "codex" }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Provider {
    Anthropic,
    ClaudeSubscription,
    OpenAi,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Turn {
    /// A new conversation, which gets this id if the agent lets Orion choose.
    First(String),
    Resumed(String),
}

type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Launch<'a> {
    pub policy: &'a Policy,
    pub places: &'a Places,
    pub provider: Provider,
    /// The model route, without the API's path.
    pub route: &'a str,
    pub model: Option<&'a str>,
    pub turn: &'a Turn,
    /// The agent's own interface, rather than one prompt on stdin.
    pub interactive: bool,
    pub worktree: &'a Path,
    pub has_agents_md: bool,
    /// Reads a file of the operator's own configuration, for a run that inherits it.
    pub inherited: Option<ReadFile<'a>>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub argv: Vec<OsString>,
    pub env: Vec<(&'static str, String)>,
    /// Read-only files, by their path in the ticket's directory inside.
    pub managed: Vec<(&'static str, String)>,
    /// Read-only files in the agent's configuration directory.
    pub settings: Vec<(&'static str, String)>,
    /// Files there that the agent goes on to change.
    pub state: Vec<(&'static str, String)>,
    /// Symbolic links there, with their targets.
    pub links: Vec<(&'static str, PathBuf)>,
}

impl Plan {
    fn add(&mut self, arguments: &[&str]) {
        self.argv.extend(arguments.iter().map(Into::into));
    }
}

/// What an agent's stream says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Heard {
    Said(String),
    /// A shell command's outcome, from an agent whose hooks do not report it.
    Ran {
        command: String,
        failed: bool,
        output: String,
    },
    /// How the work stands. A later one replaces it.
    Ended(Result<(), String>),
}

impl Agent {
    pub fn plan(self, launch: &Launch<'_>) -> Plan {
        match self {
            Self::Claude => claude::plan(launch),
            Self::Pi => pi::plan(launch),
            Self::Codex => codex::plan(launch),
        }
    }

    pub fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Pi => "@earendil-works/pi-coding-agent",
            Self::Codex => "@openai/codex",
        }
    }

    /// The providers that it can use for `model`, the preferred one first.
    pub fn providers(self, model: Option<&str>) -> &'static [Provider] {
        match (self, model.and_then(pi::provider_of)) {
            (Self::Claude, _) => &[Provider::Anthropic, Provider::ClaudeSubscription],
            (Self::Codex, _) | (Self::Pi, Some(Provider::OpenAi)) => &[Provider::OpenAi],
            (Self::Pi, Some(_)) => &[Provider::Anthropic],
            (Self::Pi, None) => &[Provider::Anthropic, Provider::OpenAi],
        }
    }

    /// The variable that moves the operator's own configuration, and its usual place under HOME.
    pub fn operator_directory(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent"),
            Self::Codex => ("CODEX_HOME", ".codex"),
        }
    }

    /// What is shown of the curated configuration, or with `inherited` of the operator's. No login is among these.
    pub fn shown_entries(self, inherited: bool) -> Vec<PathBuf> {
        let names = match (self, inherited) {
            (Self::Claude, false) => "skills agents",
            (Self::Claude, true) => "skills agents commands plugins rules output-styles CLAUDE.md",
            (Self::Pi | Self::Codex, false) => "skills",
            (Self::Pi, true) => "skills prompts extensions themes AGENTS.md APPEND_SYSTEM.md",
            (Self::Codex, true) => "skills prompts",
        };
        names.split(' ').map(Into::into).collect()
    }
}

/// Turns an agent's stdout into what it says, in bounded memory. Lines that are not its JSON are passed over.
pub struct Listener {
    agent: Agent,
    line: Vec<u8>,
}

impl Listener {
    pub fn new(agent: Agent) -> Self {
        Self { agent, line: Vec::new() }
    }

    pub fn hear(&mut self, bytes: &[u8]) -> Vec<Heard> {
        let mut heard = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(&piece[..piece.len().min(MAX_LINE.saturating_sub(self.line.len()))]);
            if piece.ends_with(b"\n") {
                let event: Value = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap_or_default();
                heard.extend(match self.agent {
                    Agent::Claude => claude::hear(&event),
                    Agent::Pi => pi::hear(&event),
                    Agent::Codex => codex::hear(&event),
                });
            }
        }
        heard
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The text blocks of a message, if it has any.
fn said(message: &Value) -> Option<Heard> {
    let blocks = message["content"].as_array()?.iter().filter(|block| block["type"] == "text");
    let joined = blocks.map(|block| text(&block["text"])).collect::<Vec<_>>().join("\n");
    (!joined.trim().is_empty()).then_some(Heard::Said(joined))
}

/// An operator's JSON settings without the keys that hold or fetch credentials, at any depth.
fn without_secrets(settings: Option<String>) -> Value {
    fn strip(value: &mut Value) {
        let Some(fields) = value.as_object_mut() else { return };
        let secret = [
            "env",
            "headers",
            "headersHelper",
            "oauth",
            "apiKey",
            "apiKeyHelper",
            "awsAuthRefresh",
            "awsCredentialExport",
            "otelHeadersHelper",
        ];
        fields.retain(|key, _| !secret.contains(&key.as_str()));
        fields.values_mut().for_each(strip);
    }
    let mut value = settings
        .and_then(|text| serde_json::from_str(&text).ok())
        .filter(Value::is_object)
        .unwrap_or_else(|| serde_json::json!({}));
    strip(&mut value);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outcome_comes_from_the_stream() {
        let failed = |reason: &str| Heard::Ended(Err(reason.to_owned()));
        for (agent, line, expected) in [
            (
                Agent::Claude,
                r#"{"type":"result","subtype":"success","is_error":true,"result":"API Error: 400"}"#,
                failed("API Error: 400"),
            ),
            (Agent::Claude, r#"{"type":"result","subtype":"success","is_error":false}"#, Heard::Ended(Ok(()))),
            (
                Agent::Pi,
                r#"{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"400"}}"#,
                failed("400"),
            ),
            (Agent::Codex, r#"{"type":"turn.failed","error":{"message":"cut"}}"#, failed("cut")),
        ] {
            let mut listener = Listener::new(agent);
            let noisy = format!("warning\n[1]\n{}\n{line}\n", "x".repeat(MAX_LINE + 1));
            assert_eq!(
                noisy.as_bytes().chunks(999).flat_map(|bytes| listener.hear(bytes)).collect::<Vec<_>>(),
                [expected]
            );
        }
    }
}
