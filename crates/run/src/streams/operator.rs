//! Orion's own three streams.

use std::{
    io::{self, IsTerminal},
    os::fd::BorrowedFd,
};

use orion_jail::terminal;
use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::fstat,
    io::{Errno, retry_on_intr},
    stdio::{stderr, stdin, stdout},
};

/// Takes a command's output. An error closes the command's end, as when a reader exits.
pub type Sink = Box<dyn FnMut(&[u8]) -> io::Result<()> + Send>;

/// True when the operator is at a terminal that a command can take over.
pub fn is_interactive() -> bool {
    stdin().is_terminal() && stdout().is_terminal() && terminal::in_foreground()
}

pub fn sink_to(fd: BorrowedFd<'static>) -> Sink {
    Box::new(move |bytes| write_all(fd, bytes))
}

/// True after `2>&1`.
pub fn stderr_is_stdout() -> bool {
    match (fstat(stdout()), fstat(stderr())) {
        (Ok(output), Ok(errors)) => output.st_dev == errors.st_dev && output.st_ino == errors.st_ino,
        _ => false,
    }
}

/// An anonymous pipe has no path by which a command could open it again with more rights.
#[cfg(target_os = "linux")]
pub fn stdin_is_an_anonymous_pipe() -> bool {
    const PIPEFS_MAGIC: u64 = 0x5049_5045;
    rustix::fs::fstatfs(stdin()).is_ok_and(|filesystem| filesystem.f_type as u64 == PIPEFS_MAGIC)
}

#[cfg(not(target_os = "linux"))]
pub fn stdin_is_an_anonymous_pipe() -> bool {
    false
}

/// Unbuffered. It waits for a descriptor that another program has made non-blocking.
pub fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                let mut watched = [PollFd::from_borrowed_fd(fd, PollFlags::OUT)];
                retry_on_intr(|| poll(&mut watched, None))?;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
