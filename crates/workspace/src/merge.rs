//! The git steps of an integration. Merging walks files and obeys attributes, so all of them run inside a sandbox.

use std::path::PathBuf;

use crate::{
    error::Result,
    git::{oid::Oid, records::join_paths},
    inside::StepRunner,
    steps::{conclude::Conclude, merge::Merge, reset::Reset},
    ticket::Ticket,
};

impl Ticket {
    /// Makes the branch and the files those of `commit`. Only build directories and copied-in files stay beside them.
    pub fn reset_to(&self, runner: &dyn StepRunner, commit: &Oid) -> Result<()> {
        let reset = Reset {
            branch: self.key().branch(),
            to: commit.clone(),
        };
        let copies = join_paths(self.unchanged_copies()?);
        self.run_step(runner, reset, copies.as_slice())?;
        Ok(())
    }

    /// Merges `commit`, and returns the files that are left in conflict.
    pub fn merge(&self, runner: &dyn StepRunner, commit: &Oid, name: &str) -> Result<Vec<PathBuf>> {
        let merge = Merge {
            commit: commit.clone(),
            name: name.to_owned(),
        };
        let conflicts = self.list(runner, merge, &[])?;
        Ok(conflicts.values.into_iter().map(|path| path.0).collect())
    }

    /// Commits what a fix run left, unless some of `conflicted` are still unresolved. Returns those.
    pub fn conclude(&self, runner: &dyn StepRunner, conflicted: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let unresolved = self.list(runner, Conclude, &join_paths(conflicted))?;
        Ok(unresolved.values.into_iter().map(|path| path.0).collect())
    }
}
