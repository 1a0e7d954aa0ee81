//! The one schema of `config.json` and `orion.json`. The doc comments become the descriptions in the JSON Schema.

mod read;
mod widening;

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroU64},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use read::ConfigError;
pub use widening::Widening;

use crate::{
    HostPattern,
    address::Range,
    environment::{PassedName, VariableName},
    network::Mode,
    paths::{Hidden, HostPath, RepoPattern},
    units::{Size, Span},
};

/// Settings for Orion: the operator's config.json or a project's orion.json.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Orion configuration")]
pub struct Config {
    /// The schema, for editors. Orion ignores it.
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    pub network: NetworkConfig,
    pub filesystem: FilesystemConfig,
    pub env: EnvConfig,
    pub limits: LimitsConfig,
    /// A shell command that runs once in each new ticket, inside the sandbox.
    pub setup: Option<String>,
    /// Whether a workspace's tickets share their package and compiler caches.
    pub cache: Option<Cache>,
}

crate::word_enum! {
    /// Ordered from the narrowest to the widest.
    #[derive(JsonSchema)]
    Cache {
        /// Each ticket has its own caches.
        Private = "private",
        /// One cache for the workspace.
        Shared = "shared",
    }
}

/// What a run can reach.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    pub mode: Option<Mode>,
    /// Hosts to allow: "host", "*.domain", either with ":port". Without a port, 80 and 443.
    pub allow: Vec<HostPattern>,
    /// Hosts to refuse even when allowed. Without a port, every port.
    pub deny: Vec<HostPattern>,
    /// Non-public address ranges that allowed hosts may resolve to, such as "10.20.0.0/16".
    pub private_ranges: Vec<Range>,
    /// Ports of the host's loopback that a run can reach on its own loopback.
    pub host_ports: Vec<NonZeroU16>,
    /// Ports inside the sandbox that are shown on the host's loopback.
    pub publish: Vec<NonZeroU16>,
    /// Whether the registries of the operator's package managers are allowed. On by default.
    pub registries: Option<bool>,
}

/// What a run can see and change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FilesystemConfig {
    /// Host paths to show read-only. They start with / or ~/.
    pub read: Vec<HostPath>,
    /// Host paths to show writable.
    pub write: Vec<HostPath>,
    /// Host paths (starting with / or ~/) to hide, and patterns of repository files to treat as secrets.
    pub hide: Vec<Hidden>,
    /// Patterns of repository files that look like secrets but may be checked out.
    pub reveal: Vec<RepoPattern>,
    /// Patterns of repository files whose changes need the operator's consent.
    pub protect: Vec<RepoPattern>,
}

/// The variables that a run gets beyond the known-safe ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EnvConfig {
    /// Names of the operator's variables to pass in.
    pub pass: Vec<PassedName>,
    /// Variables to set.
    pub set: BTreeMap<VariableName, String>,
}

/// The bounds of one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsConfig {
    /// Memory for all its processes together, such as "8GiB".
    pub memory: Option<Size>,
    /// Processes and threads at one time.
    pub processes: Option<NonZeroU64>,
    /// Running time, such as "90m".
    pub timeout: Option<Span>,
}

impl Config {
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Config).to_value()
    }
}
