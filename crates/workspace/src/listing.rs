//! What matters to Orion among a commit's files.

use std::path::{Path, PathBuf};

use orion_policy::paths::PathRules;

use crate::{
    error::Result,
    git::{
        command::Git,
        oid::Oid,
        records::{Entry, records},
    },
};

#[derive(Default)]
pub struct Listing {
    pub secrets: Vec<PathBuf>,
    pub gitlinks: Vec<Gitlink>,
    pub has_attributes: bool,
}

/// A submodule or a nested repository, with the commit that it is at.
pub struct Gitlink {
    pub path: PathBuf,
    pub commit: Oid,
}

impl Listing {
    pub fn of(git: &Git, repo: &Path, commit: &Oid, is_secret: impl Fn(&Path) -> bool) -> Result<Self> {
        let tree = git
            .call(repo, "listing files", &["ls-tree", "-r", "-z", "--full-tree"])
            .arg(commit.as_str())
            .bytes()?;

        let mut listing = Self::default();
        for entry in records(&tree).filter_map(Entry::parse) {
            if let Some(gitlink) = Gitlink::of(&entry) {
                listing.gitlinks.push(gitlink);
            } else if is_secret(entry.path) {
                listing.secrets.push(entry.path.to_owned());
            }
            listing.has_attributes |= entry.path.ends_with(".gitattributes");
        }
        Ok(listing)
    }

    pub fn with_rules(git: &Git, repo: &Path, commit: &Oid, rules: &PathRules) -> Result<Self> {
        Self::of(git, repo, commit, |path| rules.secret(path).is_some())
    }

    pub fn gitlinks_of(git: &Git, repo: &Path, commit: &Oid) -> Result<Vec<Gitlink>> {
        Ok(Self::of(git, repo, commit, |_| false)?.gitlinks)
    }
}

impl Gitlink {
    fn of(entry: &Entry<'_>) -> Option<Self> {
        if !entry.is_gitlink() {
            return None;
        }
        Some(Self {
            path: entry.path.to_owned(),
            commit: Oid::parse(entry.description.rsplit(' ').next()?)?,
        })
    }
}
