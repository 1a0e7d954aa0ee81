//! What the operator has agreed to for a project: the trusted hash of its `orion.json`, and granted hosts.
//! It lives under `ORION_HOME`, where no run can reach it.

use std::path::PathBuf;

use orion_policy::HostPattern;
use orion_workspace::{Project, read_json, write_json};
use serde::{Deserialize, Serialize};

use crate::Result;

const VERSION: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Consent {
    version: u64,
    /// The hash of the widening values that `orion trust` last showed.
    pub trusted: Option<String>,
    pub grants: Vec<HostPattern>,
}

fn path(project: &Project) -> PathBuf {
    project.state().join("consent.json")
}

impl Consent {
    pub fn read(project: &Project) -> Result<Self> {
        Ok(read_json(&path(project), VERSION)?.unwrap_or_default())
    }

    pub fn update<T>(project: &Project, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let _turn = project.lock_state()?;
        let mut consent = Self {
            version: VERSION,
            ..Self::read(project)?
        };
        let answer = change(&mut consent);
        write_json(&path(project), &consent)?;
        Ok(answer)
    }
}
