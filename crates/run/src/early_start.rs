//! What is begun for a run as soon as its ticket is ready, so that it overlaps with writing the run's records.

use orion_policy::mounts::View;
use orion_workspace::{Redirect, Ticket};

use crate::{
    boundary::{Boundary, StartingSandbox},
    error::Result,
};

/// Nothing runs in the sandbox until the supervisor sends it a command. Dropping this ends it.
pub struct EarlyStart<'a> {
    pub(crate) view: &'a View,
    /// Is being built already, for the first command.
    pub(crate) sandbox: Option<Box<dyn StartingSandbox + 'a>>,
    /// Is kept until the run ends.
    pub(crate) claim: Option<Redirect>,
}

impl<'a> EarlyStart<'a> {
    /// `runs_at_once` is false for an agent, whose sandbox needs more files, and for a run that has to queue.
    pub fn begin(boundary: &'a dyn Boundary, ticket: &Ticket, view: &'a View, runs_at_once: bool) -> Result<Self> {
        let claim = boundary.claim_worktree(ticket)?;
        let mut sandbox = None;
        if runs_at_once {
            sandbox = Some(boundary.start(ticket, view)?);
        }
        Ok(Self { view, sandbox, claim })
    }
}
