//! One entry of a sandbox's file system.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    ReadOnly(PathBuf),
    Writable(PathBuf),
    /// A symbolic link with this target.
    Link(PathBuf),
    /// An empty directory where the sandbox has nothing.
    Placeholder,
    /// A mask over a directory in a share.
    EmptyDir,
    /// A mask over a file in a share.
    EmptyFile,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    /// The path inside the sandbox.
    pub at: PathBuf,
    pub source: Source,
    /// The rule or tool that asked for it.
    pub reason: String,
}

impl Mount {
    pub fn new(at: impl Into<PathBuf>, source: Source, reason: impl Into<String>) -> Self {
        Self {
            at: at.into(),
            source,
            reason: reason.into(),
        }
    }

    /// Shows `path` of the host read-only, at the same path inside.
    pub fn read_only(path: &Path, reason: impl Into<String>) -> Self {
        Self::new(path, Source::ReadOnly(path.to_owned()), reason)
    }

    /// Shows `path` of the host writable, at the same path inside.
    pub fn writable(path: &Path, reason: impl Into<String>) -> Self {
        Self::new(path, Source::Writable(path.to_owned()), reason)
    }

    pub(super) fn depth(&self) -> usize {
        self.at.components().count()
    }
}
