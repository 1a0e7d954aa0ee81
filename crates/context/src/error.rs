//! Why a command could not find its project or its rules. Every message ends with the way forward.

use std::{io, path::PathBuf};

use orion_policy::TicketKey;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Host(#[from] orion_host::HostError),
    #[error(transparent)]
    Config(#[from] orion_policy::config::ConfigError),
    #[error(transparent)]
    Workspace(#[from] orion_workspace::Error),
    #[error(transparent)]
    Proxy(#[from] orion_gateway::CompanyProxyError),
    #[error("{0}. Check the path, its permissions and the free space, then try again")]
    Io(#[from] io::Error),

    #[error("{} is not a settings file of at most 1 MiB. Replace or remove it", path.display())]
    NotASettingsFile { path: PathBuf },
    #[error("ORION_JIRA_URL is not a URL. Set it to one such as https://example.atlassian.net, or unset it")]
    BadTrackerUrl,
    #[error(
        "{} is not in a git repository. Go to one, pick a project with --project, \
         or start one with: orion plan \"IDEA\"",
        dir.display()
    )]
    NoProject { dir: PathBuf },
    #[error("there is no project `{name}`. List them with: orion sandbox")]
    UnknownProject { name: String },
    #[error("`{name}` fits several projects. Pick one with --project: {}", candidates.join(", "))]
    AmbiguousProject { name: String, candidates: Vec<String> },
    #[error("there is no ticket {key}{}. List them with: orion sandbox", suggestion(similar.as_deref()))]
    UnknownTicket { key: TicketKey, similar: Option<String> },
}

fn suggestion(similar: Option<&str>) -> String {
    match similar {
        Some(key) => format!(" (did you mean {key}?)"),
        None => String::new(),
    }
}
