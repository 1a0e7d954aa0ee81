//! Starts the command, on a pty of the sandbox's own if one is wanted.

use std::{
    io,
    os::fd::OwnedFd,
    path::Path,
    process::{Command, Stdio},
};

use rustix::{
    process::Pid,
    pty::{self, OpenptFlags},
    termios::{self, InputModes, OptionalActions, OutputModes, Winsize},
};

use crate::{
    protocol::{Ending, Job, TerminalSetup},
    sys,
};

pub struct Started {
    pub pid: Pid,
    pub master: Option<OwnedFd>,
}

/// The inner error is the command's fault; the outer one is the sandbox's.
pub fn start(
    job: &Job,
    sent: [bool; 3],
    fds: Vec<OwnedFd>,
    terminal: Option<TerminalSetup>,
    max_processes: Option<u64>,
) -> io::Result<Result<Started, Ending>> {
    let (program, arguments) = job
        .argv
        .split_first()
        .ok_or_else(|| io::Error::other("there is no command"))?;
    let directory = job
        .directories
        .iter()
        .find(|dir| Path::new(dir).is_dir())
        .map_or(Path::new("/"), Path::new);
    let (master, slave) = terminal.map(open_pty).transpose()?.unzip();

    let mut fds = fds.into_iter();
    let mut stream = |sent: bool| -> io::Result<Stdio> {
        let fd = if sent {
            fds.next()
        } else {
            slave.as_ref().map(OwnedFd::try_clone).transpose()?
        };
        Ok(fd.map_or_else(Stdio::null, Stdio::from))
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(job.env.iter().cloned())
        .env("PWD", directory)
        .current_dir(directory);
    command
        .stdin(stream(sent[0])?)
        .stdout(stream(sent[1])?)
        .stderr(stream(sent[2])?);
    let controlling = slave.filter(|_| terminal.is_some_and(|setup| setup.interactive));
    sys::prepare_command(&mut command, controlling, max_processes);
    Ok(match command.spawn() {
        Ok(child) => Ok(Started {
            pid: Pid::from_child(&child),
            master,
        }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Ending::NotFound),
        Err(error) => Err(Ending::NotExecutable(error.to_string())),
    })
}

/// The init leads the pty's session, so that the command's group is not orphaned and Ctrl-Z can stop it.
fn open_pty(setup: TerminalSetup) -> io::Result<(OwnedFd, OwnedFd)> {
    let (master, slave) = open_pair()?;
    termios::tcsetwinsize(
        &slave,
        Winsize {
            ws_row: setup.rows,
            ws_col: setup.columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )?;
    let mut modes = termios::tcgetattr(&slave)?;
    modes.input_modes.insert(InputModes::IUTF8);
    modes.output_modes.set(OutputModes::ONLCR, setup.interactive);
    termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    // Without a controlling terminal, a prompt on /dev/tty fails at once instead of waiting for keys that never come.
    if setup.interactive {
        rustix::process::ioctl_tiocsctty(&slave)?;
    }
    Ok((master, slave))
}

#[cfg(target_os = "linux")]
fn open_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    Ok(pty::ioctl_tiocgptpeer(&master, flags).map(|slave| (master, slave))?)
}

#[cfg(not(target_os = "linux"))]
fn open_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    use rustix::fs::{Mode, OFlags};
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master))?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty()).map(|slave| (master, slave))?)
}
