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

use std::{io, process::ExitCode};

/// Runs Orion in one of its roles in a container.
pub fn main(arguments: &[String]) -> ExitCode {
    let (role, arguments) = arguments.split_first().map_or(("", &[][..]), |(role, rest)| (role.as_str(), rest));
    let outcome = match role {
        "gateway" => gateway::main(),
        "runner" => runner::main(),
        "control" => control::main(),
        "tail" => control::tail(arguments),
        _ => orion_cell::play(role, arguments).unwrap_or_else(|| Err(io::Error::other("there is no such role"))),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("orion: {role}: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
