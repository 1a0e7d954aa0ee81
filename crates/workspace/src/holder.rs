//! Who holds a ticket's lock.

use std::fmt;

use jiff::Timestamp;
use orion_policy::units::elapsed;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

/// The default stands for a holder that has not written its name yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub version: u64,
    pub actor: String,
    pub pid: u32,
    pub since: Timestamp,
    /// None while a command other than a run holds the ticket.
    pub run: Option<String>,
}

impl Holder {
    pub fn new(actor: &str, run: Option<&str>) -> Self {
        Self {
            version: VERSION,
            actor: actor.to_owned(),
            pid: std::process::id(),
            since: Timestamp::now(),
            run: run.map(str::to_owned),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pid == 0 {
            return f.write_str("another Orion is taking it right now");
        }
        let age = elapsed(Timestamp::now().duration_since(self.since).unsigned_abs());
        write!(f, "{} has held it for {age} (", self.actor)?;
        if let Some(run) = &self.run {
            write!(f, "run {run}, ")?;
        }
        write!(f, "process {})", self.pid)
    }
}
