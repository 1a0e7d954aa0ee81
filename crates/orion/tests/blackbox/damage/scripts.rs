//! Shell scripts that the tests of damage share.

use orion_lab::{Lab, Ran};

pub fn commit(name: &str) -> String {
    format!("echo {name} >{name}; git add {name}; git commit -qm {name}")
}

/// Runs a script in the project's directory. It starts no Orion, which could repair something.
pub fn in_project(lab: &Lab, script: &str) -> Ran {
    lab.sh(&format!("cd ~/.orion/projects/*; {script}"))
}
