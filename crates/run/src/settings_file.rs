//! Writes the rules of the latest run to `.orion/settings.json`, for the operator to read.

use std::io;

use orion_policy::{Places, Policy};
use orion_workspace::{Project, write_atomically};
use serde_json::json;

const VERSION: u64 = 1;

/// Orion takes no rule from this file, so an old workspace cannot keep old rules.
pub fn write(project: &Project, policy: &Policy) -> io::Result<()> {
    let mut settings = orion_agents::managed_settings(policy, &Places::default());
    settings["orion"] = json!({"version": VERSION, "release": env!("CARGO_PKG_VERSION"), "policy": policy});
    let text = format!("{settings:#}\n");

    let path = project.settings_file();
    let is_current = std::fs::read(&path).is_ok_and(|old| old == text.as_bytes());
    if is_current {
        return Ok(());
    }
    write_atomically(&path, text.as_bytes())
}
