//! What has happened in a project, for listings.

use std::collections::HashMap;

use orion_journal::{RunRecord, Status};
use orion_workspace::{Change, Lock, Project, Ticket};

use crate::{Context, Result, away::Away, boundary::Local};

/// A run with no end on record is running only while its Orion holds the ticket, or it has an engine.
pub fn status(project: &Project, run: &RunRecord) -> Status {
    if let Some((_, end)) = &run.end {
        return end.status;
    }
    let holder = run.key.parse().ok().and_then(|key| Lock::holder(project, &key));
    let away = || Away::of(&project.ticket(&run.key.parse().ok()?).ok()??).ok()?;
    if holder.is_some_and(|holder| holder.run.as_ref() == Some(&run.id))
        || away().is_some_and(|away| away.run.id == run.id)
    {
        run.state.as_ref().map_or(Status::Running, |state| state.status)
    } else {
        Status::Interrupted
    }
}

/// Each ticket's latest run, by its key in lower case.
pub fn latest_runs(project: &Project) -> Result<HashMap<String, RunRecord>> {
    Ok(orion_journal::runs(&project.journal())?
        .into_iter()
        .map(|run| (run.key.to_ascii_lowercase(), run))
        .collect())
}

/// Whether `--resume` would continue this run. A conversation on an engine does not come back.
pub fn can_resume(run: &RunRecord) -> bool {
    run.start.host.is_none()
}

/// A ticket's uncommitted changes, as a sandbox sees them.
pub fn dirt(context: &Context, ticket: &Ticket) -> Result<Vec<Change>> {
    Ok(ticket.uncommitted_changes(&Local::new(context)?)?)
}
