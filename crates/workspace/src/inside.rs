//! Orion's own git scripts, which run in a sandbox because a run has had the store and the files. What they print is a claim.

use std::{ffi::OsString, fs::File, io::Read};

use orion_policy::text::{one_line, printable};
use serde::Serialize;

use crate::{Error, Result, Ticket, git::records};

const MAX_LISTING: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub struct StepCall<'a> {
    /// For `sh -c`, in the worktree.
    pub text: String,
    pub arguments: Vec<OsString>,
    pub input: Box<dyn Read + 'a>,
    pub access: Access,
}

impl StepCall<'_> {
    /// The command line that runs the step in a sandbox with these places.
    pub fn argv(&self, places: &orion_policy::Places) -> Vec<OsString> {
        let start = [&places.orion(), crate::steps::ARGUMENT, &self.text, "orion"];
        start
            .map(OsString::from)
            .into_iter()
            .chain(self.arguments.clone())
            .collect()
    }
}

pub struct StepOutput {
    /// Positioned at its start.
    pub stdout: File,
    /// What it wrote to stderr, if it failed.
    pub failure: Option<String>,
}

/// Runs a script in a sandbox that has the ticket's git mounts and no network.
pub trait StepRunner {
    fn run(&self, ticket: &Ticket, script: StepCall<'_>) -> Result<StepOutput>;
}

/// A path with uncommitted changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The two letters of `git status --short`.
    pub status: String,
    /// Safe to print.
    pub path: String,
}

impl Ticket {
    /// `doing` completes "cannot … in the private git store".
    pub(crate) fn script(
        &self,
        inside: &dyn StepRunner,
        doing: &'static str,
        access: Access,
        text: &str,
        arguments: &[&str],
        input: impl Read,
    ) -> Result<File> {
        let (text, input) = ([include_str!("scripts/prelude.sh"), text].concat(), Box::new(input));
        let output = inside.run(
            self,
            StepCall {
                text,
                arguments: arguments.iter().map(Into::into).collect(),
                input,
                access,
            },
        )?;
        match output.failure {
            None => Ok(output.stdout),
            Some(said) => Err(Error::Store {
                doing,
                key: self.key().clone(),
                said: one_line(&said, 400),
            }),
        }
    }

    /// Commits everything that is not ignored, on whatever is checked out.
    pub fn save_work(&self, inside: &dyn StepRunner, message: &str) -> Result<()> {
        self.script(
            inside,
            "commit the unfinished work",
            Access::Write,
            include_str!("scripts/save-work.sh"),
            &[message],
            std::io::empty(),
        )
        .map(drop)
    }

    /// The uncommitted changes. This only reads, so it is safe beside a run.
    pub fn uncommitted_changes(&self, inside: &dyn StepRunner) -> Result<Vec<Change>> {
        let script = r#"git -c lfs.storage="$scratch-lfs" status --porcelain -z --no-renames --untracked-files=normal"#;
        let mut listing = Vec::new();
        self.script(inside, "list the changes", Access::Read, script, &[], std::io::empty())?
            .take(MAX_LISTING)
            .read_to_end(&mut listing)?;
        let text = |bytes: &[u8]| printable(&String::from_utf8_lossy(bytes));
        Ok(records(&listing)
            .filter_map(|record| {
                Some(Change {
                    status: text(record.get(..2)?),
                    path: text(record.get(3..)?),
                })
            })
            .collect())
    }
}
