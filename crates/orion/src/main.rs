//! The `orion` command line. It parses, wires and prints; the rules live in the other crates.

mod ask;
mod cli;
mod commands;
mod detach;
mod error;
mod live;
mod output;
mod page;
mod progress;
mod scrollback;
mod summary;

use std::process::ExitCode;

use crate::error::Error;
use clap::Parser;
use orion_agents::hooks;
use orion_run::ending::EXIT_REFUSED;

fn main() -> ExitCode {
    orion_jail::use_built_in_resolvers();
    // These roles are on the path of every start and every tool call, so they skip the parser.
    match std::env::args_os().nth(1) {
        Some(role) if role == orion_jail::INIT_ARGUMENT => return orion_jail::init::main(),
        Some(role) if role == hooks::client::ARGUMENT => return hooks::client::main(),
        Some(role) if role == orion_workspace::steps::ARGUMENT => return orion_workspace::steps::main(),
        Some(role) if role == orion_engine::ARGUMENT => {
            return play(&std::env::args().skip(2).collect::<Vec<_>>());
        }
        _ => {}
    }
    match commands::dispatch(cli::Cli::parse()) {
        Ok(status) => ExitCode::from(status),
        Err(Error::Io(error) | Error::Engine(orion_engine::Error::Io(error)))
            if error.kind() == std::io::ErrorKind::BrokenPipe =>
        {
            ExitCode::SUCCESS
        }
        Err(Error::Engine(orion_engine::Error::Interrupted(signal))) => {
            output::say("interrupted");
            ExitCode::from(128 + signal as u8)
        }
        Err(error) => {
            output::say(&error.to_string());
            ExitCode::from(EXIT_REFUSED)
        }
    }
}

/// Runs Orion in one of its roles in a container.
fn play(arguments: &[String]) -> ExitCode {
    let (role, arguments) = arguments
        .split_first()
        .map_or(("", &[][..]), |(role, rest)| (role.as_str(), rest));
    let played = [orion_mission::play, orion_remote::play, orion_cell::play]
        .iter()
        .find_map(|play| play(role, arguments));
    match played.unwrap_or_else(|| Err(std::io::Error::other("there is no such role"))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("orion: {role}: {error}");
            ExitCode::FAILURE
        }
    }
}
