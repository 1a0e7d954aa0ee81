//! What an engine is asked to run, and where things lie inside its containers.

use std::fmt;

use jiff::Timestamp;
use orion_policy::{target::Name, word_enum};
use serde::{Deserialize, Serialize};

use crate::Files;

/// Orion's binary with its libraries. In the agent's container it is mounted read-only.
pub const KIT: &str = "/opt/orion";
/// Runs Orion in the gateway's image.
pub const PROGRAM: &str = "/opt/orion/orion";
/// Read-only files for the agent's container.
pub const CONFIG: &str = "/opt/orion/config";
pub const WORKSPACE: &str = "/workspace";
/// A ticket's project: its volume in the agent's container, and a link to `STATE` in the gateway's.
pub const PROJECT: &str = "/work";
/// Read-only files that only the gateway's container mounts.
pub const SECRETS: &str = "/secrets";
/// The gateway's own volume.
pub const STATE: &str = "/state";
/// Where the installer finds the volume that becomes the agent's `KIT`.
pub const KIT_VOLUME: &str = "/kit";

/// The first argument of all that Orion runs in a container. The second is its role.
pub const ARGUMENT: &str = "__cell";
/// The gateway's one port.
pub const GATEWAY_PORT: u16 = 61000;
/// Holds the name or address of the gateway, in the agent's container.
pub const GATEWAY_VARIABLE: &str = "ORION_GATEWAY";

/// In a pod: servers that the agent must not reach, which are tried at each of its starts.
pub const DECOYS_VARIABLE: &str = "ORION_DECOYS";
/// The gateway listens here in order to be one of them.
pub const DECOY_PORT: u16 = 61001;
/// In a pod: the address of its node.
pub const NODE_VARIABLE: &str = "ORION_NODE";
/// In a pod, for which no limit on processes can be asked: the one that Orion's first process enforces.
pub const PROCESSES_VARIABLE: &str = "ORION_PROCESSES";
/// Among the gateway's secrets: the addresses of the engine's hosts.
pub const ADDRESSES_FILE: &str = "addresses.json";

pub const CAPABILITIES: [&str; 5] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID"];
pub(crate) const GATEWAY_USER: u64 = 65532;
pub(crate) const GATEWAY_MEMORY: u64 = 512 << 20;

word_enum! {
    Kind { Mission = "mission", Preflight = "preflight", Ticket = "ticket" }
}

impl Kind {
    /// Where the agent's container has its volume.
    pub(crate) fn workspace(self) -> &'static str {
        if self == Self::Ticket { PROJECT } else { WORKSPACE }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellId {
    pub kind: Kind,
    pub name: Name,
}

/// The start of the names of its containers, networks and volumes.
impl fmt::Display for CellId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "orion-{}-{}", self.kind, self.name)
    }
}

/// The label that everything of a cell carries, with the cell's id as its value.
pub(crate) const CELL: &str = "orion.cell";

pub struct Cell {
    pub id: CellId,
    pub gateway_image: String,
    pub agent_image: String,
    pub gateway_argv: Vec<String>,
    pub agent_argv: Vec<String>,
    pub agent_env: Vec<(String, String)>,
    pub memory: u64,
    pub processes: u64,
    pub secrets: Files,
    pub config: Files,
}

/// What the `install` role reads on its stdin.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub secrets: Files,
    pub config: Files,
    /// Addresses of the engine's host that it cannot see itself, such as the public one of a cloud machine.
    pub addresses: Vec<std::net::IpAddr>,
}

#[derive(Debug, Clone)]
pub struct FoundCell {
    pub id: CellId,
    pub made: Timestamp,
    /// Whether the gateway's container runs.
    pub running: bool,
    pub gateway_image: Option<String>,
}

/// The arguments that run Orion in a role, in the gateway's image.
pub fn role(words: &[&str]) -> Vec<String> {
    [PROGRAM, ARGUMENT]
        .iter()
        .chain(words)
        .map(|word| (*word).to_owned())
        .collect()
}
