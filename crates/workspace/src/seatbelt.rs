//! What stands in for mounts under Seatbelt: a directory of links, and a `.git` file that leads to the store for a run.

use std::{
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::mounts::{Source, View};

use crate::{
    error::Result,
    files::{PRIVATE_DIRECTORY, create_parent, remove_file_if_present, remove_tree},
    ticket::Ticket,
};

const GROUP_AND_OTHERS: u32 = 0o077;

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a private directory of yours")]
struct NotPrivate(PathBuf);

/// While this lives, the worktree's `.git` file leads to the private store.
pub struct Redirect(Ticket);

impl Drop for Redirect {
    fn drop(&mut self) {
        // What fails here, the next command repairs.
        let _ = self.0.end_redirect();
        let _ = remove_tree(&self.0.temporary());
    }
}

impl Ticket {
    /// None where mounts do the same. Call it with the ticket's lock held.
    pub fn redirect(&self) -> Result<Option<Redirect>> {
        if self.places().are_mounted() {
            return Ok(None);
        }
        self.point_git_file_at(&self.store())?;
        Ok(Some(Redirect(self.clone())))
    }

    pub(crate) fn end_redirect(&self) -> io::Result<()> {
        if self.git_file_leads_to(&self.store()) {
            self.point_git_file_at(&self.admin())?;
        }
        Ok(())
    }

    /// Makes a link wherever `view` has a mount at another path than its source's.
    pub fn make_links(&self, view: &View) -> io::Result<()> {
        let places = self.places();
        if places.are_mounted() {
            return Ok(());
        }
        fs::create_dir_all(self.temporary())?;
        create_private_directory(places.root(), fs::metadata(self.dir())?.uid())?;

        for mount in &view.mounts {
            let needs_a_link = mount.at.starts_with(places.root()) || mount.at.parent() == Some(self.project.dir());
            if needs_a_link
                && let Source::ReadOnly(source) | Source::Writable(source) | Source::Link(source) = &mount.source
            {
                replace_link(&mount.at, source)?;
            }
        }
        Ok(())
    }
}

/// Another command of the ticket may be using the link, so it is never absent.
fn replace_link(link: &Path, target: &Path) -> io::Result<()> {
    if link.read_link().is_ok_and(|current| current == target) {
        return Ok(());
    }
    create_parent(link)?;
    let draft = link.with_extension(std::process::id().to_string());
    remove_file_if_present(&draft)?;
    fs::os::unix::fs::symlink(target, &draft)?;
    fs::rename(&draft, link)
}

/// Anyone can make a name in `/tmp`, so one that exists already is checked.
fn create_private_directory(dir: &Path, owner: u32) -> io::Result<()> {
    // It usually exists. Any other failure shows in the check below.
    let _ = std::fs::DirBuilder::new().mode(PRIVATE_DIRECTORY).create(dir);
    let found = fs::symlink_metadata(dir)?;
    let is_private = found.is_dir() && found.uid() == owner && found.mode() & GROUP_AND_OTHERS == 0;
    if !is_private {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            NotPrivate(dir.to_owned()),
        ));
    }
    Ok(())
}
