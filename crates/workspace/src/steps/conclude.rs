//! Commits what a fix run left, unless conflicts remain. Then it answers with those files instead.
//!
//! Stdin lists the files that were in conflict, each ended by a NUL.

use std::{
    ffi::OsString,
    io::{BufRead, BufReader},
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::{
    git::records::split_paths,
    steps::{
        action::{Access, Action, Answers, WorktreePath, read_input},
        error::Result,
        repository::Repository,
    },
};

const CONFLICT_MARKERS: [&[u8]; 2] = [b"<<<<<<< ", b">>>>>>> "];
/// The index's stages for "ours" and "theirs".
const SIDES: [u8; 2] = [2, 3];

#[derive(Serialize, Deserialize)]
pub struct Conclude;

impl Answers for Conclude {
    type Answer = WorktreePath;
    const MAX_ANSWER: u64 = 1 << 20;
}

impl Action for Conclude {
    const DOING: &'static str = "commit the fix";
    const ACCESS: Access = Access::Write;

    fn run(self, repository: &Repository) -> Result<()> {
        let mut unresolved = Vec::new();
        for path in split_paths(&read_input()?) {
            if has_conflict_markers(&repository.worktree.join(&path))? {
                unresolved.push(path);
            }
        }
        for path in repository.unmerged_paths()? {
            if is_one_side(repository, &path)? {
                unresolved.push(path);
            }
        }
        if !unresolved.is_empty() {
            return Self::answer(unresolved.into_iter().map(WorktreePath));
        }

        repository.git("add", &["--all"]).run()?;
        if repository.is_merging()? {
            repository.git("commit", &["--quiet", "--no-verify", "--no-edit"]).run()
        } else {
            repository.commit_staged("Fix the integration")
        }
    }
}

fn has_conflict_markers(path: &Path) -> Result<bool> {
    // Deleting a file is one way to resolve its conflict.
    if !path.is_file() {
        return Ok(false);
    }
    for line in BufReader::new(fs_err::File::open(path)?).split(b'\n') {
        let line = line?;
        if CONFLICT_MARKERS.iter().any(|marker| line.starts_with(marker)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A conflict in a binary or deleted file has no markers: git leaves one side in place, and nobody has touched it.
fn is_one_side(repository: &Repository, path: &Path) -> Result<bool> {
    if !repository.worktree.join(path).is_file() {
        return Ok(false);
    }
    let content = repository.git("hash-object", &["--"]).arg(path).oid()?;
    for side in SIDES {
        let mut name = OsString::from(format!(":{side}:"));
        name.push(path);
        if repository.object(name)?.as_ref() == Some(&content) {
            return Ok(true);
        }
    }
    Ok(false)
}
