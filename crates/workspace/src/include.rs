//! Copies the ignored files that `.worktreeinclude` names into a new worktree, secrets excepted.

use std::{
    collections::HashSet,
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use fs_err as fs;
use orion_policy::{machine::CREDENTIAL_STORES, paths::PathRules};

use crate::{Checkout, Git, Result, Ticket, create::Notes, files::optional, git::records};

const LIST: &str = ".worktreeinclude";

/// Any write changes a file's ctime, and no run can set that.
fn stamp(path: &Path) -> std::io::Result<String> {
    fs::symlink_metadata(path).map(|found| {
        format!(
            "{} {} {} {}",
            found.ino(),
            found.size(),
            found.ctime(),
            found.ctime_nsec()
        )
    })
}

impl Ticket {
    /// The copied-in files that nobody has touched since.
    pub(crate) fn unchanged_copies(&self) -> Result<HashSet<PathBuf>> {
        let list = optional(fs::read(self.dir().join("copied-in")))?.unwrap_or_default();
        let fields: Vec<&[u8]> = records(&list).collect();
        let copies = fields
            .as_chunks()
            .0
            .iter()
            .map(|[then, path]| (then, PathBuf::from(OsStr::from_bytes(path))));
        Ok(copies
            .filter(|(then, path)| stamp(&self.worktree().join(path)).is_ok_and(|now| now.as_bytes() == **then))
            .map(|(_, path)| path)
            .collect())
    }

    pub(crate) fn copy_included(
        &self,
        git: &Git,
        source: &Checkout,
        rules: &PathRules,
        notes: &mut Notes,
    ) -> Result<()> {
        if !source.root.join(LIST).is_file() {
            return Ok(());
        }
        let named = git
            .call(
                &source.root,
                "reading .worktreeinclude",
                &["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST],
            )
            .bytes()?;
        let ignored = git
            .call(
                &source.root,
                "reading .worktreeinclude",
                &["check-ignore", "-z", "--stdin"],
            )
            .input(named)
            .bytes_or_none()?;
        let (mut withheld, mut copied) = (Vec::<PathBuf>::new(), Vec::new());
        for path in records(&ignored).map(|path| Path::new(OsStr::from_bytes(path))) {
            let (from, to) = (source.root.join(path), self.worktree().join(path));
            let is_credential = CREDENTIAL_STORES
                .iter()
                .any(|store| path.ancestors().any(|part| part.ends_with(store)));
            if rules.secret(path).is_some() || (is_credential && !rules.is_revealed(path)) {
                withheld.push(path.to_owned());
                continue;
            }
            // The commit may have a link where the checkout has a directory, and that could lead anywhere.
            let through_a_link = to.ancestors().take(path.iter().count()).any(Path::is_symlink);
            let kind = fs::symlink_metadata(&from)?.file_type();
            if through_a_link || to.exists() || !(kind.is_file() || kind.is_symlink()) {
                continue;
            }
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            if kind.is_symlink() {
                fs::os::unix::fs::symlink(fs::read_link(&from)?, &to)?
            } else {
                _ = fs::copy(&from, &to)?
            }
            copied.extend([stamp(&to)?.as_bytes(), b"\0", path.as_os_str().as_bytes(), b"\0"].concat());
        }
        fs::write(self.dir().join("copied-in"), copied)?;
        if let [first, rest @ ..] = &withheld[..] {
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(" and {} more", rest.len())
            };
            notes.warn(format!(
                "not copied from {LIST}, as secret: {}{more}. filesystem.reveal lets a file in",
                first.display()
            ));
        }
        Ok(())
    }
}
