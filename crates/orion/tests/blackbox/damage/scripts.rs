//! Shell scripts that the tests of damage share.

use orion_lab::{Lab, Ran};

/// Runs a script in the project's directory. It starts no Orion, which could repair something.
pub fn in_project(lab: &Lab, script: &str) -> Ran {
    lab.sh(&format!("cd ~/.orion/projects/*; {script}"))
}
