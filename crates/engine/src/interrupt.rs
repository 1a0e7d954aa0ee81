//! Ctrl-C and its like, for commands that must clean up after themselves.
//!
//! An engine's commands run in process groups of their own, so that a short one is never cut off halfway. A signal ends
//! the long ones and refuses new ones. A second signal ends Orion at once.

use std::{
    cell::Cell,
    io,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI32, Ordering},
    },
};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{Error, Result};

static CAUGHT: AtomicI32 = AtomicI32::new(0);

thread_local! {
    static SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// The process groups of the long commands.
pub(crate) fn groups() -> MutexGuard<'static, Vec<Pid>> {
    static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn catch() -> io::Result<()> {
    // Under `nohup`, a hang-up stays ignored.
    let hang_up = (!orion_jail::signal_is_ignored(Signal::HUP)).then_some(SIGHUP);
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up))?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            if CAUGHT.swap(signal, Ordering::SeqCst) != 0 {
                std::process::exit(128 + signal);
            }
            groups()
                .iter()
                .for_each(|group| _ = kill_process_group(*group, Signal::TERM));
        }
    });
    Ok(())
}

pub fn check() -> Result<()> {
    match CAUGHT.load(Ordering::SeqCst) {
        signal if signal == 0 || SHIELDED.get() => Ok(()),
        signal => Err(Error::Interrupted(signal)),
    }
}

/// Runs a clean-up, which a signal that was caught does not stop.
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    let before = SHIELDED.replace(true);
    let result = work();
    SHIELDED.set(before);
    result
}
