//! Copies the Git LFS objects of a commit from the user's repository. No server is asked.

use std::path::{Path, PathBuf};

use fs_err as fs;

use crate::{Checkout, Git, Oid, Project, Result};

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
        .call(
            &project.repo(),
            "listing LFS files",
            &["lfs", "ls-files", "--long", commit.as_str()],
        )
        .text()?;
    Ok(listing
        .lines()
        .filter_map(|line| Oid::parse(line.split(' ').next()?))
        .collect())
}

pub fn is_used(git: &Git, project: &Project, commit: &Oid) -> Result<bool> {
    let arguments = [
        "grep",
        "--quiet",
        "filter=lfs",
        commit.as_str(),
        "--",
        ":(glob)**/.gitattributes",
    ];
    Ok(git
        .call(&project.repo(), "reading attributes", &arguments)
        .answer()?
        .is_some())
}

/// Returns how many objects the user's repository does not have either.
pub fn copy_objects(git: &Git, project: &Project, from: &Checkout, commit: &Oid) -> Result<u64> {
    let mut missing = 0;
    for id in objects_of(git, project, commit)? {
        let (theirs, ours) = (object_path(&from.common_dir, &id), object_path(&project.git_dir(), &id));
        match (ours.exists(), theirs.exists()) {
            (true, _) => {}
            (false, true) => {
                let dir = ours.parent().unwrap_or(&ours);
                fs::create_dir_all(dir)?;
                let draft = tempfile::NamedTempFile::new_in(dir)?;
                fs::copy(theirs, draft.path())?;
                draft.persist(ours).map_err(|failure| failure.error)?;
            }
            (false, false) => missing += 1,
        }
    }
    Ok(missing)
}
