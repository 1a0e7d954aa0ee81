//! Rebuilds a ticket's state from the log, the clone's refs and the ticket's other files. It writes nothing.

use std::{io, path::Path};

use jiff::Timestamp;
use orion_journal::{Handback, Kind, Reader, RunRecord, TicketOrigin};
use orion_policy::TicketKey;

use crate::{
    error::{Error, Result},
    files::{is_plain_directory, is_plain_file, names_in, walk},
    git::{
        oid::Oid,
        ref_files::{LooseRef, RefFiles},
    },
    origins::{DETACHED_BASE, UPSTREAM_REPOSITORY},
    project::layout::Project,
    ticket::{DIVERGED, SHOWN_DIR, STATE_FILE, STORE_DIR, TicketState, base_ref, branch_ref},
};

/// The result says that the clone and the store last shared the base. That is the one guess under which the next
/// hand-back can only move the branch forward or keep both sides, and it finds out the rest.
pub fn rebuild_state(project: &Project, key: &TicketKey) -> Result<TicketState> {
    let dir = project.tickets_dir().join(key.lowercase());
    let runs = runs_of(project, key)?;
    let key = spelling(project, key, &runs)?;
    let upstream = PublishedUpstream::read(&dir)?;
    let first_entry = project.refs().reflog(&branch_ref(&key))?.into_iter().next();

    let kept_base = project.refs().last_known(&base_ref(&key))?;
    let logged = logged_origin(&runs, kept_base.as_ref());
    let base = kept_base
        .or_else(|| Oid::parse(&logged?.base))
        .or_else(|| Some(first_entry.as_ref()?.new.clone()))
        .or_else(|| upstream.tip.clone());
    let Some(base) = base else {
        return Err(Error::CannotRebuild {
            path: dir.join(STATE_FILE),
            worktree: project.worktrees().join(key.as_str()),
        });
    };

    let branch_created = first_entry.and_then(|entry| entry.time);
    let mut state = TicketState::at_base(key, base, branch_created.unwrap_or(Timestamp::UNIX_EPOCH));
    match logged {
        Some(origin) => {
            state.created = origin.created;
            state.base_branch.clone_from(&origin.base_branch);
            state.default_branch.clone_from(&origin.default_branch);
        }
        None => state.base_branch = upstream.branch,
    }
    if let Some(tip) = upstream.tip {
        state.upstream = tip;
    }
    state.modules = submodule_git_dirs(&dir.join(STORE_DIR));
    // The store does not have these any more, so no hand-back would find them again.
    for handback in logged_handbacks(project, &state)? {
        let diverged = handback.kept.into_iter().filter(|kept| kept.found == DIVERGED);
        state.stray.extend(diverged);
    }
    Ok(state)
}

/// The hand-backs of this ticket, oldest first, without those of a pruned one that had its key.
pub fn logged_handbacks(project: &Project, state: &TicketState) -> io::Result<Vec<Handback>> {
    let mut handbacks = Vec::new();
    for run in runs_of(project, &state.key)? {
        if run.started < state.created {
            continue;
        }
        for event in Reader::open(&project.journal().events(&run.id))?.records() {
            if let Kind::Handback(handback) = event?.kind {
                handbacks.push(handback);
            }
        }
    }
    Ok(handbacks)
}

fn runs_of(project: &Project, key: &TicketKey) -> io::Result<Vec<RunRecord>> {
    let mut runs = orion_journal::runs(&project.journal())?;
    runs.retain(|run| key.matches(&run.key));
    Ok(runs)
}

/// What the latest run recorded. If it names another base than the clone does, it was a pruned ticket's run.
fn logged_origin<'a>(runs: &'a [RunRecord], kept_base: Option<&Oid>) -> Option<&'a TicketOrigin> {
    let origin = runs.iter().rev().find_map(|run| run.start.ticket.as_ref())?;
    let is_this_ticket = kept_base.is_none_or(|base| base.as_str() == origin.base);
    is_this_ticket.then_some(origin)
}

/// The key in the case that its worktree and branch have. The ticket's own directory is in lower case.
fn spelling(project: &Project, key: &TicketKey, runs: &[RunRecord]) -> io::Result<TicketKey> {
    let mut names = names_in(&project.admin_dirs())?;
    names.extend(names_in(&project.worktrees())?);
    names.extend(runs.last().map(|run| run.key.clone()));
    let spelled = names.iter().find(|name| key.matches(name));
    Ok(spelled
        .and_then(|name| name.parse().ok())
        .unwrap_or_else(|| key.clone()))
}

/// What the repository that is `origin` inside says. A run can only read it.
#[derive(Default)]
struct PublishedUpstream {
    branch: Option<String>,
    tip: Option<Oid>,
}

impl PublishedUpstream {
    fn read(ticket_dir: &Path) -> io::Result<Self> {
        let refs = RefFiles(ticket_dir.join(SHOWN_DIR).join(UPSTREAM_REPOSITORY));
        let LooseRef::Symbolic(name) = refs.loose("HEAD")? else {
            return Ok(Self::default());
        };
        let branch = name
            .strip_prefix("refs/heads/")
            .filter(|branch| *branch != DETACHED_BASE);
        Ok(Self {
            branch: branch.map(str::to_owned),
            tip: refs.last_known(&name)?,
        })
    }
}

/// The git directories below the store's `modules`. A run has had them, so no file is read and no link is followed.
fn submodule_git_dirs(store: &Path) -> Vec<String> {
    let is_git_dir = |dir: &Path| is_plain_file(&dir.join("HEAD")) && is_plain_directory(&dir.join("objects"));
    // The directory is missing unless there are submodules, and what the host cannot read no step could read either.
    let entries = walk(&store.join("modules")).flatten();
    entries
        .filter(|entry| entry.file_type().is_dir() && is_git_dir(entry.path()))
        .filter_map(|entry| Some(entry.path().strip_prefix(store).ok()?.to_str()?.to_owned()))
        .collect()
}
