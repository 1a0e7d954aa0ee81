//! What the `orion mission` commands refuse by themselves, before they ask a mission or its engine.

use std::path::PathBuf;

use orion_mission::operator::{self, model::ModelError};
use orion_policy::target::Name;

use crate::error::Error;

#[derive(Debug, thiserror::Error)]
pub enum MissionCommandError {
    #[error("name the model as PROVIDER/MODEL, such as: --model anthropic/claude-sonnet-5")]
    UnusableModelName,
    #[error("that is not a key. Paste it at the prompt, or pipe it in")]
    UnusableKey,
    #[error("cannot edit {}. Set mission.host there", path.display())]
    UneditableConfig { path: PathBuf },

    #[error("the text is not UTF-8. Save it as UTF-8")]
    NotUtf8,
    #[error("--expect and --expect-host are part of a new mission's goal. Give the goal too")]
    ExpectWithoutGoal,

    #[error("attach needs a terminal. Without one, use: orion mission logs {name} --follow")]
    AttachWithoutTerminal { name: Name },
    #[error("an archive cannot be changed. Name the mission")]
    AcceptInArchive,
    #[error("an archive is not for a terminal. Redirect it, or name a file with -o")]
    ArchiveToTerminal,

    #[error("{name} is kept. Confirm at a terminal, or with --yes")]
    DestroyUnconfirmed { name: Name },
    #[error("{name} is kept. That was not its name")]
    DestroyMistyped { name: Name },
}

impl From<MissionCommandError> for Error {
    fn from(error: MissionCommandError) -> Self {
        Self::Mission(Box::new(error))
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        Self::Mission(Box::new(error))
    }
}

impl From<operator::Error> for Error {
    fn from(error: operator::Error) -> Self {
        match error {
            // `main` looks among these two for an interruption and for a closed stdout.
            operator::Error::Engine(error) => Self::Engine(error),
            operator::Error::Io(error) => Self::Io(error),
            other => Self::Mission(Box::new(other)),
        }
    }
}
