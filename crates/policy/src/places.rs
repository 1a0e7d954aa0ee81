//! Where a run finds what Orion gives it.

use std::path::{Path, PathBuf};

/// The root of the places in a sandbox that has mounts of its own.
const MOUNTED_ROOT: &str = "/run/orion";

/// Names a stand-in for `sandbox-exec`, so that a debug build can test the Seatbelt code on Linux.
const STAND_IN_VARIABLE: &str = "ORION_TEST_SANDBOX_EXEC";

/// The program that applies a Seatbelt profile, where Seatbelt is the sandbox.
pub fn seatbelt() -> Option<PathBuf> {
    if cfg!(target_os = "macos") {
        Some(PathBuf::from("/usr/bin/sandbox-exec"))
    } else if cfg!(debug_assertions) {
        std::env::var_os(STAND_IN_VARIABLE).map(PathBuf::from)
    } else {
        None
    }
}

/// A directory of mounts or, under Seatbelt, of links.
///
/// Its path needs no quoting in a shell, and it is short because a socket's path must fit in 104 bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Places(String);

impl Default for Places {
    fn default() -> Self {
        Self(MOUNTED_ROOT.to_owned())
    }
}

impl Places {
    /// The places under Seatbelt, which cannot mount.
    ///
    /// `id` is hexadecimal. It must not change during a ticket's life, because its git store names these paths.
    pub fn linked(id: &str) -> Self {
        Self(format!("/tmp/orion-{id}"))
    }

    pub fn are_mounted(&self) -> bool {
        self.0 == MOUNTED_ROOT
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

    /// The clone's objects. A git store names this path rather than the host's, so that `ORION_HOME` can move.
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

    /// The directory for temporary files. Without mounts, `/tmp` is the host's own and is closed to a run.
    pub fn temporary(&self) -> String {
        if self.are_mounted() {
            "/tmp".to_owned()
        } else {
            format!("{}/tmp", self.0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_place_is_below_the_root() {
        let places = Places::default();

        assert_eq!(places.root(), Path::new("/run/orion"));
        assert_eq!(places.home(), "/run/orion/home");
        assert_eq!(places.cache(), "/run/orion/cache");
        assert_eq!(places.ticket(), "/run/orion/ticket");
        assert_eq!(places.objects(), "/run/orion/clone");
        assert_eq!(places.agent(), "/run/orion/agent");
        assert_eq!(places.orion(), "/run/orion/bin/orion");
    }

    #[test]
    fn only_linked_places_hold_the_temporary_directory() {
        assert_eq!(Places::default().temporary(), "/tmp");
        assert_eq!(Places::linked("0a").temporary(), "/tmp/orion-0a/tmp");
    }

    #[test]
    fn seatbelt_is_the_sandbox_only_on_macos() {
        assert_eq!(
            seatbelt().is_some(),
            cfg!(target_os = "macos"),
            "{STAND_IN_VARIABLE} must not be set"
        );
    }
}
