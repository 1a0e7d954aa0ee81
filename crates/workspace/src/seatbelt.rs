//! What stands in for mounts under Seatbelt: a directory of links, and a `.git` file that leads to the store for a run.

use std::{
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::mounts::{Source, View};

use crate::{Result, Ticket, checkout::pointer, prune::remove_tree};

/// A file in the store that names a common directory which does not exist, so that the host's git refuses the store even
/// while `.git` leads there. A run can neither see nor replace it.
pub(crate) const STORE_GUARD: &str = "commondir";

/// While this lives, the worktree's `.git` file leads to the private store.
pub struct Redirect(Ticket);

impl Drop for Redirect {
    fn drop(&mut self) {
        // What fails here, the next command mends.
        let _ = (self.0.end_redirect(), remove_tree(&self.0.temporary()));
    }
}

impl Ticket {
    pub(crate) fn temporary(&self) -> PathBuf {
        self.dir().join("tmp")
    }

    /// None where mounts do the same. Call it with the ticket's lock held.
    pub fn redirect(&self) -> Result<Option<Redirect>> {
        if self.places().are_mounted() {
            return Ok(None);
        }
        self.point_git_file_at(&self.store())?;
        Ok(Some(Redirect(self.clone())))
    }

    pub(crate) fn end_redirect(&self) -> io::Result<()> {
        let dot_git = self.worktree().join(".git");
        let is_a_file = dot_git.symlink_metadata().is_ok_and(|found| found.is_file());
        match is_a_file && pointer(&dot_git, b"gitdir: ") == Some(self.store()) {
            true => self.point_git_file_at(&self.admin()),
            false => Ok(()),
        }
    }

    /// It is replaced whole: without it, the host's git would look for a repository among a run's files.
    fn point_git_file_at(&self, git_dir: &Path) -> io::Result<()> {
        let draft = self.dir().join("git-file");
        fs::write(&draft, [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat())?;
        fs::rename(draft, self.worktree().join(".git"))
    }

    /// Makes a link wherever `view` has a mount at another path than its source's.
    pub fn make_links(&self, view: &View) -> io::Result<()> {
        let places = self.places();
        if places.are_mounted() {
            return Ok(());
        }
        fs::create_dir_all(self.temporary())?;
        own_directory(places.root(), fs::metadata(self.dir())?.uid())?;
        for mount in view
            .mounts
            .iter()
            .filter(|mount| mount.at.starts_with(places.root()) || mount.at.parent() == Some(self.project.dir()))
        {
            let (Source::ReadOnly(source) | Source::Writable(source) | Source::Link(source)) = &mount.source else {
                continue;
            };
            if mount.at.read_link().is_ok_and(|target| target == *source) {
                continue;
            }
            mount.at.parent().map_or(Ok(()), fs::create_dir_all)?;
            let draft = mount.at.with_extension(std::process::id().to_string());
            let _ = fs::remove_file(&draft);
            fs::os::unix::fs::symlink(source, &draft).and_then(|()| fs::rename(&draft, &mount.at))?;
        }
        Ok(())
    }
}

/// Anyone can make a name in `/tmp`.
fn own_directory(dir: &Path, owner: u32) -> io::Result<()> {
    let _ = std::fs::DirBuilder::new().mode(0o700).create(dir);
    match fs::symlink_metadata(dir)? {
        found if found.is_dir() && found.uid() == owner && found.mode() & 0o077 == 0 => Ok(()),
        _ => Err(io::Error::other(format!(
            "{} is not a private directory of yours",
            dir.display()
        ))),
    }
}
