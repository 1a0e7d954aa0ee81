//! What can go wrong in a workspace, each with its way forward.

use std::{io, path::PathBuf};

use orion_policy::TicketKey;

use crate::Holder;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),
    #[error("git is not on your PATH. Install it: sudo apt install git")]
    NoGit,
    #[error("git failed while {doing}: {said}")]
    Git { doing: &'static str, said: String },
    #[error("{} has no commits yet, so a ticket has nothing to start from. Make one: git commit --allow-empty -m \"Start\"", .0.display())]
    NoCommits(PathBuf),
    #[error("{} is not a git repository. Give --repo a checkout or a URL, or leave it out for a new project", .0.display())]
    NotARepository(PathBuf),
    #[error("the checkout of this project, {}, is gone. Restore it, or run from where it is now", .0.display())]
    CheckoutGone(PathBuf),
    #[error("{key} is busy: {holder}. Wait for it, watch it with `orion log {key} --follow`, or use another key")]
    Busy { key: TicketKey, holder: Holder },
    #[error("{} has format version {found}, from a later Orion. Upgrade Orion to open it", path.display())]
    Newer { path: PathBuf, found: u64 },
    #[error("{} is damaged ({cause}). Restore it from a backup, or move it away", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} exists but belongs to no ticket, and may hold work. Move it away or use another key", .0.display())]
    InTheWay(PathBuf),
    #[error("the worktree {} is not on {branch}. Go back with: git -C {} switch {branch}", path.display(), path.display())]
    OffBranch { path: PathBuf, branch: String },
    #[error("you are halfway through a merge, rebase or pick in {}. Finish or abort it there, then run again", .0.display())]
    Unfinished(PathBuf),
    #[error("{} is not the file that Orion wrote. Put this one line in it: gitdir: {}", path.display(), admin.display())]
    GitFileChanged { path: PathBuf, admin: PathBuf },
    #[error(
        "cannot {doing} in {key}'s private git store: {said}. Nothing was removed; look with: orion sandbox {key} --shell"
    )]
    Store {
        doing: &'static str,
        key: TicketKey,
        said: String,
    },
    #[error("cannot update your branch {branch}: {problem}")]
    CannotDeliver { branch: String, problem: &'static str },
    #[error("{} has no remote named origin. Add one: git remote add origin URL", .0.display())]
    NoOrigin(PathBuf),
    /// The sandbox for one of Orion's own scripts did not start.
    #[error("{0}")]
    Sandbox(String),
    /// The sandbox for a step did not start, or was lost.
    #[error(transparent)]
    StepNotRun(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn step_not_run(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::StepNotRun(Box::new(cause))
    }
}
