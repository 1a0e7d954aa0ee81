//! What the three parts of a run on an engine say to each other, as JSON lines.

use std::{collections::BTreeMap, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use orion_jail::{Ending, Job};
use orion_journal::{End, Event};
use orion_policy::{HostPattern, Policy};
use orion_workspace::{RunEntry, TicketState};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{control::Hold, work::Errand};

/// The loopback port in the agent's container at which the guest asks for a command.
pub const GUEST_PORT: u16 = 61078;
pub const KEYS_FILE: &str = "keys.json";
pub const CHUNK: usize = 64 << 10;

#[derive(Debug, Clone)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD.encode(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

/// Among the secrets of the gateway's container.
#[derive(Default, Serialize, Deserialize)]
pub struct Keys {
    pub model: String,
    /// The tokens of `network.routes`, by their variables.
    pub routes: BTreeMap<String, String>,
}

/// From the operator: all about the run but its keys. The ticket's parcel follows it.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub entry: RunEntry,
    pub ticket: TicketState,
    pub policy: Policy,
    pub errand: Option<Errand>,
    /// What the proof of the cell found.
    pub found: orion_journal::Boundary,
    pub env: Vec<(std::ffi::OsString, std::ffi::OsString)>,
    /// Read-only files for the agent's container, by their paths.
    pub files: BTreeMap<String, String>,
    pub has_agents_md: bool,
    pub parcel_length: u64,
}

/// From the operator, during the run.
#[derive(Default, Serialize, Deserialize)]
pub struct Wishes {
    pub stop: bool,
    pub grants: Vec<HostPattern>,
    pub approvals: Vec<String>,
    /// Send what there is, and do not wait for more.
    pub once: bool,
}

/// To the operator. A later release must still read these, as a run may outlast an upgrade.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Event(Box<Event>),
    Talk(String),
    Output(Bytes),
    Errors(Bytes),
    /// `unpacked` says why there is no parcel, if there is none.
    Done {
        end: End,
        hold: Option<Hold>,
        unpacked: Option<String>,
    },
    /// No brief has arrived.
    Unsent,
}

/// From the warden to the guest. Closing the connection ends the command.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Hello,
    /// A directory in which the command can make files, and cannot replace Orion's.
    Shared(PathBuf),
    File {
        path: PathBuf,
        content: Bytes,
        writable: bool,
    },
    Link {
        path: PathBuf,
        target: PathBuf,
    },
    Input(Bytes),
    Run(Job),
    Signal(i32),
    ReadLink(PathBuf),
    ReadStart(PathBuf),
}

/// From the guest. It is a claim.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Hello,
    Output(Bytes),
    Errors(Bytes),
    Seen(Option<String>),
    /// With how often the kernel has killed for memory, and refused a fork.
    Ended(Ending, [u64; 2]),
}
