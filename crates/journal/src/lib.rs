//! The append-only record of what happened in a run.
//!
//! Each run has a file of its own, in which every event carries the hash of the line before it. A run's start,
//! opt-ins, warnings and end are copied to the workspace's shared file, the end with its own hash added, so that a
//! shortened run file shows.

mod event;
mod flood;
mod reader;
mod summary;
mod verify;
mod writer;

use std::path::{Path, PathBuf};

pub use event::*;
pub use reader::{Line, Reader};
pub use summary::{RunRecord, Tally, runs};
pub use verify::{Finding, verify};
pub use writer::{Journal, Observer, WriteError};

/// Where a workspace keeps its record.
#[derive(Debug, Clone)]
pub struct Files {
    dir: PathBuf,
}

impl Files {
    /// `dir` is the workspace's `.orion` directory.
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned() }
    }

    pub fn shared(&self) -> PathBuf {
        self.dir.join("events.jsonl")
    }

    pub fn logs(&self) -> PathBuf {
        self.dir.join("logs")
    }

    pub fn events(&self, run: &str) -> PathBuf {
        self.logs().join(format!("{run}.jsonl"))
    }

    pub fn transcript(&self, run: &str) -> PathBuf {
        self.logs().join(format!("{run}.log"))
    }
}

fn hash(line: &[u8]) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(line))
}
