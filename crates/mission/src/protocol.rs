//! What the agent's container says to the scheduler. All of it is a claim: anything there can send it.

use std::{collections::BTreeMap, net::SocketAddr};

use orion_journal::Usage;
use serde::{Deserialize, Serialize};

use crate::{
    record::{Citation, Claimed},
    state::Note,
};

/// On the loopback of the agent's container. The extension has the same number.
pub const SCHEDULER_PORT: u16 = 61078;
pub const MODEL_PORT: u16 = 61081;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Ask {
    /// Answered with a [`Work`] once that differs from the one whose `version` is given.
    Work {
        version: String,
    },
    Claim {
        task: String,
        what: Claimed,
        text: String,
    },
    /// Counts only where no model route meters.
    Spent(Usage),
    Ended(Ended),
    /// The runner starts no agent, because its pod reaches an address that it must not.
    Unconfined {
        reached: SocketAddr,
    },
    /// From the extension, which repeats a call with the same id until it has an answer.
    Tool {
        task: String,
        call: String,
        tool: Tool,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Work {
    pub version: String,
    /// The turns that are to be running.
    pub turns: Vec<Turn>,
    /// The mission has ended, and nothing is to run.
    pub over: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: u64,
    pub task: String,
    pub conversation: String,
    /// The conversation's first prompt.
    pub opening: String,
    pub notes: Vec<Note>,
    /// The prompt if the conversation has had all of those, and its last turn ended by itself.
    pub idle: Option<String>,
    /// What it is told after a turn that was cut short.
    pub resumed: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ended {
    pub turn: u64,
    pub ending: Ending,
    /// Whether the model answered at least once.
    pub progressed: bool,
    /// The notes that the conversation holds.
    pub delivered: Vec<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// With its last words.
    Settled(String),
    /// With the provider's error.
    Failed(String),
    Crashed(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Wait(Wait),
    Delegate { task: String },
    Fetch(Fetch),
    Complete(Citation),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    pub until: Option<String>,
    pub seconds: Option<u64>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub pattern: Option<String>,
    pub every: Option<u64>,
    pub delegate: Option<String>,
    pub operator: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fetch {
    pub url: String,
    pub method: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// Shows more of a receipt's body instead, from this byte on.
    pub receipt: Option<String>,
    pub offset: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub ends_turn: bool,
}
