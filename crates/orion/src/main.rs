//! The `orion` command line. It parses, wires and prints; the rules live in the other crates.

mod cli;
mod commands;
mod output;

use std::process::ExitCode;

use clap::Parser;
use orion_run::{EXIT_REFUSED, Error};

fn main() -> ExitCode {
    // This role is on the path of every start, so it skips the parser.
    if std::env::args_os().nth(1).is_some_and(|role| role == orion_jail::INIT_ARGUMENT) {
        return orion_jail::init::main();
    }
    match commands::dispatch(cli::Cli::parse()) {
        Ok(status) => ExitCode::from(status),
        Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            output::say(&error.to_string());
            ExitCode::from(EXIT_REFUSED)
        }
    }
}
