//! What can go wrong with the operator's directories.

use std::{io, path::PathBuf};

const CHOOSE_ANOTHER_HOME: &str = "Set ORION_HOME to a directory of its own that you can write";

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("HOME is not set to an absolute path. Set it to your home directory")]
    NoHome,
    #[error("cannot use {} as ORION_HOME: it is not an absolute path. {CHOOSE_ANOTHER_HOME}", path.display())]
    RelativeOrionHome { path: PathBuf },
    #[error("cannot use {} as ORION_HOME: it holds much else. {CHOOSE_ANOTHER_HOME}", path.display())]
    SharedOrionHome { path: PathBuf },
    #[error("cannot use {} as ORION_HOME: {source}. {CHOOSE_ANOTHER_HOME}", path.display())]
    OrionHome { path: PathBuf, source: io::Error },
    #[error(
        "cannot prepare the sandbox's system files: {0}. Free some space or correct the permissions, then run again"
    )]
    Prepare(#[from] io::Error),
}
