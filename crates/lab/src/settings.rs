//! The environment variables that the lab reads.

use std::{env, path::PathBuf};

/// Set only inside a lab, to the lab's scratch directory.
pub(crate) const SCRATCH_VARIABLE: &str = "ORION_LAB";
pub(crate) const TOOLS_VARIABLE: &str = "ORION_TEST_TOOLS";
pub(crate) const ROUNDS_VARIABLE: &str = "ORION_ROUNDS";
/// How many seconds a lab may live.
pub(crate) const DEADLINE_VARIABLE: &str = "ORION_LAB_DEADLINE";

/// The scratch directory of the lab that this process is in, if it is in one.
pub(crate) fn scratch_dir() -> Option<PathBuf> {
    env::var_os(SCRATCH_VARIABLE).map(PathBuf::from)
}

/// How often a fault is injected: `few` times, or `full` times under `scripts/faults`.
pub fn rounds(few: usize, full: usize) -> usize {
    if env::var_os(ROUNDS_VARIABLE).is_some() {
        full
    } else {
        few
    }
}

/// Where `scripts/test --all` installs the tools that no Debian package provides.
pub fn tools() -> PathBuf {
    match env::var_os(TOOLS_VARIABLE) {
        Some(dir) => dir.into(),
        None => env::home_dir().unwrap_or_default().join(".cache/orion-test-tools"),
    }
}
