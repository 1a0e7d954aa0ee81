//! Takes a ticket over from whoever had it last, and makes it ready.

use jiff::Timestamp;
use orion_journal::{End, Journal, Status};
use orion_policy::TicketKey;
use orion_workspace::{Error, Holder, Lock, Project, RunEntry, Ticket};

use crate::{
    Context, Result, Scope,
    away::{self, Away},
    boundary::Local,
};

/// Locks a ticket, and ends the record of a run that died holding it.
pub fn lock(project: &Project, key: &TicketKey, holder: &Holder) -> Result<Lock> {
    let lock = Lock::take(project, key)?;
    if let Some(ticket) = project.ticket(key)?
        && let Some(away) = Away::of(&ticket)?
    {
        return Err(away.refusal(&ticket));
    }
    if let Some(run) = lock.abandoned_by.as_ref().and_then(|holder| holder.run.as_ref()) {
        close_abandoned(project, key, run)?;
    }
    lock.sign(holder)?;
    Ok(lock)
}

fn close_abandoned(project: &Project, key: &TicketKey, run: &str) -> Result<()> {
    let key = project
        .ticket(key)?
        .map_or_else(|| key.clone(), |ticket| ticket.key().clone());
    let interrupted = End {
        status: Status::Interrupted,
        exit: None,
        reason: Some("Orion was killed, or the machine went down".to_owned()),
    };
    let Some(end) = Journal::close_abandoned(&project.journal(), run, key.as_str(), interrupted)? else {
        return Ok(());
    };
    Ok(project.update_task(|task| {
        if let Some(entry) = task.runs.iter().find(|entry| entry.id == run) {
            task.record(RunEntry {
                status: end.status,
                exit: end.exit,
                ended: Some(Timestamp::now()),
                ..entry.clone()
            });
        }
    })?)
}

/// Finishes what a killed Orion left undone in a ticket, unless it is busy. Returns the ticket as it then is.
pub fn settle(context: &Context, ticket: Ticket) -> Result<Ticket> {
    if Away::of(&ticket)?.is_some() {
        if let Err(error) = away::collect(context, ticket.clone(), false) {
            (context.talk)(&format!("warning: there is no news of {}: {error}", ticket.key()));
        }
        return Ok(ticket.project.ticket(ticket.key())?.unwrap_or(ticket));
    }
    let (project, key) = (&ticket.project, ticket.key());
    let operator_has_committed = ticket.tip(&context.git)? != ticket.state.synced;
    if Lock::holder(project, key).is_some()
        || !(Lock::is_abandoned(project, key) || ticket.has_news()? || operator_has_committed)
    {
        return Ok(ticket);
    }
    let lock = match lock(project, key, &Holder::new("orion", None)) {
        Err(crate::Error::Workspace(Error::Busy { .. })) => return Ok(ticket),
        lock => lock?,
    };
    let mut ticket = project.ticket(key)?.unwrap_or(ticket.clone());
    let boundary = Local::new(context)?;
    let mut warnings = recover(context, &boundary, &mut ticket, &lock)?;
    // Until the store has the operator's commits, their files would be listed as uncommitted.
    if operator_has_committed {
        let prepared = ticket.prepare(&context.git, &boundary, &lock, None, &context.policy.filesystem);
        warnings.extend(prepared.unwrap_or_else(|error| vec![error.to_string()]));
    }
    warnings
        .iter()
        .for_each(|warning| (context.talk)(&format!("warning: {warning}")));
    lock.release()?;
    Ok(ticket)
}

/// Brings back what an earlier run left in the store. Returns warnings.
pub fn recover(context: &Context, boundary: &Local<'_>, ticket: &mut Ticket, lock: &Lock) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    ticket.mend_links(lock)?;
    if ticket.restore_worktree(&context.git, lock, &context.policy.filesystem)? {
        warnings.push(format!(
            "the worktree was gone, so {} was checked out again",
            ticket.key().branch()
        ));
    }
    match ticket.hand_back(&context.git, boundary, lock) {
        // A store that cannot be read must not lock the operator out of the shell in which they could mend it.
        Err(error @ Error::Store { .. }) => warnings.push(error.to_string()),
        other => warnings.extend(
            other?
                .into_iter()
                .flat_map(|back| back.kept)
                .map(|kept| format!("an earlier run left {kept}")),
        ),
    }
    Ok(warnings)
}

/// The ticket, made if it is new, with warnings for the operator.
pub fn open(
    context: &Context,
    boundary: &Local<'_>,
    scope: &Scope,
    key: &TicketKey,
    lock: &Lock,
) -> Result<(Ticket, Vec<String>)> {
    let (git, filesystem) = (&context.git, &context.policy.filesystem);
    let Some(mut ticket) = scope.project.ticket(key)? else {
        return Ok(Ticket::create(
            &scope.project,
            git,
            lock,
            key,
            &scope.source()?,
            filesystem,
        )?);
    };
    let mut warnings = recover(context, boundary, &mut ticket, lock)?;
    warnings.extend(ticket.prepare(git, boundary, lock, scope.source().ok().as_ref(), filesystem)?);
    Ok((ticket, warnings))
}

/// Holds a ticket for one of Orion's own steps, and brings back what that commits.
pub fn with_ticket<T>(
    context: &Context,
    scope: &Scope,
    key: &TicketKey,
    step: impl FnOnce(&mut Ticket, &Local<'_>) -> Result<T>,
) -> Result<(Ticket, T)> {
    let (boundary, lock) = (
        Local::new(context)?,
        lock(&scope.project, key, &Holder::new("orion", None))?,
    );
    let (mut ticket, warnings) = open(context, &boundary, scope, key, &lock)?;
    warnings
        .iter()
        .for_each(|warning| (context.talk)(&format!("warning: {warning}")));
    let answer = step(&mut ticket, &boundary)?;
    ticket.hand_back(&context.git, &boundary, &lock)?;
    lock.release()?;
    Ok((ticket, answer))
}
