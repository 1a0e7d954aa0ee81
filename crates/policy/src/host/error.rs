//! Why a text is not a host, an endpoint or a host pattern.

use crate::text::one_line;

/// How many characters of the refused text an error repeats.
pub(super) const QUOTED_LENGTH: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` {problem}")]
pub struct BadHost {
    text: String,
    problem: Problem,
}

impl BadHost {
    pub(super) fn new(text: &str, problem: Problem) -> Self {
        Self {
            text: one_line(text, QUOTED_LENGTH),
            problem,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error("is not a host name or address. Write one such as docs.example.com")]
    NotAHost,
    #[error("has no valid port. Write one from 1 to 65535, such as db.example.com:5432")]
    BadPort,
    #[error("is not an http or https URL. Write the host and its port, such as db.example.com:5432")]
    OtherScheme,
    #[error("holds a user name or password. Write the host alone: {host}")]
    HasLogin { host: String },
    #[error("is an address range. Name single hosts here; ranges belong in network.private_ranges")]
    AddressRange,
    #[error("has a path, but a rule covers a whole host. If that is meant, write {authority}")]
    HasPath { authority: String },
    #[error("would match every host. For that, set network.mode to \"public\"")]
    MatchesEverything,
    #[error("puts a wildcard before an address. Write the whole address")]
    WildcardBeforeAddress,
    #[error("has a misplaced wildcard. Only a leading one works: *.example.com")]
    MisplacedWildcard,
    #[error("is ambiguous. Write {domain} for the host or *.{domain} for the names below it")]
    LeadingDot { domain: String },
}
