//! The stored form of what happens in a mission. Fields may be added, but never removed or given a new meaning.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orion_journal::Usage;
use orion_policy::{HostPattern, target::Name, units::Span, word_enum};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// The task that has the goal. Delegates are `d1`, `d2` and so on.
pub const MAIN: &str = "main";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub v: u32,
    pub seq: u64,
    pub at: Timestamp,
    /// The SHA-256 of the line before, and null in the first.
    pub prev: Option<String>,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    Created(MissionSpec),
    Started {
        limits: Limits,
        model: String,
    },
    Stopped,
    /// It was parked, or a limit ended it.
    Halted {
        phase: Phase,
        reason: String,
    },
    Concluded(Evidence),
    Accepted,
    /// From the operator.
    Message {
        text: String,
    },
    Wake {
        id: String,
        task: String,
        call: String,
        until: Until,
    },
    /// `note` is what the task is told, unless the cause has told it already.
    Woke {
        id: String,
        cause: String,
        note: Option<String>,
    },
    Delegated {
        id: String,
        parent: String,
        prompt: String,
    },
    Finished {
        task: String,
        result: String,
    },
    /// Written before the request is sent.
    Request {
        id: String,
        task: String,
        call: String,
        method: String,
        url: String,
        sent: Blob,
    },
    Response {
        id: String,
        served: Served,
    },
    NoResponse {
        id: String,
        reason: String,
    },
    TurnBegan {
        task: String,
    },
    TurnEnded {
        task: String,
        outcome: Outcome,
        detail: String,
        progressed: bool,
        delivered: Vec<u64>,
        pause_until: Option<Timestamp>,
    },
    Recovered {
        task: String,
        reason: String,
        account: String,
    },
    Rejected {
        reason: String,
    },
    Spent(Usage),
    Told {
        channel: String,
        failure: Option<String>,
    },
    /// What the agent's container reports of its own work.
    Claim {
        task: String,
        what: Claimed,
        text: String,
    },
    /// Written by a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MissionSpec {
    pub name: Name,
    pub goal: String,
    pub expect_hosts: Vec<HostPattern>,
    pub expect: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub timeout: Span,
    pub max_tokens: u64,
}

word_enum! {
    #[derive(Default)]
    Phase {
        /// Its containers exist, and it has no goal yet.
        #[default]
        New = "new",
        Running = "running",
        Stopped = "stopped",
        Parked = "parked",
        Unfinished = "unfinished",
        Unconfirmed = "unconfirmed",
        Completed = "completed",
    }
}

word_enum! {
    /// How a turn of Pi's ended.
    Outcome {
        /// With nothing to wait for.
        Idle = "idle",
        Waiting = "waiting",
        Crashed = "crashed",
        /// The provider was unreachable, overloaded or out of quota.
        Outage = "outage",
        /// The provider refused the conversation.
        Rejected = "rejected",
        /// The provider refused the login, the bill or the model.
        Denied = "denied",
    }
}

word_enum! {
    Claimed { Said = "said", Call = "call", Output = "output" }
}

/// What a task waits for. The first that happens wakes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Until {
    pub time: Option<Timestamp>,
    /// What `time` was made from, if it was asked for as a length.
    pub seconds: Option<u64>,
    pub watch: Option<Watch>,
    pub delegate: Option<String>,
    pub operator: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub request: Sent,
    /// Without one, any change of the content counts.
    pub pattern: Option<String>,
    pub every: u64,
    /// The receipt that later looks are compared with.
    pub baseline: String,
}

/// A request, as the agent asked for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

/// A file in the store, named by its hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: String,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Served {
    pub address: String,
    pub status: u16,
    /// The verified chain in DER, the server's own certificate first. Plain HTTP has none.
    pub certificates: Vec<Blob>,
    pub headers: Blob,
    pub body: Blob,
    /// False if the body broke off or was cut at its limit.
    pub whole: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub citation: Citation,
    /// An earlier receipt of the same request that lacks the quote.
    pub baseline: Option<String>,
    /// What the gateway could not tell. With any, the reply is unconfirmed.
    pub doubts: Vec<String>,
}

/// What the agent gives to `complete`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    #[serde(default)]
    pub message_receipt: Option<String>,
    pub reply_receipt: String,
    pub quote: String,
    #[serde(default)]
    pub summary: String,
}

impl Until {
    /// Completes "waiting for ...".
    pub fn describe(&self) -> String {
        let watch = self.watch.as_ref().map(|watch| match &watch.pattern {
            Some(pattern) => format!("{} to match {pattern}", watch.request.url),
            None => format!("{} to change", watch.request.url),
        });
        let delegate = self.delegate.as_ref().map(|id| format!("delegate {id}"));
        let (operator, time) = (
            self.operator.then(|| "the operator".to_owned()),
            self.time.map(|time| format!("{time:.0}")),
        );
        [watch, delegate, operator, time]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" or ")
    }
}
