//! Where a run finds what Orion gives it.

use std::path::{Path, PathBuf};

const MOUNTED: &str = "/run/orion";

/// Names a stand-in for `sandbox-exec`, with which a debug build takes Seatbelt's ways on Linux.
const STAND_IN: &str = "ORION_TEST_SANDBOX_EXEC";

/// The program that applies a Seatbelt profile, where Seatbelt is the sandbox.
pub fn seatbelt() -> Option<PathBuf> {
    match cfg!(target_os = "macos") {
        true => Some("/usr/bin/sandbox-exec".into()),
        false => std::env::var_os(STAND_IN)
            .filter(|_| cfg!(debug_assertions))
            .map(PathBuf::from),
    }
}

/// A directory of mounts or, under Seatbelt, of links. Its path is short, because a socket's must fit in 104 bytes, and
/// needs no quoting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Places(String);

impl Default for Places {
    fn default() -> Self {
        Self(MOUNTED.to_owned())
    }
}

impl Places {
    /// `id` is hexadecimal, and the same for a ticket's whole life, because its git store names these paths.
    pub fn linked(id: &str) -> Self {
        Self(format!("/tmp/orion-{id}"))
    }

    pub fn are_mounted(&self) -> bool {
        self.0 == MOUNTED
    }

    pub fn root(&self) -> &Path {
        Path::new(&self.0)
    }

    /// The ticket's private HOME.
    pub fn home(&self) -> String {
        format!("{}/home", self.0)
    }

    /// The package and compiler caches.
    pub fn cache(&self) -> String {
        format!("{}/cache", self.0)
    }

    /// The files that Orion writes for a ticket, read-only.
    pub fn ticket(&self) -> String {
        format!("{}/ticket", self.0)
    }

    /// The clone's objects. A store names this path, so it stays true when `ORION_HOME` moves.
    pub fn objects(&self) -> String {
        format!("{}/clone", self.0)
    }

    /// An agent's configuration and conversations.
    pub fn agent(&self) -> String {
        format!("{}/agent", self.0)
    }

    /// Orion's own binary.
    pub fn orion(&self) -> String {
        format!("{}/bin/orion", self.0)
    }

    pub fn temporary(&self) -> String {
        if self.are_mounted() {
            "/tmp".to_owned()
        } else {
            format!("{}/tmp", self.0)
        }
    }
}
