//! Finds files and programs on the host.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use orion_policy::{Machine, machine::Located};

const EXECUTABLE_BY_ANYONE: u32 = 0o111;

/// None if `path` does not exist or is a dangling link.
pub fn locate(path: &Path) -> Option<Located> {
    let is_dir = path.metadata().ok()?.is_dir();
    Some(Located {
        named: path.components().collect(),
        real: path.canonicalize().ok()?,
        is_dir,
    })
}

/// Finds a program on the safe part of PATH. A link that leads into a checkout or worktree does not count.
pub fn which(machine: &Machine, program: &str) -> Option<PathBuf> {
    let is_safe = |path: &Path| path.canonicalize().is_ok_and(|real| !machine.is_off_limits(&real));
    let mut candidates = machine.path.iter().map(|directory| directory.join(program));
    candidates.find(|path| is_executable_file(path) && is_safe(path))
}

fn is_executable_file(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & EXECUTABLE_BY_ANYONE != 0)
}
