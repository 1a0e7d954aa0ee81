//! Gathers the facts about the host that the policy needs.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use orion_policy::{Machine, machine::Located};

use crate::{
    credential_files,
    lookup::{locate, which},
    operator::Operator,
    toolchains,
};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

impl Operator {
    /// What the operator's PATH gives access to, with nothing from `checkouts` or a worktree in it.
    pub fn machine(&self, checkouts: &[PathBuf]) -> Machine {
        let mut machine = Machine {
            home: self.home.clone(),
            orion_home: self.orion_home.clone(),
            checkouts: checkouts.to_vec(),
            is_root: self.is_root,
            credentials: credential_files::find(self),
            ..Machine::default()
        };
        let path = self.variable("PATH").unwrap_or(OsStr::new(DEFAULT_PATH));
        let directories = safe_directories(path, &machine);
        machine.path = directories.iter().map(|directory| directory.named.clone()).collect();
        machine.has_sccache = which(&machine, "sccache").is_some();
        toolchains::share_all(self, &directories, &mut machine);
        machine
    }
}

/// The directories of `path` that exist and that no agent or project can write, once each.
fn safe_directories(path: &OsStr, machine: &Machine) -> Vec<Located> {
    let mut directories: Vec<Located> = Vec::new();
    for entry in std::env::split_paths(path) {
        if !entry.is_absolute() || is_on_windows_drive(&entry) {
            continue;
        }
        let Some(found) = locate(&entry) else {
            continue;
        };
        let is_off_limits = machine.is_off_limits(&found.real) || machine.is_off_limits(&found.named);
        let is_repeated = directories.iter().any(|known| known.real == found.real);
        if found.is_dir && !is_off_limits && !is_repeated {
            directories.push(found);
        }
    }
    directories
}

/// WSL puts dozens of directories such as `/mnt/c/Windows` on PATH, and their programs cannot run in a Linux sandbox.
fn is_on_windows_drive(directory: &Path) -> bool {
    let Ok(below_mnt) = directory.strip_prefix("/mnt") else {
        return false;
    };
    below_mnt.iter().next().is_some_and(|drive| drive.len() == 1)
}
