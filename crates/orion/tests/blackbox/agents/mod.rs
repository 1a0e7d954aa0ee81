//! The real Claude Code, Pi and Codex against a scripted model.

mod each;
mod hooks;
mod overnight;
mod route;
mod setup;

use orion_lab::{Lab, Ran, Step};

fn ask(lab: &Lab, agent: &str, prompt: &str) -> Ran {
    lab.orion(&["run", "T-1", "--agent", agent, prompt])
}

fn edit_and_commit(step: usize, _: &str) -> Step {
    match step {
        0 => Step::write("refunds.txt", "refunds"),
        1 => Step::bash("git add -A && git commit -qm 'Add refunds'"),
        _ => Step::say("Refunds are in."),
    }
}

fn tokens_metered(lab: &Lab) -> [u64; 4] {
    let events = lab.events("T-1", "usage");
    ["input", "output", "cache_write", "cache_read"]
        .map(|field| events.iter().map(|event| event[field].as_u64().unwrap()).sum())
}

/// Puts a shell script in Claude Code's place, to use the hooks and the route in ways that no agent would.
fn stand_in(lab: &mut Lab, script: &str) {
    lab.script(
        "~/stand-in/claude",
        &format!("exec bash -ec '{}'", script.replace('\'', "'\\''")),
    );
    lab.add_to_path("~/stand-in");
}

/// What a stand-in prints to finish well.
const SUCCESS: &str = r#"echo '{"type":"result","subtype":"success","is_error":false}'"#;
