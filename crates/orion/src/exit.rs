//! Orion's own exit statuses. `orion run` otherwise exits with the status of its run.

pub const SUCCESS: u8 = 0;
/// The command did its work, and its answer is no: a check failed, or nothing was integrated.
pub const NEGATIVE: u8 = 1;
/// The command could not do its work.
pub const REFUSED: u8 = orion_run::ending::EXIT_REFUSED;

/// Shells report a process that a signal ended as this plus the signal's number.
const SIGNAL_BASE: u8 = 128;

pub fn success_if(condition: bool) -> u8 {
    if condition { SUCCESS } else { NEGATIVE }
}

pub fn after_signal(signal: i32) -> u8 {
    SIGNAL_BASE + signal as u8
}
