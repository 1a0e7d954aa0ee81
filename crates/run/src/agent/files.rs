//! An agent's files: the curated configuration, its directory in a ticket, and the conversation that `--resume` continues.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_agents::{Agent, LaunchPlan, toolkit};
use orion_policy::mounts::{Mount, Source};
use orion_workspace::{Ticket, read_json, write_atomically, write_json};
use serde::{Deserialize, Serialize};

use crate::{Context, Result};

const VERSION: u64 = 1;

/// `conversation.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Conversation {
    version: u64,
    pub agent: Agent,
    pub id: String,
    pub model: Option<String>,
    /// A conversation that began as a fix stays one, with its tests shielded.
    pub is_a_fix: bool,
    first_prompt: Option<String>,
}

fn new_id() -> String {
    let [a, b, c, d, e] = [32, 16, 12, 12, 48].map(|bits| fastrand::u64(..1 << bits));
    format!("{a:08x}-{b:04x}-4{c:03x}-8{d:03x}-{e:012x}")
}

impl Conversation {
    pub fn new(agent: Agent) -> Self {
        Self {
            version: VERSION,
            agent,
            id: new_id(),
            model: None,
            is_a_fix: false,
            first_prompt: None,
        }
    }

    pub fn of(ticket: &Ticket) -> Result<Option<Self>> {
        Ok(read_json(&ticket.dir().join("conversation.json"), VERSION)?)
    }

    pub fn save(&self, ticket: &Ticket) -> Result<()> {
        Ok(write_json(&ticket.dir().join("conversation.json"), self)?)
    }

    /// Holds the id of the last conversation in which the model answered.
    pub fn answered_mark(ticket: &Ticket) -> PathBuf {
        ticket.dir().join("answered")
    }

    /// An agent may have saved nothing of a conversation that the model never answered.
    pub fn is_under_way(&self, ticket: &Ticket) -> io::Result<bool> {
        let mark = Self::answered_mark(ticket);
        Ok(mark.exists() && fs::read(mark)? == self.id.as_bytes())
    }

    /// Takes a new id, and returns all that the model has yet to be told.
    pub fn start_over(&mut self, prompt: Option<String>) -> String {
        let earlier = self.first_prompt.take();
        let added = prompt.filter(|prompt| earlier.as_ref().is_none_or(|first| !first.ends_with(prompt)));
        let whole = earlier.into_iter().chain(added).collect::<Vec<_>>().join("\n\n");
        (self.id, self.first_prompt) = (new_id(), Some(whole.clone()));
        whole
    }
}

/// Brings `$ORION_HOME/agent-config` up to date with this release's toolkit. The operator's additions stay.
fn curate(orion_home: &Path) -> io::Result<PathBuf> {
    let dir = orion_home.join("agent-config");
    toolkit::FILES
        .iter()
        .try_for_each(|(name, content)| refresh(&dir.join(name), content))?;
    Ok(dir)
}

fn refresh(path: &Path, content: &str) -> io::Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == content.as_bytes()) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    write_atomically(path, content.as_bytes())
}

/// Clears a name in a directory that a run can write, without following what a run may have put there.
pub fn clear(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Writes an agent's files and returns their mounts. `own` is the operator's configuration, for a run that inherits it.
///
/// The directory is the ticket's and writable, for conversations. Settings, skills and agents in it are read-only.
pub fn install(
    context: &Context,
    ticket: &Ticket,
    agent: Agent,
    plan: &LaunchPlan,
    own: Option<&Path>,
) -> Result<Vec<Mount>> {
    let (dir, curated) = (
        ticket.dir().join("agents").join(agent.name),
        curate(&context.operator.orion_home)?,
    );
    fs::create_dir_all(&dir)?;
    plan.managed
        .iter()
        .try_for_each(|(name, content)| refresh(&ticket.shown().join(name), content))?;
    for (name, content) in &plan.state {
        clear(&dir.join(name)).and_then(|()| fs::File::create_new(dir.join(name))?.write_all(content.as_bytes()))?;
    }
    for (name, target) in &plan.links {
        clear(&dir.join(name)).and_then(|()| fs::os::unix::fs::symlink(target, dir.join(name)))?;
    }
    let mut shown = Vec::new();
    for (name, content) in &plan.settings {
        let source = ticket.shown().join("settings").join(name);
        refresh(&source, content)?;
        shown.push((PathBuf::from(name), source));
    }
    for name in if own.is_some() {
        agent.inheritable_entries
    } else {
        agent.curated_entries
    } {
        let name = PathBuf::from(name);
        let theirs = own.and_then(|own| own.join(&name).canonicalize().ok());
        let theirs = theirs.filter(|real| {
            !context.machine.is_off_limits(real)
                && !context.machine.credentials.iter().any(|it| it.real.starts_with(real))
        });
        shown.extend(
            theirs
                .or_else(|| Some(curated.join(&name)).filter(|path| path.exists()))
                .map(|source| (name, source)),
        );
    }
    let inside = PathBuf::from(ticket.places().agent());
    let mut mounts = vec![Mount::new(
        &inside,
        Source::Writable(dir.clone()),
        "the agent's configuration",
    )];
    for (name, source) in shown {
        clear(&dir.join(&name))?;
        mounts.push(Mount::new(
            inside.join(name),
            Source::ReadOnly(source),
            "the agent's configuration",
        ));
    }
    Ok(mounts)
}
