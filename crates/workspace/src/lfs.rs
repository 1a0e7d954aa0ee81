//! Copies the Git LFS objects of a commit from the user's repository. No server is asked.

use std::path::{Path, PathBuf};

use fs_err as fs;
use orion_policy::text::count;

use crate::{
    checkout::Checkout,
    error::Result,
    files::copy_atomically,
    git::{command::Git, oid::Oid},
    project::layout::Project,
};

/// What `git lfs install` would configure.
pub const FILTER: [(&str, &str); 3] = [
    ("clean", "git-lfs clean -- %f"),
    ("smudge", "git-lfs smudge -- %f"),
    ("process", "git-lfs filter-process"),
];

pub fn object_path(git_dir: &Path, id: &Oid) -> PathBuf {
    let id = id.as_str();
    git_dir.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id)
}

/// The objects that the files of `commit` point to.
pub fn objects_of(git: &Git, project: &Project, commit: &Oid) -> Result<Vec<Oid>> {
    let listing = git
        .call(&project.repo(), "listing LFS files", &["lfs", "ls-files", "--long"])
        .arg(commit.as_str())
        .text()?;
    Ok(listing.lines().filter_map(Oid::at_start_of).collect())
}

pub fn is_used(git: &Git, project: &Project, commit: &Oid) -> Result<bool> {
    let answer = git
        .call(
            &project.repo(),
            "reading attributes",
            &["grep", "--quiet", "filter=lfs"],
        )
        .args([commit.as_str(), "--", ":(glob)**/.gitattributes"])
        .answer()?;
    Ok(answer.is_some())
}

/// Copies the objects of `commit` into the clone, if it has any. Returns a warning if some files stay pointers.
pub fn copy_objects(git: &Git, project: &Project, from: &Checkout, commit: &Oid) -> Result<Option<String>> {
    if !is_used(git, project, commit)? {
        return Ok(None);
    }
    if !git.has_lfs() {
        let warning = "LFS files are pointers only, as git-lfs is not installed. \
                       For later tickets: sudo apt install git-lfs";
        return Ok(Some(warning.to_owned()));
    }

    let mut missing = 0;
    for id in objects_of(git, project, commit)? {
        let ours = object_path(&project.git_dir(), &id);
        let theirs = object_path(&from.common_dir, &id);
        if ours.exists() {
            continue;
        }
        if theirs.exists() {
            copy_atomically(&mut fs::File::open(theirs)?.into_file(), &ours)?;
        } else {
            missing += 1;
        }
    }
    if missing == 0 {
        return Ok(None);
    }
    let files = count(missing, "LFS file");
    Ok(Some(format!(
        "your checkout lacks {files}, so pointers stand in. For later tickets: git lfs pull"
    )))
}
