//! `--detach`: Orion starts itself again, and returns when that process says that its checks have passed.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus, Stdio},
};

use orion_policy::TicketKey;
use orion_workspace::Ticket;
use serde::Serialize;

use crate::{
    error::Result,
    exit,
    output::{print_bytes, say},
};

/// Set in the environment of the process that goes on in the background.
const CHILD_VARIABLE: &str = "ORION_DETACHED";
/// The child writes this to its parent when its checks have passed. What follows is for the parent to print.
const READY: &[u8] = b"ready";

/// What `orion run --detach --json` prints.
#[derive(Serialize)]
struct DetachedJson<'a> {
    project: String,
    key: &'a TicketKey,
    pid: u32,
}

pub fn is_child() -> bool {
    std::env::var_os(CHILD_VARIABLE).is_some()
}

/// Until it is ready, the child shares the operator's stdin, stderr and Ctrl-C. Returns the parent's exit status.
pub fn start_child() -> Result<u8> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(CHILD_VARIABLE, "1")
        .stdout(Stdio::piped())
        .spawn()?;

    let mut answer = Vec::new();
    if let Some(mut pipe) = child.stdout.take() {
        pipe.read_to_end(&mut answer)?;
    }

    match answer.strip_prefix(READY) {
        Some(output) => {
            print_bytes(output)?;
            Ok(exit::SUCCESS)
        }
        None => Ok(as_own_status(child.wait()?)),
    }
}

fn as_own_status(status: ExitStatus) -> u8 {
    if let Some(code) = status.code() {
        return code as u8;
    }
    status.signal().map_or(exit::REFUSED, exit::after_signal)
}

/// The child's side. It leaves the operator's session, so that logging out sends it no signal.
pub fn leave_session(ticket: &Ticket, json: bool) -> io::Result<()> {
    rustix::process::setsid()?;
    let key = ticket.key();
    say(&format!(
        "{key} goes on in the background. Watch it with `orion log {key} --follow`, or see `orion status`"
    ));

    let mut answer = READY.to_vec();
    if json {
        let detached = DetachedJson {
            project: ticket.project.name(),
            key,
            pid: std::process::id(),
        };
        serde_json::to_writer(&mut answer, &detached)?;
        answer.push(b'\n');
    }
    // This stdout is the pipe to the parent. If it is broken, nobody would learn that the run has started.
    let mut parent = io::stdout();
    parent.write_all(&answer)?;
    parent.flush()?;

    // Stdout is last, because closing it lets the parent return.
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    std::env::set_current_dir("/")
}
