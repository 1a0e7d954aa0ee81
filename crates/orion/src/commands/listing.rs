//! What the commands that list tickets share: damage to one ticket or project is a warning, and hides no other.

use std::fmt::Display;

use orion_workspace::{Project, Ticket};

use crate::{error::Result, output::warn};

/// A project's usable tickets, oldest first.
pub fn usable_tickets(project: &Project) -> Result<Vec<Ticket>> {
    if !project.exists() {
        return Ok(Vec::new());
    }
    for error in project.damaged_tickets()? {
        warn_about_project(project, error);
    }
    Ok(project.tickets()?)
}

pub fn warn_about_project(project: &Project, error: impl Display) {
    warn(format!("{}: {error}", project.name()));
}

/// Says nothing of a ticket that has been pruned since it was listed, because that is no damage.
pub fn warn_about_ticket(ticket: &Ticket, error: impl Display) {
    let is_pruned = matches!(ticket.project.ticket(ticket.key()), Ok(None));
    if !is_pruned {
        warn(format!("{} in {}: {error}", ticket.key(), ticket.project.name()));
    }
}
