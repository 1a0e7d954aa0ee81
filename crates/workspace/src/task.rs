//! `task.json`: what a project is for, where it stands, and its latest runs.

use std::path::PathBuf;

use jiff::Timestamp;
use orion_journal::{Stage, Status};
use orion_policy::TicketKey;
use serde::{Deserialize, Serialize};

pub const VERSION: u64 = 1;

/// The file is rewritten at every start and end, so it keeps this many ended runs. `events.jsonl` has them all.
const HISTORY: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub version: u64,
    pub idea: Option<String>,
    /// Of the run that last started or ended; `plan` and `queued` before the first.
    pub stage: Stage,
    pub status: Status,
    pub created: Timestamp,
    pub origin: Origin,
    pub runs: Vec<RunEntry>,
}

/// Where a project's code comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    Checkout {
        #[serde(with = "crate::task::any_path")]
        path: PathBuf,
    },
    Url {
        url: String,
    },
    New,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunEntry {
    pub id: String,
    pub key: TicketKey,
    pub stage: Stage,
    pub actor: String,
    pub status: Status,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub exit: Option<u8>,
}

impl Task {
    pub fn new(idea: Option<String>, origin: Origin) -> Self {
        Self {
            version: VERSION,
            idea,
            stage: Stage::Plan,
            status: Status::Queued,
            created: Timestamp::now(),
            origin,
            runs: Vec::new(),
        }
    }

    /// Adds a run or brings it up to date.
    pub fn record(&mut self, entry: RunEntry) {
        (self.stage, self.status) = (entry.stage, entry.status);
        match self.runs.iter_mut().rfind(|run| run.id == entry.id) {
            Some(known) => *known = entry,
            None => self.runs.push(entry),
        }
        let mut excess = self.runs.len().saturating_sub(HISTORY);
        self.runs.retain(|run| {
            let dropped = excess > 0 && !run.status.is_live();
            excess -= usize::from(dropped);
            !dropped
        });
    }
}

/// A path as a string, or as a list of bytes if it is not UTF-8.
pub mod any_path {
    use std::{
        ffi::OsString,
        os::unix::ffi::{OsStrExt, OsStringExt},
        path::{Path, PathBuf},
    };

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(serializer),
            None => path.as_os_str().as_bytes().serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Form {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Form::deserialize(deserializer)? {
            Form::Text(text) => text.into(),
            Form::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
