//! The first process of a sandbox. When it exits, every other process inside is ended.

#[cfg(target_os = "linux")]
mod check;
mod command;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
mod seatbelt;
#[cfg(target_os = "linux")]
pub mod seccomp;
mod watchdog;

use std::{
    io::{self, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    process::{ExitCode, exit},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use rustix::process::{Pid, Signal, WaitOptions};

use crate::{
    channel::Channel,
    protocol::{Ending, Order, ProcessEvent, Report, Setup},
    sys,
};

/// A command runs under Seatbelt, where the kernel does not end it with the init.
static IS_AMONG_THE_HOSTS: AtomicBool = AtomicBool::new(false);

pub fn main() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // The supervisor may be gone, and with it the reader.
            let _ = writeln!(io::stderr(), "orion's init: {error}");
            leave(125)
        }
    }
}

fn serve() -> io::Result<()> {
    sys::close_inherited_descriptors()?;
    let channel = Arc::new(Channel::from(UnixStream::from(
        io::stdin().as_fd().try_clone_to_owned()?,
    )));
    let (setup, _): (Setup, _) = channel.receive()?;
    let (report, fds) = match setup.supervisor {
        Some(supervisor) => (
            Report {
                checks: seatbelt::checks(&setup, supervisor),
                landlock: false,
            },
            Vec::new(),
        ),
        #[cfg(target_os = "linux")]
        None => linux::confine(&setup)?,
        #[cfg(not(target_os = "linux"))]
        None => (
            Err(io::Error::other("this is internal to `orion run`"))?,
            Vec::<std::os::fd::OwnedFd>::new(),
        ),
    };
    channel.send(&report, &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    drop(fds);

    let Ok((
        Order::Run {
            job,
            sent,
            terminal,
            fallbacks,
        },
        fds,
    )) = channel.receive()
    else {
        return Ok(());
    };
    IS_AMONG_THE_HOSTS.store(setup.supervisor.is_some(), Ordering::SeqCst);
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
    channel.send(
        &ProcessEvent::Started,
        started.master.as_ref().map(AsFd::as_fd).as_slice(),
    )?;
    drop(started.master);
    reap(&channel, started.pid)
}

fn finish(channel: &Channel, ending: Ending) -> ! {
    let _ = channel.send(&ProcessEvent::Ended(ending), &[]);
    leave(0)
}

fn leave(status: i32) -> ! {
    if IS_AMONG_THE_HOSTS.load(Ordering::SeqCst) {
        seatbelt::end_all();
    }
    exit(status)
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
            (true, None, None) => channel.send(&ProcessEvent::Stopped, &[])?,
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
            Ok((Order::SignalAll(signal), _)) if IS_AMONG_THE_HOSTS.load(Ordering::SeqCst) => {
                Signal::from_named_raw(signal).map(seatbelt::signal_all).map(|_| Ok(()))
            }
            // Group 1 is -1 to kill(2), which means every process in this namespace but the init.
            Ok((Order::SignalAll(signal), _)) => {
                Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process_group(Pid::INIT, signal))
            }
            Ok((Order::End | Order::Run { .. }, _)) | Err(_) => leave(0),
        };
    }
}
