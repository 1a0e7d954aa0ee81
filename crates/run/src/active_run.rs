//! A run whose start is on record.

use orion_context::Context;
use orion_journal::{Journal, Kind, State, Status};
use orion_workspace::{RunEntry, Ticket};

use crate::{boundary::Boundary, error::Result};

pub struct ActiveRun<'a> {
    pub context: &'a Context,
    /// Where this process runs commands and git steps for the ticket.
    pub boundary: &'a dyn Boundary,
    pub ticket: Ticket,
    /// The run's line in `task.json`.
    pub entry: RunEntry,
    pub journal: Journal,
}

impl ActiveRun<'_> {
    pub fn id(&self) -> &str {
        &self.entry.id
    }

    /// Says a warning to the operator, and records it.
    pub fn warn(&self, message: impl ToString) -> Result<()> {
        let message = message.to_string();
        self.context.warn(&message);
        Ok(self.journal.record(Kind::Warning { message })?)
    }

    /// Records that the run has begun or stopped to wait.
    pub fn change_state(&self, status: Status, reason: String) -> Result<()> {
        self.journal.record(Kind::State(State { status, reason }))?;
        self.journal.sync()?;
        self.update_task_view(status)
    }

    /// Brings `task.json` up to date with a status that the journal has already.
    pub fn update_task_view(&self, status: Status) -> Result<()> {
        let entry = RunEntry {
            status,
            ..self.entry.clone()
        };
        Ok(self.ticket.project.update_task(|task| task.record(entry))?)
    }
}
