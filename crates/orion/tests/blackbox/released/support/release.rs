//! The fixtures of one release.

use std::{
    fs,
    path::{Path, PathBuf},
};

use orion_lab::Lab;

/// An `ORION_HOME` with tickets in each state, and their checkout.
pub const HOME: &str = "home.tar.gz";
/// An `ORION_HOME` with a ticket whose run was still on an engine, and its checkout.
pub const REMOTE_HOME: &str = "remote-home.tar.gz";
/// What `orion mission export` wrote for a completed mission.
pub const MISSION_ARCHIVE: &str = "mission.tar.gz";
/// The certificate of the lab authority that vouched for the mission's sites.
pub const AUTHORITY: &str = "authority.pem";
/// Every command and flag.
pub const COMMANDS: &str = "commands.txt";
/// Every setting, with the types that it accepts.
pub const SETTINGS: &str = "settings.txt";

pub struct Release {
    pub dir: PathBuf,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let mut releases = Vec::new();
        for entry in fs::read_dir(fixtures().join("releases")).expect("the directory of releases") {
            let dir = entry.expect("a release").path();
            releases.push(Self { dir });
        }
        assert!(!releases.is_empty(), "no release is pinned");
        releases
    }

    pub fn read(&self, file: &str) -> String {
        let path = self.dir.join(file);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Replaces the operator's `ORION_HOME` and checkout with [`HOME`].
    pub fn restore_home(&self, lab: &Lab) {
        self.unpack(lab, HOME);
    }

    /// Replaces the operator's `ORION_HOME` and checkout with [`REMOTE_HOME`].
    pub fn restore_remote_home(&self, lab: &Lab) {
        self.unpack(lab, REMOTE_HOME);
    }

    /// Puts [`MISSION_ARCHIVE`] and [`AUTHORITY`] into the operator's HOME.
    pub fn restore_archive(&self, lab: &Lab) {
        self.copy_to_home(lab, MISSION_ARCHIVE);
        self.copy_to_home(lab, AUTHORITY);
    }

    fn unpack(&self, lab: &Lab, archive: &str) {
        self.copy_to_home(lab, archive);
        let script = format!("cd ~; rm -rf .orion shop; tar --same-permissions -xzf {archive}");
        lab.sh(&script).ok();
    }

    /// The operator is not allowed to read this repository, so the test copies the file.
    fn copy_to_home(&self, lab: &Lab, file: &str) {
        let content = fs::read(self.dir.join(file)).expect("a fixture");
        lab.write(lab.home.join(file), content);
    }
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}
