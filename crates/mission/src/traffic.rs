//! Tells a mission's own connections from those by which Orion proves its boundary. Both pass the same gateway.

use std::io;

use orion_journal::{Files, Fold, Journal, Kind, Reader, State, Status, Tally, WriteError};

#[derive(Default)]
pub struct Traffic {
    pub mission: Tally,
    pub proofs: Tally,
}

/// Marks where a proof begins. No agent may be running.
pub(crate) fn begin_proof(journal: &Journal) -> Result<(), WriteError> {
    mark(
        journal,
        Status::Waiting,
        "while Orion proves the boundary, with requests that must be refused",
    )
}

/// Marks where the mission's own traffic begins.
pub(crate) fn end_proof(journal: &Journal) -> Result<(), WriteError> {
    mark(journal, Status::Running, "the mission starts")
}

fn mark(journal: &Journal, status: Status, reason: &str) -> Result<(), WriteError> {
    // Events that were only counted so far belong before the mark.
    journal.sync()?;
    journal.record(Kind::State(State {
        status,
        reason: reason.to_owned(),
    }))
}

impl Traffic {
    pub fn of(files: &Files) -> io::Result<Self> {
        let mut traffic = Self::default();
        for run in orion_journal::runs(files)? {
            // A gateway that restarts by itself proves nothing.
            let mut is_proving = false;
            for line in Reader::open(&files.events(&run.id))? {
                let Some(event) = line?.record else { continue };
                match &event.kind {
                    Kind::State(state) => is_proving = state.status == Status::Waiting,
                    _ if is_proving => traffic.proofs.apply(&event),
                    _ => traffic.mission.apply(&event),
                }
            }
        }
        Ok(traffic)
    }
}
