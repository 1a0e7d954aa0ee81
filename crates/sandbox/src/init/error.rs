//! Why the init gives up. The supervisor reads the message from its stderr.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum InitError {
    #[error("this is internal to `orion run`")]
    NotInSandbox,
    #[cfg(target_os = "linux")]
    #[error("cannot apply Landlock: {0}")]
    Landlock(#[from] landlock::RulesetError),
    #[cfg(target_os = "linux")]
    #[error("cannot apply seccomp: {0}")]
    Seccomp(#[from] seccompiler::Error),
    #[error("there is no command")]
    NoCommand,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for InitError {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
