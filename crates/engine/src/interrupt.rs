//! Handles Ctrl-C and similar signals, for commands of Orion's that must clean up after themselves.
//!
//! An engine's commands run in process groups of their own, so that a short one is never cut off halfway. A signal ends
//! the long ones and keeps new ones from starting. A second signal ends Orion at once.

use std::{
    cell::Cell,
    io,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI32, Ordering},
    },
    thread,
};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::error::{Error, Result};

const NO_SIGNAL: i32 = 0;
/// By the shell's convention, a process that a signal ended exits with this plus the signal's number.
const SIGNAL_EXIT_BASE: i32 = 128;

static CAUGHT_SIGNAL: AtomicI32 = AtomicI32::new(NO_SIGNAL);
static LONG_COMMANDS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

thread_local! {
    static IS_SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// The process groups of the long commands that are running.
pub(crate) fn long_commands() -> MutexGuard<'static, Vec<Pid>> {
    LONG_COMMANDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Handles the signals from here on.
pub fn catch() -> io::Result<()> {
    let mut wanted = vec![SIGINT, SIGTERM];
    // Under `nohup`, a hang-up stays ignored.
    if !orion_jail::signal_is_ignored(Signal::HUP) {
        wanted.push(SIGHUP);
    }

    let mut signals = Signals::new(wanted)?;
    thread::spawn(move || {
        for signal in &mut signals {
            handle(signal);
        }
    });
    Ok(())
}

fn handle(signal: i32) {
    let earlier_signal = CAUGHT_SIGNAL.swap(signal, Ordering::SeqCst);
    if earlier_signal != NO_SIGNAL {
        std::process::exit(SIGNAL_EXIT_BASE + signal);
    }
    for group in long_commands().iter() {
        // The command may have ended by itself.
        let _ = kill_process_group(*group, Signal::TERM);
    }
}

/// Fails if a signal has been caught, except inside [`shielded`].
pub fn check() -> Result<()> {
    let signal = CAUGHT_SIGNAL.load(Ordering::SeqCst);
    if signal == NO_SIGNAL || IS_SHIELDED.get() {
        return Ok(());
    }
    Err(Error::Interrupted(signal))
}

/// Runs a clean-up, whose commands start even though a signal has been caught.
pub fn shielded<T>(clean_up: impl FnOnce() -> T) -> T {
    let was_shielded = IS_SHIELDED.replace(true);
    let result = clean_up();
    IS_SHIELDED.set(was_shielded);
    result
}
