//! The role in which the binary works on a ticket's files, inside a sandbox.

use std::{
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

/// The first argument that selects this role.
pub const ARGUMENT: &str = "__git";

pub fn main() -> ExitCode {
    let error = Command::new("/bin/sh")
        .arg("-c")
        .args(std::env::args_os().skip(2))
        .exec();
    eprintln!("cannot run /bin/sh: {error}");
    ExitCode::FAILURE
}
