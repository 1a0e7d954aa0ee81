//! Tells a mission's own connections from those by which Orion proves its boundary. Both pass the same gateway.

use std::io;

use orion_journal::{Event, Files, Fold, Journal, Kind, State, Status, Tally, WriteError, log};

#[derive(Default)]
pub struct Traffic {
    pub mission: Tally,
    pub proofs: Tally,
    is_proving: bool,
}

impl Traffic {
    pub fn of(journal: &Files) -> io::Result<Self> {
        let mut traffic = Self::default();
        for run in orion_journal::runs(journal)? {
            // A gateway that restarts by itself proves nothing, so each run begins with the mission's own traffic.
            traffic.is_proving = false;
            log::fold(&journal.events(&run.id), &mut traffic)?;
        }
        Ok(traffic)
    }
}

impl Fold<Event> for Traffic {
    fn apply(&mut self, event: &Event) {
        match &event.kind {
            Kind::State(state) => self.is_proving = state.status == Status::Waiting,
            _ if self.is_proving => self.proofs.apply(event),
            _ => self.mission.apply(event),
        }
    }
}

/// Marks where a proof begins. No agent may be running.
pub(crate) fn begin_proof(journal: &Journal) -> Result<(), WriteError> {
    let reason = "while Orion proves the boundary, with requests that must be refused";
    mark(journal, Status::Waiting, reason)
}

/// Marks where the mission's own traffic begins.
pub(crate) fn end_proof(journal: &Journal) -> Result<(), WriteError> {
    mark(journal, Status::Running, "the mission starts")
}

fn mark(journal: &Journal, status: Status, reason: &str) -> Result<(), WriteError> {
    // In a flood the journal only counts events until its next sync. Those belong before the mark.
    journal.sync()?;
    let reason = reason.to_owned();
    journal.record(Kind::State(State { status, reason }))
}
