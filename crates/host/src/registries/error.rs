//! Why a package manager's registries could not all be learnt.

use std::io;

/// Each message stands in brackets in a warning that names the tool, which "it" refers to.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("`{arguments}` failed")]
    CommandFailed { arguments: String },
    #[error("it names no registry")]
    NoRegistry,
    #[error("it names no index")]
    NoIndex,
    #[error("it asked for no index")]
    NoIndexRequested,
    /// The parser's own message is left out, because it would quote the line, which may hold a token.
    #[error("its config.toml is not valid TOML")]
    BadCargoConfig,
    #[error("its index has no valid config.json")]
    BadIndexConfig,
    #[error("its index announces no download address")]
    NoDownloadAddress,
    /// `cause` is what the caller's [`Fetch`](super::Fetch) said.
    #[error("{cause}")]
    FetchFailed { cause: String },
    #[error(transparent)]
    BadNpmSettings(serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
