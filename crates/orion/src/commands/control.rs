//! `orion stop`, `orion reset` and `orion approve`. They work even while a configuration file is broken.

use orion_host::Operator;
use orion_run::{
    Context, Result, Scope, away,
    control::{self, Approvals, Hold},
    history,
};
use orion_workspace::Ticket;

use crate::{
    cli::Approve,
    output::{print, talk},
};

fn ticket(project: Option<&str>, key: &str) -> Result<Ticket> {
    let key = key.parse()?;
    Scope::find(&Operator::current()?, project, Some(&key))?.ticket(&key)
}

pub fn stop(project: Option<&str>, key: &str) -> Result<u8> {
    let ticket = ticket(project, key)?;
    let on_an_engine = || {
        let context = Context::unconfigured(Operator::current()?, Some(&Scope::of(ticket.project.clone())?), talk());
        away::collect(&context, ticket.clone(), true)
    };
    let state = if control::stop(&ticket)? | on_an_engine()? {
        "has stopped, and its work is kept"
    } else {
        "is not running"
    };
    print(&format!("{} {state}.", ticket.key())).map(|()| 0)
}

pub fn reset(project: Option<&str>, key: &str) -> Result<u8> {
    let ticket = ticket(project, key)?;
    let last_run = history::latest_runs(&ticket.project)?.remove(&ticket.key().folded());
    let state = match Hold::lift(&ticket)? {
        true if last_run.as_ref().is_none_or(history::can_resume) => {
            "can run again. To continue its conversation, add --resume"
        }
        true => "can run again",
        false => "is not on hold",
    };
    print(&format!("{} {state}.", ticket.key())).map(|()| 0)
}

pub fn approve(project: Option<&str>, arguments: &Approve) -> Result<u8> {
    let ticket = ticket(project, &arguments.key)?;
    let call = Approvals::grant(&ticket, &arguments.id)?;
    print(&format!(
        "The gate will let this through once in {}, in this run or a later one:\n  {}",
        ticket.key(),
        call.subject
    ))
    .map(|()| 0)
}
