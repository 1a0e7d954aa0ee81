//! Why a sandbox did not start.

use std::io;

use crate::{diagnose::Remedy, protocol::Check};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "bubblewrap (bwrap) is not on your PATH, and Orion runs nothing without a sandbox. \
         Install it: sudo apt install bubblewrap (Fedora: sudo dnf install bubblewrap)"
    )]
    Missing,
    /// The launcher or the init ended before the report. `cause` is what it wrote to stderr.
    #[error("the sandbox cannot start: {cause}. {remedy}")]
    Blocked { cause: String, remedy: Remedy },
    #[error(
        "the sandbox failed its boundary check ({}), so nothing was run. Check the machine with: orion doctor",
        list_problems(checks)
    )]
    Boundary { checks: Vec<Check> },
    #[error("cannot start the sandbox: the init sent too few descriptors. Check the machine with: orion doctor")]
    MissingDescriptors,
    #[error("cannot start the sandbox: {0}. Check the machine with: orion doctor")]
    Io(#[from] io::Error),
}

fn list_problems(checks: &[Check]) -> String {
    let mut problems = Vec::new();
    for check in checks {
        if let Some(problem) = &check.problem {
            problems.push(format!("{}: {problem}", check.name));
        }
    }
    problems.join("; ")
}
