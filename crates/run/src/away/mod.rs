//! A ticket's run on an engine, in a cell like a mission's.
//!
//! Its supervisor, the `warden`, lives in the gateway's container, so that the operator's machine can sleep. The `guest`
//! runs its commands in the agent's container. The operator's side sends the work (`outpost`), copies the events into its
//! own journal and brings the work back (`follower`).

mod follower;
mod guest;
mod outpost;
mod protocol;
mod remote;
mod spool;
mod warden;

use std::{io, path::PathBuf};

pub use follower::collect;
use orion_engine::CellId;
use orion_policy::target::{ImageName, Target};
use orion_workspace::{RunEntry, Ticket, read_json, write_json};
pub(crate) use outpost::Outpost;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const VERSION: u64 = 1;

pub struct OnEngine {
    pub host: Target,
    pub image: ImageName,
    pub linux_binary: Option<PathBuf>,
}

/// `away.json`, which exists for as long as a run has containers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Away {
    version: u64,
    pub run: RunEntry,
    pub host: Target,
    cell: CellId,
    /// How many events the run had when it was sent. All later ones are the engine's.
    own_events: Option<u64>,
    /// How it ended, once its work is back.
    end: Option<orion_journal::End>,
}

impl Away {
    fn path(ticket: &Ticket) -> PathBuf {
        ticket.dir().join("away.json")
    }

    pub fn of(ticket: &Ticket) -> Result<Option<Self>> {
        Ok(read_json(&Self::path(ticket), VERSION)?)
    }

    fn save(&self, ticket: &Ticket) -> Result<()> {
        Ok(write_json(&Self::path(ticket), self)?)
    }

    pub fn refusal(&self, ticket: &Ticket) -> Error {
        let (key, host, path) = (ticket.key(), self.host.describe(), Self::path(ticket));
        Error::Refused(format!(
            "{key} is at work on {host}. Wait for it, or end it with `orion stop {key}`. If that engine is gone for good, delete {}",
            path.display()
        ))
    }
}

/// Plays one of a ticket's roles in a container. None if `role` is not among them.
pub fn play(role: &str, arguments: &[String]) -> Option<io::Result<()>> {
    Some(match (role, arguments) {
        ("warden", []) => warden::main(),
        ("guest", []) => guest::main(),
        ("load", []) => spool::load(),
        ("follow", [offset]) => spool::follow(offset),
        ("read", [name]) => spool::read(name),
        _ => return None,
    })
}
