//! A ticket's refs, commits and uncommitted files as one archive, for a run on an engine.
//!
//! Both ends pack and unpack inside a sandbox, and what comes back reaches the clone by the usual hand-back.

use std::{fs::File, io::Read, path::Path};

use fs_err as fs;

use crate::{Access, Project, Result, StepRunner, Ticket, TicketState};

impl Ticket {
    /// The state of a ticket whose files and store are in a container, below the same `dir`.
    pub fn replica(dir: &Path, state: TicketState) -> Result<Self> {
        let ticket = Self {
            project: Project::replica(dir)?,
            state: TicketState {
                set_up_with: None,
                ..state
            },
        };
        [ticket.shown(), ticket.worktree()]
            .iter()
            .try_for_each(fs::create_dir_all)?;
        Ok(ticket)
    }

    pub fn pack(&self, inside: &dyn StepRunner) -> Result<File> {
        let base: Vec<&str> = self
            .state
            .base_branch
            .iter()
            .flat_map(|branch| [branch, self.state.upstream.as_str()])
            .collect();
        self.script(
            inside,
            "pack the work",
            Access::Write,
            include_str!("scripts/pack.sh"),
            &base,
            std::io::empty(),
        )
    }

    /// Makes the store and the files of a replica.
    pub fn unpack(&self, inside: &dyn StepRunner, parcel: impl Read) -> Result<()> {
        let paths = [self.worktree(), self.admin()].map(|path| path.to_string_lossy().into_owned());
        let script = include_str!("scripts/unpack.sh");
        self.script(
            inside,
            "unpack the work",
            Access::Write,
            script,
            &[&paths[0], &paths[1]],
            parcel,
        )
        .map(drop)
    }

    /// Brings what a replica packed into the store and the files. False if files that it changed have changed here too, in
    /// which case its work is on the branch `aside` instead.
    pub fn receive(&self, inside: &dyn StepRunner, parcel: impl Read, aside: &str) -> Result<bool> {
        let script = include_str!("scripts/receive.sh");
        let said = self.script(inside, "bring the work back", Access::Write, script, &[aside], parcel)?;
        Ok(said.metadata()?.len() == 0)
    }
}
