//! What a run does once it has a supervisor: `setup`, then the agent or the command.

use std::{ffi::OsString, path::PathBuf};

use orion_journal::{End, Status};
use orion_policy::{mounts::View, text::one_line};
use orion_workspace::Ticket;
use serde::{Deserialize, Serialize};

use crate::{
    EXIT_REFUSED, Error, Result,
    agent::Engagement,
    boundary::{Boundary, Starting},
    ending,
    streams::Wiring,
    supervisor::Supervisor,
};

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// `below` is the directory in the worktree to start in. A shell opens even when `setup` fails.
    Command {
        argv: Vec<OsString>,
        below: PathBuf,
        is_shell: bool,
    },
    Agent(Box<Engagement>),
}

impl Errand {
    pub fn announce(&self, supervisor: &Supervisor<'_>) -> Result<()> {
        if let Self::Agent(engagement) = self {
            engagement.announce(supervisor)
        } else {
            Ok(())
        }
    }
}

pub struct Bench<'a> {
    pub boundary: &'a dyn Boundary,
    pub view: &'a View,
    /// An enclosure that is being built already.
    pub early: Option<Starting<'a>>,
    /// Makes the streams of the command, or with true of what runs beside it.
    pub wiring: &'a dyn Fn(bool) -> Wiring,
}

impl Bench<'_> {
    pub async fn work(mut self, supervisor: &mut Supervisor<'_>, ticket: &mut Ticket, errand: Errand) -> Result<End> {
        let is_shell = matches!(errand, Errand::Command { is_shell: true, .. });
        if let Some(end) = self.set_up(supervisor, ticket, is_shell).await? {
            return Ok(end);
        }
        match errand {
            Errand::Agent(engagement) => engagement.work(supervisor, self.boundary, ticket).await,
            Errand::Command { argv, below, .. } => self.command(supervisor, ticket, argv, below, false).await,
        }
    }

    async fn command(
        &mut self,
        supervisor: &mut Supervisor<'_>,
        ticket: &Ticket,
        argv: Vec<OsString>,
        below: PathBuf,
        aside: bool,
    ) -> Result<End> {
        let program = argv
            .first()
            .map(|program| program.to_string_lossy().into_owned())
            .unwrap_or_default();
        let sandbox = self
            .early
            .take()
            .map_or_else(|| self.boundary.start(ticket, self.view), Ok)?()?;
        let finished = supervisor
            .run(sandbox, supervisor.job(argv, &below), (self.wiring)(aside), None)
            .await?;
        Ok(ending::of_command(
            &finished,
            &program,
            &supervisor.context.policy.limits,
        ))
    }

    /// Runs `setup` if it has never succeeded in this ticket. Returns the run's end if it cannot go on.
    async fn set_up(
        &mut self,
        supervisor: &mut Supervisor<'_>,
        ticket: &mut Ticket,
        is_shell: bool,
    ) -> Result<Option<End>> {
        let context = supervisor.context;
        let Some(setup) = context
            .policy
            .setup
            .as_ref()
            .map(|setup| &setup.value)
            .filter(|_| ticket.state.set_up_with.is_none())
        else {
            return Ok(None);
        };
        (context.talk)(&format!("setup: {}", one_line(setup, 100)));
        let argv = vec!["/bin/sh".into(), "-c".into(), setup.into()];
        match self.command(supervisor, ticket, argv, PathBuf::new(), true).await? {
            End {
                status: Status::Done, ..
            } => {
                ticket.state.set_up_with = Some(setup.clone());
                Ok(ticket.save().map(|()| None)?)
            }
            End {
                status: Status::Failed, ..
            } if is_shell => supervisor
                .warn("setup failed, and will run again next time".to_owned())
                .map(|()| None),
            End {
                status: Status::Failed,
                exit,
                reason: None,
            } => {
                let status = exit.unwrap_or(EXIT_REFUSED);
                Err(Error::Refused(format!(
                    "setup failed with status {status}, so nothing else ran. Mend `setup` and run again"
                )))
            }
            other => Ok(Some(other)),
        }
    }
}
