//! Paths on the host, as configuration names them.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    str::FromStr,
};

use super::repo_pattern::{BadRepoPattern, RepoPattern};
use crate::string_form::string_form;

/// An absolute path on the host, or one that starts with `~/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPath(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a whole path on the host. Start with / or ~/, and use no `..` or `*`")]
pub struct BadHostPath {
    text: String,
}

impl HostPath {
    /// The path with `home` in place of `~`.
    pub fn expand(&self, home: &Path) -> PathBuf {
        let path = match self.0.strip_prefix('~') {
            Some(rest) => home.join(rest.trim_start_matches('/')),
            None => PathBuf::from(&self.0),
        };
        // Rebuilding the path drops `.` and repeated or final slashes.
        path.components().collect()
    }
}

impl FromStr for HostPath {
    type Err = BadHostPath;

    fn from_str(text: &str) -> Result<Self, BadHostPath> {
        let is_rooted = text.starts_with('/') || text.starts_with("~/") || text == "~";
        let has_parent_step = Path::new(text).components().any(|part| part == Component::ParentDir);
        if !is_rooted || has_parent_step || text.contains(['*', '\0']) {
            return Err(BadHostPath { text: text.to_owned() });
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for HostPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

string_form!(HostPath);

/// An entry of `filesystem.hide`, which names a path on the host or files of the repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hidden {
    Host(HostPath),
    Repo(RepoPattern),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadHidden {
    #[error(transparent)]
    Host(#[from] BadHostPath),
    #[error(transparent)]
    Repo(#[from] BadRepoPattern),
}

impl FromStr for Hidden {
    type Err = BadHidden;

    fn from_str(text: &str) -> Result<Self, BadHidden> {
        if text.starts_with(['/', '~']) {
            Ok(Self::Host(text.parse()?))
        } else {
            Ok(Self::Repo(text.parse()?))
        }
    }
}

impl fmt::Display for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(path) => path.fmt(f),
            Self::Repo(pattern) => pattern.fmt(f),
        }
    }
}

string_form!(Hidden);
