//! Why Orion refused or failed. Every message ends with the way forward.

use std::{io, path::PathBuf};

use orion_policy::TicketKey;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Host(#[from] orion_host::HostError),
    #[error(transparent)]
    Login(#[from] orion_host::logins::LoginError),
    #[error(transparent)]
    Config(#[from] orion_policy::config::ConfigError),
    #[error(transparent)]
    Mount(#[from] orion_policy::mounts::BadMount),
    #[error(transparent)]
    Key(#[from] orion_policy::key::BadKey),
    #[error(transparent)]
    Workspace(#[from] orion_workspace::Error),
    #[error(transparent)]
    Sandbox(#[from] orion_jail::StartError),
    #[error(transparent)]
    Gateway(#[from] orion_gateway::AttachError),
    #[error(transparent)]
    Engine(#[from] orion_engine::Error),
    #[error(transparent)]
    Journal(#[from] orion_journal::WriteError),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),
    #[error(
        "{} is not in a git repository. Go to one, pick a project with --project, or start one with: orion plan \"IDEA\"",
        .0.display()
    )]
    NoProject(PathBuf),
    #[error("there is no project `{0}`. List them with: orion sandbox")]
    UnknownProject(String),
    #[error("`{name}` fits several projects. Pick one with --project: {}", candidates.join(", "))]
    Ambiguous { name: String, candidates: Vec<String> },
    #[error("there is no ticket {key}{}. List them with: orion sandbox", similar.as_ref().map(|it| format!(" (did you mean {it}?)")).unwrap_or_default())]
    UnknownTicket { key: TicketKey, similar: Option<String> },
    /// A refusal whose message is complete.
    #[error("{0}")]
    Refused(String),
}
