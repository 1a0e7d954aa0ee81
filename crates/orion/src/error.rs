//! Why a command failed. Every message ends with the way forward.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Context(#[from] orion_context::Error),
    #[error(transparent)]
    Delivery(#[from] orion_delivery::Error),
    #[error(transparent)]
    Doctor(#[from] orion_doctor::Error),
    #[error(transparent)]
    Engine(#[from] orion_engine::Error),
    #[error(transparent)]
    Host(#[from] orion_host::HostError),
    #[error(transparent)]
    Key(#[from] orion_policy::key::BadKey),
    #[error(transparent)]
    Login(#[from] orion_host::logins::LoginError),
    /// The typed errors of `orion mission`, which converts them itself.
    #[error(transparent)]
    Mission(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Mount(#[from] orion_policy::mounts::BadMount),
    #[error(transparent)]
    Ticket(#[from] orion_ticket::Error),
    #[error(transparent)]
    Tracker(#[from] orion_trackers::ReadError),
    #[error(transparent)]
    Workspace(#[from] orion_workspace::Error),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),
    /// A refusal whose message is complete.
    #[error("{0}")]
    Refused(String),
}
