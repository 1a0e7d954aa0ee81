//! A tool call of any of the agents, in one form.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

use orion_policy::text::one_line;
use serde_json::Value;

/// Tool names are compared in lower case, since Pi's are.
const EDITING: [&str; 5] = ["edit", "multiedit", "write", "notebookedit", "apply_patch"];
const LISTING: [&str; 3] = ["glob", "ls", "find"];
const WEB: [&str; 4] = ["webfetch", "websearch", "web_fetch", "web_search"];
const WAITING: [&str; 8] = [
    "bashoutput",
    "taskoutput",
    "monitor",
    "write_stdin",
    "wait",
    "wait_agent",
    "sleep",
    "schedulewakeup",
];
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Before,
    After { failed: bool },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    /// The agent's own id for it, if it gives one.
    pub id: Option<String>,
    pub tool: String,
    pub cwd: PathBuf,
    /// The script, for any tool that runs one.
    pub command: Option<String>,
    pub reads: Vec<PathBuf>,
    pub writes: Vec<PathBuf>,
    /// The same for calls that would do the same.
    pub identity: u64,
    /// What it returned, once it has run.
    pub output: Option<String>,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The files that a patch in Codex's format changes.
pub fn patched_files(patch: &str) -> impl Iterator<Item = PathBuf> {
    patch
        .lines()
        .filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)))
        .map(|path| path.trim().into())
}

impl Call {
    /// Reads a hook's payload.
    pub fn parse(payload: &[u8]) -> Result<(Phase, Self), String> {
        let payload: Value = serde_json::from_slice(payload).map_err(|error| format!("it is not JSON: {error}"))?;
        let phase = match payload["hook_event_name"].as_str() {
            Some("PreToolUse") => Phase::Before,
            Some("PostToolUse") => Phase::After { failed: false },
            Some("PostToolUseFailure") => Phase::After { failed: true },
            _ => return Err("it names no known event".to_owned()),
        };
        let (tool, input) = (
            payload["tool_name"].as_str().ok_or("it names no tool")?,
            &payload["tool_input"],
        );
        let name = tool.to_ascii_lowercase();
        let text = ["command", "cmd"]
            .iter()
            .map(|key| &input[key])
            .find(|value| !value.is_null());
        let text = text
            .map(|value| value.as_str().ok_or("its command is not text"))
            .transpose()?;
        // Pi takes a leading @ off a path.
        let named = ["file_path", "notebook_path", "path"]
            .iter()
            .filter_map(|key| input[key].as_str())
            .map(|path| PathBuf::from(path.trim_start_matches('@')));

        let mut call = Self {
            identity: hash((&name, input.to_string())),
            ..Self::default()
        };
        match text {
            Some(patch) if name == "apply_patch" => call.writes.extend(patched_files(patch)),
            Some(command) => call = Self::of_command(command),
            None if name == "bash" => return Err("it has no command".to_owned()),
            None if EDITING.contains(&name.as_str()) => call.writes.extend(named),
            None if LISTING.contains(&name.as_str()) => {}
            None => call.reads.extend(named),
        }
        if EDITING.contains(&name.as_str()) && call.writes.is_empty() {
            return Err("it names no file".to_owned());
        }
        call.id = payload["tool_use_id"].as_str().map(|id| one_line(id, 100));
        call.tool = one_line(tool, 60);
        call.cwd = PathBuf::from(payload["cwd"].as_str().unwrap_or_default())
            .join(input["workdir"].as_str().unwrap_or_default());
        call.output = [&payload["tool_response"], &payload["error"]]
            .into_iter()
            .find(|value| !value.is_null())
            .map(Value::to_string);
        Ok((phase, call))
    }

    /// The command alone makes the identity: agents describe the same one differently each time.
    pub fn of_command(command: &str) -> Self {
        Self {
            tool: "Bash".to_owned(),
            command: Some(command.to_owned()),
            identity: hash(command.trim()),
            ..Self::default()
        }
    }

    pub fn is_web(&self) -> bool {
        WEB.contains(&self.tool.to_ascii_lowercase().as_str())
    }

    pub fn is_waiting(&self) -> bool {
        WAITING.contains(&self.tool.to_ascii_lowercase().as_str())
    }

    /// The command or the paths, for the record.
    pub fn subject(&self) -> String {
        let paths = || {
            self.reads
                .iter()
                .chain(&self.writes)
                .map(|path| path.strip_prefix(&self.cwd).unwrap_or(path).to_string_lossy())
                .collect::<Vec<_>>()
                .join(" ")
        };
        orion_policy::text::shorten(&self.command.clone().unwrap_or_else(paths), 2000)
    }
}
