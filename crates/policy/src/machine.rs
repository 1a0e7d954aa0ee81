//! Facts about the operator's machine, as the `host` crate finds them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

pub type Variables = BTreeMap<OsString, OsString>;

/// Places under HOME that hold credentials. They are never shown, even when a directory above them is.
pub const CREDENTIAL_STORES: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".condarc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".gem/credentials",
    ".terraform.d",
    ".vault-token",
    ".password-store",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".pi/agent/auth.json",
    ".cache/huggingface/token",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/pip",
    ".config/op",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".local/share/keyrings",
    ".local/share/uv/credentials",
    "Library/Keychains",
    "Library/Cookies",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Firefox",
];

/// Something on the host, by the name that programs use for it and by where that leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    pub named: PathBuf,
    /// With every link resolved.
    pub real: PathBuf,
    pub is_dir: bool,
}

/// A directory or file that is shown read-only so that a tool can run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub path: Located,
    /// The tool or rule that needs it.
    pub reason: &'static str,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Machine {
    /// The operator's HOME, with links resolved.
    pub home: PathBuf,
    pub orion_home: PathBuf,
    /// The user's working trees and git directory.
    pub checkouts: Vec<PathBuf>,
    pub is_root: bool,
    pub has_sccache: bool,
    pub shares: Vec<Share>,
    /// Directories that a toolchain insists on, whatever is in them.
    pub placeholders: Vec<PathBuf>,
    /// Credential files and directories that exist.
    pub credentials: Vec<Located>,
    /// The entries of PATH that are safe to use, outside and inside.
    pub path: Vec<PathBuf>,
    /// Variables that tell toolchains where they are installed.
    pub variables: Variables,
}

impl Machine {
    /// True where an agent or a project can write, so that nothing found there may run on the host or be shown inside.
    pub fn is_off_limits(&self, real: &Path) -> bool {
        real.starts_with(&self.orion_home)
            || self
                .checkouts
                .iter()
                .any(|checkout| real.starts_with(checkout) && !self.is_dotfiles(checkout))
    }

    /// A repository at or above HOME holds the operator's toolchains too; only what is listed of it is ever shown.
    fn is_dotfiles(&self, checkout: &Path) -> bool {
        self.home.starts_with(checkout)
    }
}
