//! What a run needs of whatever confines it. [`Local`] is this machine's sandbox, and `away` has an engine's container.

mod jail;
mod local;

use std::{
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use local::Local;
use orion_gateway::LoopbackPorts;
use orion_jail::{Ending, Job, LimitHits, ProcessEvent, Stdio};
use orion_policy::{machine::Variables, mounts::View};
use orion_workspace::{StepOutput, StepRunner, Ticket};
use rustix::process::Signal;

use crate::Result;

/// One of Orion's own scripts can be held up by what a run left behind, such as a filter that never returns.
pub const SCRIPT_DEADLINE: Duration = Duration::from_secs(600);

pub trait Boundary: StepRunner {
    /// What a ticket's command sees.
    fn view(&self, ticket: &Ticket) -> View;

    /// The variables of a ticket's command, less those that lead to the entrance.
    fn environment(&self, ticket: &Ticket) -> Variables;

    /// The same for all enclosures of one run.
    fn entrance(&self) -> Result<&LoopbackPorts>;

    fn start<'a>(&'a self, ticket: &Ticket, view: &'a View) -> Result<Starting<'a>>;
}

/// Waits for an enclosure that is being built. The caller can do other work first.
pub type Starting<'a> = Box<dyn FnOnce() -> Result<Box<dyn Enclosure>> + 'a>;

/// A checked place for one command. Dropping it ends every process inside.
pub trait Enclosure {
    /// What its check found.
    fn found(&self) -> orion_journal::Boundary;

    /// Fails unless the check passed.
    fn verdict(&self) -> Result<()>;

    /// Its network namespace, if Orion can make sockets there.
    fn network(&self) -> Option<Arc<dyn orion_gateway::NetworkNamespace>>;

    fn files(&self) -> Arc<dyn Files>;

    fn run(&self, job: Job, stdio: Stdio) -> Result<Arc<dyn Steering>>;

    fn limit_hits(&self) -> LimitHits;
}

/// Paths as the command sees them.
pub trait Files: Send + Sync {
    fn read_link(&self, path: &Path) -> Option<PathBuf>;

    /// The start of a regular file.
    fn read_start(&self, path: &Path) -> Option<String>;
}

pub trait Steering: Send + Sync {
    /// Blocks until the next notice. A `Started` may bring a pty's master.
    fn next(&self) -> (ProcessEvent, Option<OwnedFd>);

    /// Signals the command's process group, as a terminal would.
    fn signal(&self, signal: Signal);

    fn signal_all(&self, signal: Signal);

    /// Ends everything inside at once.
    fn kill(&self);
}

pub fn script_output(ending: &Ending, stdout: std::fs::File, said: String) -> StepOutput {
    let failure = (*ending != Ending::Exited(0)).then(|| {
        if said.trim().is_empty() {
            format!("git ended with {ending:?}")
        } else {
            said
        }
    });
    StepOutput { stdout, failure }
}
