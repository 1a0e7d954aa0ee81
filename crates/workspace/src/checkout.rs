//! Finds the user's checkout without starting git, which would take longer than the sandbox does.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkout {
    /// The top of the working tree, or the repository itself if it is bare.
    pub root: PathBuf,
    /// The git directory that all of the repository's worktrees share. It identifies the project.
    pub common_dir: PathBuf,
}

impl Checkout {
    /// The checkout that holds `dir`, a path without links.
    pub fn find(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(Self::at)
    }

    /// The checkout or bare repository whose top is `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git_dir = match pointer(&dot_git, b"gitdir: ") {
            Some(linked) => linked,
            None if dot_git.is_dir() => dot_git,
            None if !root.ends_with(".git") && root.join("objects").is_dir() && root.join("refs").is_dir() => {
                root.to_owned()
            }
            None => return None,
        };
        let common_dir = pointer(&git_dir.join("commondir"), b"")
            .unwrap_or_else(|| git_dir.clone())
            .canonicalize()
            .ok()?;
        git_dir.join("HEAD").exists().then(|| Self {
            root: root.to_owned(),
            common_dir,
        })
    }

    /// The main working tree, or the git directory where there is no telling.
    pub fn main_root(&self) -> &Path {
        self.common_dir
            .parent()
            .filter(|_| self.common_dir.ends_with(".git"))
            .unwrap_or(&self.common_dir)
    }

    /// Everything of the user's repository that a sandbox must not show.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let linked = self
            .common_dir
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let linked = linked.filter_map(|entry| {
            pointer(&entry.path().join("gitdir"), b"")?
                .parent()?
                .canonicalize()
                .ok()
        });
        let mut paths: Vec<PathBuf> = [self.root.clone(), self.main_root().to_owned(), self.common_dir.clone()]
            .into_iter()
            .chain(linked)
            .collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

/// The path written in `file` after `prefix`, taken from the file's directory if it is relative.
pub fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let content = std::fs::read(file).ok()?;
    Some(
        file.parent()?
            .join(OsStr::from_bytes(content.strip_prefix(prefix)?.trim_ascii_end())),
    )
}
