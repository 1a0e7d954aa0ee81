//! Commits every change that is not ignored, on whatever is checked out.

use serde::{Deserialize, Serialize};

use crate::steps::{
    action::{Access, Action},
    error::Result,
    repository::{Repository, remove_lock_files},
    staging::stage_all,
};

#[derive(Serialize, Deserialize)]
pub struct SaveWork {
    pub message: String,
}

impl Action for SaveWork {
    const DOING: &'static str = "commit the unfinished work";
    const ACCESS: Access = Access::Write;

    fn run(self, repository: &Repository) -> Result<()> {
        remove_lock_files(&repository.store()?)?;
        let rejections = stage_all(repository)?;
        repository.commit_staged(&self.message)?;

        // A rejected file is not committed as it is, because the filter that refused it may be there to encrypt it.
        // The failure keeps the caller from treating the worktree as saved.
        match rejections.into_iter().next() {
            Some(rejection) => Err(rejection.into()),
            None => Ok(()),
        }
    }
}
