//! The breaker's hold on a ticket, which lasts from a trip until `orion reset`.

use std::{io, path::PathBuf};

use orion_agents::hooks::Counters;
use orion_workspace::{Error, Result, Ticket, read_json, write_json};
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

/// `breaker.json`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hold {
    version: u64,
    /// Completes "on hold, because".
    pub reason: String,
    pub counters: Counters,
}

impl Hold {
    pub fn new(reason: &str, counters: Counters) -> Self {
        Self {
            version: VERSION,
            reason: reason.to_owned(),
            counters,
        }
    }

    /// A damaged file still holds the ticket, and `orion reset` is the way out of that too.
    pub fn of(ticket: &Ticket) -> Result<Option<Self>> {
        match read_json(&path(ticket), VERSION) {
            Err(Error::Damaged { .. }) => Ok(Some(Self::new("its breaker.json is damaged", Counters::default()))),
            read => read,
        }
    }

    pub fn place(&self, ticket: &Ticket) -> Result<()> {
        write_json(&path(ticket), self)
    }

    /// False if there was none.
    pub fn lift(ticket: &Ticket) -> io::Result<bool> {
        match fs_err::remove_file(path(ticket)) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn path(ticket: &Ticket) -> PathBuf {
    ticket.dir().join("breaker.json")
}
