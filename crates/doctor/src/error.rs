//! Why a check could not be made. A check that fails is a finding, and not one of these.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Context(#[from] orion_context::Error),
    #[error(transparent)]
    Host(#[from] orion_host::HostError),
    #[error(transparent)]
    Run(#[from] orion_run::Error),
    #[error(transparent)]
    Workspace(#[from] orion_workspace::Error),
    #[error(transparent)]
    Mount(#[from] orion_policy::mounts::BadMount),
    #[error(transparent)]
    Key(#[from] orion_policy::key::BadKey),
    #[error("a pattern in the filesystem settings is unusable: {0}. Correct it")]
    BadPattern(#[from] globset::Error),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),

    #[error("a shell does not run inside ({ending:?} {stderr}). Check that /bin/sh is under /usr or /bin")]
    NoShellInside { ending: orion_jail::Ending, stderr: String },
}
