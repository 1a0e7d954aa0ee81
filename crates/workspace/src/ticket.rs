//! A ticket: where its parts are, and what Orion remembers of it.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use fs_err as fs;
use jiff::Timestamp;
use orion_journal::{Kept, TicketOrigin};
use orion_policy::{
    Places, TicketKey,
    mounts::{Mount, Source},
    text::printable,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Access, Error, Git, Lock, Oid, Project, Result,
    checkout::pointer,
    files::{read_json, write_json, write_new},
    seatbelt::STORE_GUARD,
    store,
};

pub const VERSION: u64 = 1;

/// `ticket.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketState {
    pub version: u64,
    pub key: TicketKey,
    pub created: Timestamp,
    /// The commit that the ticket started from.
    pub base: Oid,
    /// The user's branch at that time, unless their HEAD was detached.
    pub base_branch: Option<String>,
    /// The default branch of the user's `origin`, if their repository knows it.
    pub default_branch: Option<String>,
    /// The base branch's tip when Orion last looked, which the ticket can fetch.
    pub upstream: Oid,
    /// Changes whenever that branch may have moved.
    pub upstream_stamp: String,
    /// The last tip that the clone and the private store were known to share.
    pub synced: Oid,
    /// False while the store has yet to be given `synced`.
    pub store_is_current: bool,
    /// The store's refs at the last hand-back. While they look the same, no git has to run.
    pub store_stamp: String,
    /// The rules under which secrets were left out.
    pub secrets_stamp: String,
    /// Commits in the store that are not on the ticket's branch.
    pub stray: Vec<Kept>,
    /// What the store has checked out, if that is not the ticket's branch.
    pub checked_out: Option<String>,
    /// The git directories of its submodules, below the store.
    pub modules: Vec<String>,
    /// The `setup` command that has succeeded here.
    pub set_up_with: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Ticket {
    pub project: Project,
    pub state: TicketState,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Commit {
    pub id: Oid,
    pub author: String,
    pub subject: String,
}

impl Ticket {
    pub(crate) fn open(project: &Project, folded_key: &str) -> Result<Option<Self>> {
        let state = read_json(&project.tickets_dir().join(folded_key).join("ticket.json"), VERSION)?;
        Ok(state.map(|state| Self {
            project: project.clone(),
            state,
        }))
    }

    pub fn save(&self) -> Result<()> {
        write_json(&self.dir().join("ticket.json"), &self.state)
    }

    pub fn key(&self) -> &TicketKey {
        &self.state.key
    }

    /// What each run records of the ticket, so that its state can be rebuilt from the log.
    pub fn origin(&self) -> TicketOrigin {
        TicketOrigin {
            created: self.state.created,
            base: self.state.base.as_str().to_owned(),
            base_branch: self.state.base_branch.clone(),
            default_branch: self.state.default_branch.clone(),
        }
    }

    pub fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.key().branch())
    }

    /// Orion's state for the ticket. A run sees only the subdirectories that `mounts` names.
    pub fn dir(&self) -> PathBuf {
        self.project.tickets_dir().join(self.key().folded())
    }

    pub fn worktree(&self) -> PathBuf {
        self.project.worktrees().join(self.key().as_str())
    }

    pub fn home(&self) -> PathBuf {
        self.dir().join("home")
    }

    /// Files that Orion writes and a run can only read.
    pub fn shown(&self) -> PathBuf {
        self.dir().join("shown")
    }

    pub fn private_cache(&self) -> PathBuf {
        self.dir().join("cache")
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.dir().join("store")
    }

    /// The worktree's git directory on the host. Inside, the private store is at this path.
    pub fn admin(&self) -> PathBuf {
        self.project.git_dir().join("worktrees").join(self.key().as_str())
    }

    pub fn places(&self) -> Places {
        let id = || hex::encode(&Sha256::digest(format!("{} {}", self.key(), self.state.created))[..8]);
        orion_policy::places::seatbelt().map_or_else(Places::default, |_| Places::linked(&id()))
    }

    /// Where a run finds the private store.
    pub fn git_dir_inside(&self) -> PathBuf {
        if self.places().are_mounted() {
            self.admin()
        } else {
            self.store()
        }
    }

    /// What git needs inside. The `.git` file is read-only, so host git at the worktree's root cannot be redirected.
    pub fn mounts(&self, access: Access) -> Vec<Mount> {
        let own = |path: PathBuf| {
            if access == Access::Write {
                Source::Writable(path)
            } else {
                Source::ReadOnly(path)
            }
        };
        let (clone, places) = (self.project.git_dir(), self.places());
        let borrowed = |part| {
            Mount::new(
                Path::new(&places.objects()).join(part),
                Source::ReadOnly(clone.join(part)),
                "the clone's objects",
            )
        };
        let mut mounts = vec![
            Mount::new(self.worktree(), own(self.worktree()), "the ticket's worktree"),
            Mount::read_only(
                &self.worktree().join(".git"),
                "the worktree's link to its git directory",
            ),
            Mount::new(
                self.git_dir_inside(),
                own(self.store()),
                "the ticket's private git store",
            ),
            borrowed("objects"),
            Mount::new(
                places.ticket(),
                Source::ReadOnly(self.shown()),
                "Orion's files for the ticket",
            ),
        ];
        mounts.extend(clone.join("lfs/objects").is_dir().then(|| borrowed("lfs/objects")));
        if !places.are_mounted() {
            mounts.push(Mount::new(
                self.store().join(STORE_GUARD),
                Source::EmptyFile,
                "keeps the host's git out",
            ));
            mounts.push(Mount::new(
                places.temporary(),
                Source::Writable(self.temporary()),
                "temporary files",
            ));
        }
        mounts
    }

    /// Refuses a worktree that the operator has taken off the ticket's branch or unlinked.
    pub(crate) fn check_worktree(&self) -> Result<()> {
        let dot_git = self.worktree().join(".git");
        let target = dot_git
            .symlink_metadata()
            .ok()
            .filter(|found| found.is_file())
            .and_then(|_| pointer(&dot_git, b"gitdir: "));
        if target != Some(self.admin()) {
            return Err(Error::GitFileChanged {
                path: dot_git,
                admin: self.admin(),
            });
        }
        if self.is_being_merged() {
            return Err(Error::Unfinished(self.worktree()));
        }
        if self.is_on_branch() {
            Ok(())
        } else {
            Err(Error::OffBranch {
                path: self.worktree(),
                branch: self.key().branch(),
            })
        }
    }

    /// True while the operator is halfway through a merge or its like, whose state is in the host's index.
    pub(crate) fn is_being_merged(&self) -> bool {
        [
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "rebase-merge",
            "rebase-apply",
        ]
        .iter()
        .any(|name| self.admin().join(name).exists())
    }

    /// Points the worktree and the clone at each other, by whole paths.
    pub(crate) fn link(&self) -> Result<()> {
        let (admin, dot_git) = (self.admin(), self.worktree().join(".git"));
        write_new(&dot_git, [b"gitdir: ", admin.as_os_str().as_bytes(), b"\n"].concat())?;
        Ok(write_new(
            &admin.join("gitdir"),
            [dot_git.as_os_str().as_bytes(), b"\n"].concat(),
        )?)
    }

    /// Mends those links after a crash under Seatbelt, or after `ORION_HOME` has been moved or copied.
    pub fn mend_links(&self, _held: &Lock) -> Result<()> {
        self.end_redirect()?;
        let dot_git = self.worktree().join(".git");
        let has_moved = pointer(&self.admin().join("gitdir"), b"").is_some_and(|known| known != dot_git);
        if has_moved && dot_git.symlink_metadata().is_ok_and(|found| found.is_file()) {
            self.link()
        } else {
            Ok(())
        }
    }

    /// What to say while the store has something other than the ticket's branch checked out.
    pub fn elsewhere(&self) -> Option<String> {
        let (key, place) = (self.key(), self.state.checked_out.as_ref()?);
        Some(format!(
            "inside, {key} is on {place}, so commits there do not reach its branch. To go back: orion run {key} -- git switch {}",
            key.branch()
        ))
    }

    pub(crate) fn look(&self) -> Result<store::Look> {
        Ok(store::look(&self.store(), &self.state.modules)?)
    }

    pub(crate) fn is_on_branch(&self) -> bool {
        fs::read_to_string(self.admin().join("HEAD"))
            .is_ok_and(|head| head.trim_end().strip_prefix("ref: ") == Some(&self.branch_ref()))
    }

    /// The branch's tip in the clone. Git is started only if the ref has been packed.
    pub fn tip(&self, git: &Git) -> Result<Oid> {
        let loose = |git_dir: &Path| {
            Oid::parse(
                std::fs::read_to_string(git_dir.join(self.branch_ref()))
                    .ok()?
                    .trim_end(),
            )
        };
        match loose(&self.project.git_dir()) {
            Some(tip) => Ok(tip),
            None => match git.commit(&self.project.repo(), &self.branch_ref())? {
                Some(tip) => Ok(tip),
                None => git
                    .set_ref(&self.project.repo(), &self.branch_ref(), &self.state.synced)
                    .map(|()| self.state.synced.clone()),
            },
        }
    }

    /// The ticket's own commits, newest first. The text is safe to print.
    pub fn commits(&self, git: &Git) -> Result<Vec<Commit>> {
        let tip = self.tip(git)?;
        let arguments = [
            "log",
            "-z",
            "--no-show-signature",
            "--format=%H%x1f%an%x1f%s",
            tip.as_str(),
            "--not",
        ];
        let call = git.call(&self.project.repo(), "listing commits", &arguments);
        let log = call
            .args([self.state.base.as_str(), self.state.upstream.as_str()])
            .text()?;
        let commit = |record: &str| {
            let mut fields = record.splitn(3, '\x1f');
            Some(Commit {
                id: Oid::parse(fields.next()?)?,
                author: printable(fields.next()?),
                subject: printable(fields.next()?),
            })
        };
        Ok(log.split('\0').filter_map(commit).collect())
    }
}
