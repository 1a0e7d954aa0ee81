//! `orion take` and `orion sandbox prune`: what happens to a ticket's work after its runs.

use std::path::PathBuf;

use orion_policy::{TicketKey, text::count};
use orion_workspace::{Holder, Oid, Range, Ticket};
use serde::Serialize;

use crate::{Context, Error, Result, Scope, boundary::Local, integrate, opening};

#[derive(Debug, Serialize)]
pub struct Taken {
    pub branch: String,
    pub tip: Oid,
    pub commits: u64,
    pub repository: String,
}

pub fn refuse_protected(context: &Context, range: &Range<'_>, branch: &str) -> Result<()> {
    let key = if branch == integrate::BRANCH {
        integrate::WORK_KEY
    } else {
        branch.trim_start_matches("orion/")
    };
    let refusal = |paths| {
        format!(
            "{branch} changes protected paths: {paths}. Read those changes (orion review {key} --diff), then add --accept-protected"
        )
    };
    range
        .protected(&context.policy.filesystem)?
        .map_or(Ok(()), |paths| Err(Error::Refused(refusal(paths))))
}

/// With `wip`, uncommitted work becomes a last commit first.
pub fn ticket(context: &Context, scope: &Scope, key: &TicketKey, wip: bool, accept_protected: bool) -> Result<Taken> {
    let (boundary, mut ticket) = (Local::new(context)?, opening::settle(context, scope.ticket(key)?)?);
    if wip {
        ticket = opening::with_ticket(context, scope, key, |ticket, boundary| {
            Ok(ticket.save_work(boundary, "WIP: uncommitted work")?)
        })?
        .0;
    }
    let (key, branch) = (ticket.key(), ticket.key().branch());
    let range = ticket.range(&context.git)?;
    let taken = deliver(
        context,
        scope,
        &boundary,
        &range,
        branch,
        accept_protected,
        std::slice::from_ref(&ticket),
    )?;
    let dirt = match ticket.uncommitted_changes(&boundary) {
        Ok(dirt) if wip => dirt.first().map(|change| {
            format!(
                "the changes in {} stayed behind, as a submodule or nested repository holds them",
                change.path
            )
        }),
        Ok(dirt) => (!dirt.is_empty()).then(|| {
            format!(
                "{} stayed behind. To bring that too: orion take {key} --wip",
                count(dirt.len() as u64, "uncommitted change")
            )
        }),
        Err(error) => Some(error.to_string()),
    };
    let stray = ticket
        .state
        .stray
        .iter()
        .map(|kept| format!("not on the branch: {kept}"));
    dirt.into_iter()
        .chain(stray)
        .for_each(|warning| (context.talk)(&format!("warning: {warning}")));
    Ok(taken)
}

pub fn integrated(context: &Context, scope: &Scope, accept_protected: bool) -> Result<Taken> {
    let none = || Error::Refused("nothing has been integrated here yet. Start with: orion integrate KEY...".to_owned());
    let range = integrate::result(context, scope)?.ok_or_else(none)?;
    deliver(
        context,
        scope,
        &Local::new(context)?,
        &range,
        integrate::BRANCH.to_owned(),
        accept_protected,
        &scope.tickets()?,
    )
}

fn deliver(
    context: &Context,
    scope: &Scope,
    boundary: &Local<'_>,
    range: &Range<'_>,
    branch: String,
    accept_protected: bool,
    stores: &[Ticket],
) -> Result<Taken> {
    if !accept_protected {
        refuse_protected(context, range, &branch)?;
    }
    let (git, project, to) = (&context.git, &scope.project, scope.source()?);
    if let missing @ 1.. = project.deliver_lfs(git, boundary, &to, &range.tip, stores)? {
        (context.talk)(&format!(
            "warning: the content of {} is neither here nor in the ticket",
            count(missing, "LFS file")
        ));
    }
    project.deliver(git, &to, &branch, &range.tip)?;
    let commits = git.count(&project.repo(), &range.tip, &[&range.from])?;
    Ok(Taken {
        branch,
        tip: range.tip.clone(),
        commits,
        repository: to.root.to_string_lossy().into_owned(),
    })
}

#[derive(Debug, Serialize)]
pub struct Decision {
    pub key: TicketKey,
    /// In a dry run, whether it would be.
    pub removed: bool,
    pub reason: String,
    pub recovery_ref: Option<String>,
    pub archive: Option<PathBuf>,
}

pub fn prune(context: &Context, scope: &Scope, key: &TicketKey, force: bool, dry_run: bool) -> Decision {
    let mut decision = Decision {
        key: key.clone(),
        removed: false,
        reason: String::new(),
        recovery_ref: None,
        archive: None,
    };
    if let Err(error) = decide(context, scope, force, dry_run, &mut decision) {
        (decision.removed, decision.reason) = (false, error.to_string());
    }
    decision
}

fn decide(context: &Context, scope: &Scope, force: bool, dry_run: bool, decision: &mut Decision) -> Result<()> {
    let (git, project, boundary) = (&context.git, &scope.project, Local::new(context)?);
    let lock = opening::lock(project, &decision.key, &Holder::new("orion sandbox prune", None))?;
    let mut ticket = scope.ticket(&decision.key)?;
    opening::recover(context, &boundary, &mut ticket, &lock)?;

    let work = merge_targets(context, scope, &ticket)
        .and_then(|targets| Ok(ticket.unsaved_work(git, &boundary, &lock, &targets)?));
    (decision.removed, decision.reason) = match work {
        Ok(None) => (true, "it is idle, clean and merged".to_owned()),
        Ok(Some(work)) if force => (true, format!("forced, although {work}")),
        Ok(Some(work)) => (false, work),
        Err(error) => (force, error.to_string()),
    };
    if decision.removed && !dry_run {
        decision.archive = force.then(|| ticket.archive(&boundary)).transpose()?;
        decision.recovery_ref = Some(ticket.remove(git, &lock)?);
    }
    Ok(lock.release()?)
}

/// The branch that `orion take` makes is not among these: taken is not merged.
fn merge_targets(context: &Context, scope: &Scope, ticket: &Ticket) -> Result<Vec<Oid>> {
    let mut targets: Vec<Oid> = integrate::result(context, scope)?
        .map(|range| range.tip)
        .into_iter()
        .collect();
    if let Ok(source) = scope.source() {
        let branches = ticket
            .state
            .base_branch
            .iter()
            .chain(&ticket.state.default_branch)
            .map(String::as_str)
            .chain(["main", "master"]);
        for name in branches
            .filter(|branch| *branch != ticket.key().branch())
            .flat_map(|branch| ["heads", "remotes/origin"].map(|kind| format!("refs/{kind}/{branch}")))
        {
            targets.extend(
                scope
                    .project
                    .fetch_branch(&context.git, &source, &name)?
                    .filter(|tip| !targets.contains(tip)),
            );
        }
    }
    Ok(targets)
}
