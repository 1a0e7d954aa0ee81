//! A mission: its goal, scheduler, wakes and evidence.
//!
//! The [`record`] on the gateway's volume is the only truth, and [`state`] is a fold over it. Three programs share this
//! crate: the gateway's process (`gateway`), the first process of the agent's container (`runner`), and the
//! [`operator`]'s commands, which reach the first through the engine.

pub mod control;
pub mod evidence;
mod gateway;
pub mod operator;
mod protocol;
mod quote;
pub mod record;
mod runner;
mod scheduler;
pub mod state;
pub mod store;
pub mod traffic;

/// Plays one of a mission's roles in a container. None if `role` is not among them.
pub fn play(role: &str, arguments: &[String]) -> Option<std::io::Result<()>> {
    Some(match role {
        "gateway" => gateway::main(),
        "runner" => runner::main(),
        "control" => control::main(),
        "tail" => control::tail(arguments),
        _ => return None,
    })
}
