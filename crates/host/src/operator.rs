//! Who runs Orion: their directories, their variables and the PATH entries that are safe to use.

use std::{
    ffi::OsStr,
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use orion_policy::{
    Machine,
    machine::{CREDENTIAL_STORES, Located, Variables},
};

use crate::toolchains;

/// Token files that live inside directories which every sandbox shows.
const SYSTEM_CREDENTIALS: [&str; 8] = [
    "/usr/etc/npmrc",
    "/usr/pip.conf",
    "/usr/local/pip.conf",
    "/usr/local/etc/npmrc",
    "/usr/local/etc/gitconfig",
    "/usr/local/etc/ssh",
    "/usr/local/etc/ssl/private",
    "/usr/local/share/.config/yarn",
];

/// Variables that name a credential file or directory.
const CREDENTIAL_VARIABLES: [&str; 8] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "DOCKER_CONFIG",
    "NETRC",
    "NPM_CONFIG_USERCONFIG",
    "PIP_CONFIG_FILE",
    "GNUPGHOME",
];

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("HOME is not set to an absolute path. Set it to your home directory")]
    NoHome,
    #[error("cannot use {} as ORION_HOME: {source}. Set ORION_HOME to a directory of its own that you can write", path.display())]
    OrionHome { path: PathBuf, source: io::Error },
    #[error(
        "cannot prepare the sandbox's system files: {0}. Free some space or correct the permissions, then run again"
    )]
    Prepare(#[from] io::Error),
}

pub struct Operator {
    pub variables: Variables,
    pub home: PathBuf,
    /// It exists, with mode 0700, and its path has no links.
    pub orion_home: PathBuf,
    pub is_root: bool,
}

impl Operator {
    pub fn current() -> Result<Self, HostError> {
        let variables: Variables = std::env::vars_os().collect();
        let path = |name: &str| {
            variables
                .get(OsStr::new(name))
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let home = path("HOME")
            .or_else(std::env::home_dir)
            .filter(|home| home.is_absolute())
            .ok_or(HostError::NoHome)?;
        let home = home.canonicalize().unwrap_or(home);
        let named = path("ORION_HOME").unwrap_or_else(|| home.join(".orion"));
        let orion_home =
            private_directory(&named, &home).map_err(|source| HostError::OrionHome { path: named, source })?;
        Ok(Self {
            variables,
            home,
            orion_home,
            is_root: rustix::process::geteuid().is_root(),
        })
    }

    /// An empty value counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(|value| value.as_os_str())
            .filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.variable(name)?
            .to_str()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    /// The absolute path in a variable, or else `default` under HOME.
    pub fn directory(&self, name: &str, default: &str) -> PathBuf {
        self.variable(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
            .unwrap_or_else(|| self.home.join(default))
    }

    /// What the operator's PATH gives access to, with nothing from `checkouts` or a worktree in it.
    pub fn machine(&self, checkouts: &[PathBuf]) -> Machine {
        let (home, orion_home) = (self.home.clone(), self.orion_home.clone());
        let mut machine = Machine {
            home,
            orion_home,
            checkouts: checkouts.to_vec(),
            is_root: self.is_root,
            ..Machine::default()
        };
        let entries = std::env::split_paths(
            self.variable("PATH")
                .unwrap_or(OsStr::new("/usr/local/bin:/usr/bin:/bin")),
        );
        let mut directories: Vec<Located> = Vec::new();
        for dir in entries
            .filter(|dir| dir.is_absolute() && !is_windows_drive(dir))
            .filter_map(|dir| locate(&dir))
        {
            let allowed = dir.is_dir && !machine.is_off_limits(&dir.real) && !machine.is_off_limits(&dir.named);
            if allowed && !directories.iter().any(|known| known.real == dir.real) {
                directories.push(dir);
            }
        }
        machine.path = directories.iter().map(|dir| dir.named.clone()).collect();
        machine.credentials = self.credentials();
        toolchains::find(self, &directories, &mut machine);
        machine
    }

    fn credentials(&self) -> Vec<Located> {
        let cargo = self.directory("CARGO_HOME", ".cargo");
        let paths = CREDENTIAL_STORES.iter().map(|store| self.home.join(store));
        let paths = paths.chain(SYSTEM_CREDENTIALS.map(PathBuf::from));
        let paths =
            paths.chain(["credentials", "credentials.toml", "config", "config.toml"].map(|name| cargo.join(name)));
        let paths = paths.chain(
            CREDENTIAL_VARIABLES
                .iter()
                .filter_map(|name| self.variable(name))
                .map(PathBuf::from),
        );
        let mut found: Vec<Located> = paths
            .filter(|path| path.is_absolute())
            .filter_map(|path| locate(&path))
            .collect();
        // A variable is often set to /dev/null to switch a file off.
        found.retain(|path| !path.real.starts_with("/dev") && !self.home.starts_with(&path.real));
        found.sort_by(|a, b| a.real.cmp(&b.real));
        found.dedup_by(|a, b| a.real == b.real);
        found
    }
}

fn private_directory(path: &Path, home: &Path) -> io::Result<PathBuf> {
    if !path.is_absolute() {
        return Err(io::Error::other("it is not an absolute path"));
    }
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let (real, mode) = (path.canonicalize()?, path.metadata()?.permissions().mode());
    if home.starts_with(&real) || mode & 0o1000 != 0 {
        return Err(io::Error::other("it holds much else"));
    }
    if mode & 0o077 != 0 {
        std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o700))?;
    }
    Ok(real)
}

/// WSL puts dozens of these on PATH, and their programs cannot run in a Linux sandbox.
fn is_windows_drive(dir: &Path) -> bool {
    dir.strip_prefix("/mnt")
        .ok()
        .and_then(|rest| rest.iter().next())
        .is_some_and(|drive| drive.len() == 1)
}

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
    machine.path.iter().map(|dir| dir.join(program)).find(|path| {
        let runnable = path
            .metadata()
            .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0);
        runnable && path.canonicalize().is_ok_and(|real| !machine.is_off_limits(&real))
    })
}
