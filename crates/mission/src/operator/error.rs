//! Why a command of the operator's was refused or failed. Each message gives the cause and the next step.

use std::{io, path::PathBuf};

use orion_policy::target::{Name, Target};

use super::model::ModelError;
use crate::store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no mission {name} on {}. List them with: orion mission list", host.describe())]
    NotFound { name: Name, host: Target },
    #[error(
        "there is no mission {name} on {}. You started one with: --host {started_on}",
        host.describe()
    )]
    OnAnotherHost {
        name: Name,
        host: Target,
        started_on: Box<Target>,
    },
    #[error("another command is starting or stopping {name}. Wait for it to end")]
    Busy { name: Name },
    /// `message` is the gateway's, and has come over the wire.
    #[error("{name}: {message}")]
    RequestRefused { name: Name, message: String },

    #[error("{name} is completed. Start another mission under a new name")]
    Completed { name: Name },
    #[error("{name} has another goal or expects another reply. Go on with it by giving none, or choose a new name")]
    AnotherGoal { name: Name },
    #[error("{name} needs a goal. Give it as an argument, with --goal-file, or on stdin")]
    NoGoal { name: Name },
    #[error("a goal needs text, and at most 128 KiB of it")]
    UnusableGoal,
    #[error("--expect is not a regular expression: {0}")]
    UnusableExpect(#[source] regex_lite::Error),
    #[error("ORION_WEBHOOK_URL is not an http or https URL. Correct or unset it")]
    UnusableWebhook,

    #[error(
        "{} is not a whole archive of a mission ({cause}). Make one with: orion mission export",
        path.display()
    )]
    BrokenArchive { path: PathBuf, cause: UnpackError },
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Unpack(#[from] UnpackError),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Store(#[from] StoreError),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),

    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Engine(#[from] orion_engine::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("it has no record")]
    NoRecord,
    #[error(transparent)]
    Io(#[from] io::Error),
}
