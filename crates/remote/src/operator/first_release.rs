//! Steers a run that the first release started, and that has outlasted the upgrade.
//!
//! Its supervisor has no control socket. It takes one kind of message on the stdin of its `follow` role instead.

use orion_engine::{CellId, Engine, Place, role_argv};
use orion_policy::HostPattern;
use serde::Serialize;

use crate::{error::Result, protocol::role::FOLLOW};

/// An offset beyond any update, so that `follow` prints nothing.
const PAST_THE_END: u64 = 1 << 40;

#[derive(Serialize)]
pub struct Message {
    stop: bool,
    /// These replace the run's earlier grants.
    grants: Vec<HostPattern>,
    approvals: Vec<String>,
    /// Whether `follow` ends after this message.
    once: bool,
}

impl Message {
    /// `follow` ends at a line that is not a message, so a heartbeat has to be one.
    pub fn heartbeat(grants: Vec<HostPattern>) -> Self {
        Self {
            stop: false,
            grants,
            approvals: Vec::new(),
            once: false,
        }
    }
}

pub fn deliver(
    engine: &dyn Engine,
    cell: &CellId,
    stop: bool,
    grants: &[HostPattern],
    approvals: &[String],
) -> Result<()> {
    let message = Message {
        stop,
        grants: grants.to_vec(),
        approvals: approvals.to_vec(),
        once: true,
    };
    let follow = engine.call(cell, Place::Gateway, &role_argv(&[FOLLOW, &PAST_THE_END.to_string()]))?;
    follow
        .spawn()?
        .exchange(&orion_control::json_lines::encode(&message)?)?;
    Ok(())
}
