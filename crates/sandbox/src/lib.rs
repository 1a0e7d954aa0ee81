//! Starts a command inside bubblewrap or Seatbelt and keeps it there.
//!
//! The supervisor starts the launcher, whose one child is Orion's own [`init`]. The init adds what layers it can, checks
//! the boundary and reports. Only then is it sent the command.

mod bubblewrap;
mod cgroup;
mod channel;
mod diagnose;
mod enforcement;
pub mod init;
mod protocol;
mod root;
mod sandbox;
mod seatbelt;
mod sys;
pub mod terminal;

pub use cgroup::LimitHits;
pub use diagnose::{StartError, apparmor_advice};
pub use enforcement::{Enforcement, Mechanism};
pub use protocol::{Check, Ending, Job, ProcessEvent, Report, SocketKind, TerminalSetup};
pub use root::Root;
pub use sandbox::{Control, Launcher, Sandbox, Sockets, Spec, Starting, Stdio};
pub use seatbelt::Ports;
pub use sys::{die_of_interrupt, end_with_parent, signal_is_ignored, use_built_in_resolvers};

/// The argument that makes the `orion` binary act as the init.
pub const INIT_ARGUMENT: &str = "__init";

/// The user and group that a root operator appears as inside, because databases, browsers and agents refuse root.
pub const ROOT_STAND_IN: u32 = 1000;
