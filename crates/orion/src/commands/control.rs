//! `orion stop`, `orion reset` and `orion approve`. They work even while a configuration file is broken.

use orion_context::{Context, Scope};
use orion_host::Operator;
use orion_run::Hold;
use orion_ticket::{history, steering};
use orion_workspace::Ticket;

use crate::{
    cli::Approve,
    error::Result,
    exit,
    output::{print, shared_say},
};

pub fn stop(project: Option<&str>, key: &str) -> Result<u8> {
    let (context, ticket) = open_ticket(project, key)?;
    let was_running = steering::stop(&context, &ticket)?;

    let state = if was_running {
        "has stopped, and its work is kept"
    } else {
        "is not running"
    };
    print(&format!("{} {state}.", ticket.key()))?;
    Ok(exit::SUCCESS)
}

pub fn reset(project: Option<&str>, key: &str) -> Result<u8> {
    let (_, ticket) = open_ticket(project, key)?;
    let last_run = history::latest_runs(&ticket.project)?.remove(&ticket.key().lowercase());
    let was_on_hold = Hold::lift(&ticket)?;

    let state = if !was_on_hold {
        "is not on hold"
    } else if last_run.as_ref().is_none_or(history::can_resume) {
        "can run again. To continue its conversation, add --resume"
    } else {
        "can run again"
    };
    print(&format!("{} {state}.", ticket.key()))?;
    Ok(exit::SUCCESS)
}

pub fn approve(project: Option<&str>, arguments: &Approve) -> Result<u8> {
    let (context, ticket) = open_ticket(project, &arguments.key)?;
    let command = steering::approve(&context, &ticket, &arguments.id)?;

    let key = ticket.key();
    print(&format!(
        "The gate will let this through once in {key}, in this run or a later one:\n  {command}"
    ))?;
    Ok(exit::SUCCESS)
}

fn open_ticket(project: Option<&str>, key: &str) -> Result<(Context, Ticket)> {
    let key = key.parse()?;
    let operator = Operator::current()?;
    let scope = Scope::find(&operator, project, Some(&key))?;
    let context = Context::unconfigured(operator, Some(&scope), shared_say());
    let ticket = scope.ticket(&key)?;
    Ok((context, ticket))
}
