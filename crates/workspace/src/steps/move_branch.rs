//! Moves the store's branch to a commit that was made outside, where the files already are. It writes no file.

use serde::{Deserialize, Serialize};

use crate::{
    git::oid::Oid,
    steps::{
        action::{Access, Action},
        error::Result,
        repository::{EXIT_FATAL, Repository},
    },
};

#[derive(Serialize, Deserialize)]
pub struct MoveBranch {
    /// The full name of the ticket's branch.
    pub branch: String,
    pub to: Oid,
}

impl Action for MoveBranch {
    const DOING: &'static str = "bring in your commits";
    const ACCESS: Access = Access::Write;

    fn run(self, repository: &Repository) -> Result<()> {
        if repository.current_branch()?.as_ref() == Some(&self.branch) {
            let from = repository.commit(&self.branch)?;
            move_index(repository, from.as_ref(), &self.to)?;
        }
        repository
            .git("update-ref", &["-m", "orion: commits from outside the sandbox"])
            .args([&self.branch, self.to.as_str()])
            .run()
    }
}

/// Makes the index that of `to`. What is staged on top of `from` is kept, unless it clashes.
pub fn move_index(repository: &Repository, from: Option<&Oid>, to: &Oid) -> Result<()> {
    const STAGED_CHANGES_CLASH: i32 = EXIT_FATAL;

    if let Some(from) = from {
        let merged = repository
            .git("read-tree", &["-m", "-i", from.as_str(), to.as_str()])
            .expecting(&[STAGED_CHANGES_CLASH])?;
        if merged.status.success() {
            return Ok(());
        }
    }
    repository.git("read-tree", &["--reset", "-i", to.as_str()]).run()
}
