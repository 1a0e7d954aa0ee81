//! The system-call filter of the agent's container, which allows no internet socket but TCP's.

use crate::error::{Error, Result};

/// Applies to this process and all that it starts. Call it before any thread exists.
#[cfg(target_os = "linux")]
pub fn confine() -> Result<()> {
    orion_jail::init::seccomp::restrict_to_streams().map_err(|error| Error::Seccomp(error.into()))
}

#[cfg(not(target_os = "linux"))]
pub fn confine() -> Result<()> {
    Err(Error::NotLinux)
}
