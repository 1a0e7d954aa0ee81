//! The names and labels of a cell's objects in a cluster.

use crate::cell::CellId;

/// The label that holds an object's [`Component`].
pub const COMPONENT_LABEL: &str = "orion.role";
/// The agent's init container, which is named after the role that it runs.
pub const INIT_CONTAINER: &str = "furnish";
/// In the agent's configuration: the file with the address of the gateway's Service.
pub const GATEWAY_FILE: &str = "gateway";
/// Where the kubelet listens on every node.
pub const KUBELET_PORT: u16 = 10250;

/// The part of a cell that an object belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Component {
    Agent,
    Gateway,
    /// A pod that is made for one command that needs a volume.
    Helper,
}

impl Component {
    /// The value of its label, and the name of its pod's main container.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Gateway => "gateway",
            Self::Helper => "helper",
        }
    }

    /// The name of its StatefulSet, its NetworkPolicy and its Service.
    pub fn object_name(self, id: &CellId) -> String {
        match self {
            // The short word keeps a StatefulSet's name within the 52 characters that its pods' labels allow.
            Self::Gateway => format!("{id}-gate"),
            Self::Agent | Self::Helper => format!("{id}-{}", self.as_str()),
        }
    }

    /// The name of its StatefulSet's one pod.
    pub fn pod_name(self, id: &CellId) -> String {
        format!("{}-0", self.object_name(id))
    }
}

/// The option of `kubectl` that selects a cell's objects.
pub fn cell_selector(id: &CellId) -> String {
    format!("--selector={}", id.label())
}
