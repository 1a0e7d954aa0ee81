//! How the operator steers a ticket from another terminal. The files are in the ticket's state, which no run can reach.

use std::{io, path::PathBuf, time::Duration};

use fs_err as fs;
use orion_agents::hooks::Counters;
use orion_journal::{Tally, Tool};
use orion_policy::TicketKey;
use orion_workspace::{Lock, Ticket, read_json, write_atomically, write_json};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

const VERSION: u64 = 1;
const STOP_PATIENCE: Duration = Duration::from_secs(120);

/// `orion stop` names the run, so that a late request cannot stop the next one.
pub struct StopRequest {
    path: PathBuf,
    run: String,
}

impl StopRequest {
    pub fn of(ticket: &Ticket, run: &str) -> Self {
        Self {
            path: ticket.dir().join("stop"),
            run: run.to_owned(),
        }
    }

    pub fn make(&self) -> io::Result<()> {
        write_atomically(&self.path, self.run.as_bytes())
    }

    pub fn is_made(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|named| named == self.run.as_bytes())
    }
}

/// Asks the ticket's run to end and waits until it has. False if nothing was running.
pub fn stop(ticket: &Ticket) -> Result<bool> {
    let running = || Lock::holder(&ticket.project, ticket.key()).and_then(|holder| Some((holder.run?, holder.pid)));
    let Some((run, pid)) = running() else { return Ok(false) };
    StopRequest::of(ticket, &run).make()?;
    let began = std::time::Instant::now();
    while running().is_some_and(|(now, _)| now == run) {
        if began.elapsed() > STOP_PATIENCE {
            return Err(Error::Refused(format!(
                "{} does not answer; it may be suspended. To end it, keeping its work: kill -9 {pid}",
                ticket.key()
            )));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(true)
}

/// `breaker.json`, which exists from a trip until `orion reset`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hold {
    version: u64,
    pub reason: String,
    pub counters: Counters,
}

impl Hold {
    fn path(ticket: &Ticket) -> PathBuf {
        ticket.dir().join("breaker.json")
    }

    pub fn of(ticket: &Ticket) -> Result<Option<Self>> {
        Ok(read_json(&Self::path(ticket), VERSION)?)
    }

    pub fn place(ticket: &Ticket, reason: &str, counters: Counters) -> Result<()> {
        Ok(write_json(
            &Self::path(ticket),
            &Self {
                version: VERSION,
                reason: reason.to_owned(),
                counters,
            },
        )?)
    }

    /// False if there was none.
    pub fn lift(ticket: &Ticket) -> Result<bool> {
        match fs::remove_file(Self::path(ticket)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            other => Ok(other.map(|()| true)?),
        }
    }

    pub fn refusal(&self, key: &TicketKey) -> Error {
        Error::Refused(format!(
            "{key} is on hold, because {}. Look with `orion log {key}`, then: orion reset {key}",
            self.reason
        ))
    }
}

/// One empty file for each command that the operator has permitted once.
pub struct Approvals(PathBuf);

impl Approvals {
    pub fn of(ticket: &Ticket) -> Self {
        Self(ticket.dir().join("approvals"))
    }

    /// Long enough that an agent cannot find another command with the same id.
    pub fn id(command: &str) -> String {
        hex::encode(&Sha256::digest(command.trim())[..10])
    }

    pub fn take(&self, command: &str) -> bool {
        fs::remove_file(self.0.join(Self::id(command))).is_ok()
    }

    pub fn add(&self, id: &str) -> io::Result<()> {
        fs::create_dir_all(&self.0).and_then(|()| fs::write(self.0.join(id), ""))
    }

    /// Takes them all, to be used on an engine.
    pub fn take_all(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries
            .filter(|entry| fs::remove_file(entry.path()).is_ok())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }

    /// Returns the refused call that `id` stands for.
    pub fn grant(ticket: &Ticket, id: &str) -> Result<Tool> {
        let files = ticket.project.journal();
        for run in orion_journal::runs(&files)?
            .iter()
            .rev()
            .filter(|run| ticket.key().matches(&run.key))
        {
            if let Some(call) = Tally::of_run(&files, &run.id)?
                .blocked
                .into_iter()
                .find(|call| call.approval.as_deref() == Some(id))
            {
                return Ok(Self::of(ticket).add(id).map(|()| call)?);
            }
        }
        Err(Error::Refused(format!(
            "the gate refused no command with that id in {0}. See the ids with: orion log {0} --denied --json",
            ticket.key()
        )))
    }
}
