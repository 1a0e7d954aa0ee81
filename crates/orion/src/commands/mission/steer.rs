//! `orion mission send`, `orion mission recover` and `orion mission stop`.

use std::io::{self, IsTerminal};

use orion_mission::{control::MissionRequest, operator::Missions, record::Phase, status::Status};
use orion_policy::target::Name;

use super::input::read_text;
use crate::{
    error::Result,
    output::{print, say},
};

pub fn send(missions: &Missions<'_>, name: &Name, message: Option<String>) -> Result<()> {
    let text = match message {
        Some(text) => text,
        None => {
            if io::stdin().is_terminal() {
                say("type the message, and end it with Ctrl-D");
            }
            read_text(io::stdin())?
        }
    };
    let status = missions.request(name, MissionRequest::Send(text))?;
    let once_started = start_hint(missions, name, &status)?;
    print(&format!(
        "Stored. The agent reads it before its next step{once_started}."
    ))
}

pub fn recover(missions: &Missions<'_>, name: &Name) -> Result<()> {
    let status = missions.request(name, MissionRequest::Recover)?;
    let once_started = start_hint(missions, name, &status)?;
    print(&format!(
        "{name} goes on in a fresh conversation{once_started}. The old one is kept."
    ))
}

pub fn stop(missions: &Missions<'_>, name: &Name) -> Result<()> {
    let next = missions.stop(name)?.next_command();
    print(&format!(
        "The containers of {name} have stopped, and everything is kept. Next: {next}"
    ))
}

/// A clause for a request that takes effect only at the next start. It is empty for a mission that is running.
fn start_hint(missions: &Missions<'_>, name: &Name, status: &Status) -> Result<String> {
    if status.status == Phase::Running && missions.get(name)?.running {
        return Ok(String::new());
    }
    Ok(format!(", once you run: orion mission start {name}"))
}
