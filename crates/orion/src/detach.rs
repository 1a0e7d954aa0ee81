//! `--detach`: Orion starts itself again, and returns when that process says that its checks have passed.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
};

use crate::error::Result;
use orion_run::ending::EXIT_REFUSED;
use orion_workspace::Ticket;

use crate::output::say;

const CHILD: &str = "ORION_DETACHED";

pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Until it is ready, the child shares the operator's stdin, stderr and Ctrl-C.
pub fn start_child() -> Result<u8> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(CHILD, "1")
        .stdout(Stdio::piped())
        .spawn()?;
    let mut answer = Vec::new();
    child
        .stdout
        .take()
        .map(|mut pipe| pipe.read_to_end(&mut answer))
        .transpose()?;
    if let Some(printed) = answer.strip_prefix(b"ready") {
        return Ok(io::stdout().write_all(printed).map(|()| 0)?);
    }
    let status = child.wait()?;
    Ok(status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .map_or(EXIT_REFUSED, |code| code as u8))
}

/// Leaves the operator's session, so that logging out sends this process no signal.
pub fn leave(ticket: &Ticket, json: bool) -> io::Result<()> {
    let key = ticket.key();
    rustix::process::setsid()?;
    say(&format!(
        "{key} goes on in the background. Watch it with `orion log {key} --follow`, or see `orion status`"
    ));
    let described = serde_json::json!({"project": ticket.project.name(), "key": key, "pid": std::process::id()});
    let mut stdout = io::stdout();
    write!(
        stdout,
        "ready{}",
        if json { format!("{described}\n") } else { String::new() }
    )
    .and_then(|()| stdout.flush())?;
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stderr(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    std::env::set_current_dir("/")
}
