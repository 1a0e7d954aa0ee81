//! Process 1 of a sandbox. When it exits, the kernel ends every other process inside.

mod check;
mod command;
mod landlock;
pub mod seccomp;
mod watchdog;

use std::{
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    process::{ExitCode, exit},
    sync::Arc,
    thread,
};

use rustix::{
    fs::{Mode, OFlags},
    net::{AddressFamily, SocketFlags, SocketType},
    process::{DumpableBehavior, Pid, Signal, WaitOptions},
};

use crate::{
    channel::Channel,
    protocol::{Ending, Notice, Order, Report, Setup, SocketKind},
    sys,
};

pub fn main() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("orion's init: {error}");
            ExitCode::from(125)
        }
    }
}

fn serve() -> io::Result<()> {
    if !rustix::process::getpid().is_init() {
        return Err(io::Error::other("this is internal to `orion run`"));
    }
    sys::close_inherited_descriptors()?;
    let channel = Arc::new(Channel::from(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?)));
    let (setup, _): (Setup, _) = channel.receive()?;

    // Both layers bind the calling thread and what it starts, so they come before any other thread.
    let landlock =
        landlock::restrict(&setup).map_err(|error| io::Error::other(format!("cannot apply Landlock: {error}")))?;
    seccomp::restrict(setup.as_root).map_err(|error| io::Error::other(format!("cannot apply seccomp: {error}")))?;
    let checks = check::all(&setup);
    // The command has the same uid. This keeps it out of the init's memory and descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    let (ours, theirs) = UnixStream::pair()?;
    let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    channel.send(&Report { checks, landlock }, &[root.as_fd(), theirs.as_fd()])?;
    drop((root, theirs));
    thread::Builder::new().spawn(move || make_sockets(&ours.into()))?;

    let Ok((Order::Run { job, sent, terminal, fallbacks }, fds)) = channel.receive() else { return Ok(()) };
    // Threads are made first: a command that uses up the process bound must not be able to prevent them.
    watchdog::start(fallbacks, channel.clone())?;
    let (tell_leader, leader) = std::sync::mpsc::channel();
    let orders = channel.clone();
    thread::Builder::new().spawn(move || leader.recv().map(|leader| obey(&orders, leader)))?;

    let started = match command::start(&job, sent, fds, terminal, fallbacks.rlimit_processes)? {
        Ok(started) => started,
        Err(ending) => finish(&channel, ending),
    };
    let _ = tell_leader.send(started.pid);
    channel.send(&Notice::Started, started.master.as_ref().map(AsFd::as_fd).as_slice())?;
    drop(started.master);
    reap(&channel, started.pid)
}

fn finish(channel: &Channel, ending: Ending) -> ! {
    let _ = channel.send(&Notice::Ended(ending), &[]);
    exit(0)
}

fn reap(channel: &Channel, command: Pid) -> io::Result<()> {
    loop {
        let Some((pid, status)) = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::UNTRACED))? else {
            continue;
        };
        match (pid == command, status.exit_status(), status.terminating_signal()) {
            (false, ..) => {}
            (true, Some(code), _) => finish(channel, Ending::Exited(code as u8)),
            (true, _, Some(signal)) => finish(channel, Ending::Signalled(signal)),
            (true, None, None) => channel.send(&Notice::Stopped, &[])?,
        }
    }
}

/// Ends the sandbox when told to, and also when the supervisor is gone.
fn obey(channel: &Channel, leader: Pid) {
    loop {
        // A target that has exited already is no error.
        let _ = match channel.receive() {
            Ok((Order::Signal(signal), _)) => {
                Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process_group(leader, signal))
            }
            // Group 1 is -1 to kill(2), which means every process in this namespace but the init.
            Ok((Order::SignalAll(signal), _)) => {
                Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process_group(Pid::INIT, signal))
            }
            Ok((Order::End | Order::Run { .. }, _)) | Err(_) => exit(0),
        };
    }
}

fn make_sockets(channel: &Channel) -> io::Result<()> {
    loop {
        let (family, kind) = match channel.receive()?.0 {
            SocketKind::Tcp => (AddressFamily::INET, SocketType::STREAM),
            SocketKind::Tcp6 => (AddressFamily::INET6, SocketType::STREAM),
            SocketKind::Udp => (AddressFamily::INET, SocketType::DGRAM),
        };
        match rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, None) {
            Ok(socket) => channel.send(&"", &[socket.as_fd()])?,
            Err(error) => channel.send(&error.to_string(), &[])?,
        }
    }
}
