//! The stored form of what happens in a mission. Fields may be added, but never removed or given a new meaning.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orion_journal::{Usage, log};
use orion_policy::{HostPattern, target::Name, units::Span, word_enum};
use serde::{Deserialize, Serialize};

/// The task that has the goal. Delegates are `d1`, `d2` and so on.
pub const MAIN_TASK: &str = "main";
/// The longest goal, message, delegated task or result.
pub const MAX_TEXT: usize = 128 << 10;
/// The most characters that are stored of one claim.
pub const MAX_CLAIM: usize = 8 << 10;

/// Whether a goal, a message or a delegated task says something, and is short enough to be stored.
pub fn is_usable_text(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= MAX_TEXT
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "v")]
    pub version: u32,
    pub seq: u64,
    pub at: Timestamp,
    /// The SHA-256 of the line before, and null in the first.
    pub prev: Option<String>,
    #[serde(flatten)]
    pub entry: Entry,
}

impl log::Record for Record {
    const VERSION: u32 = 1;
    /// Every line is read whole, however long it is: a mission cannot go on past a line that was skipped.
    const MAX_LINE: usize = usize::MAX;

    fn link(&self) -> log::Link<'_> {
        log::Link {
            version: self.version,
            seq: self.seq,
            prev: self.prev.as_deref(),
        }
    }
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
    /// The mission was parked, or a limit ended it.
    Halted {
        phase: Phase,
        reason: String,
    },
    /// The agent cited a reply, and the gateway had no objection.
    Concluded(Evidence),
    /// The operator accepted an unconfirmed reply.
    Accepted,
    /// The operator wrote to the main task.
    Message {
        text: String,
    },
    /// A task began to wait.
    Wake {
        id: String,
        task: String,
        call: String,
        until: WakeCondition,
    },
    Woke {
        id: String,
        cause: String,
        /// What the task is told. None if the cause has a note of its own, as a message does.
        note: Option<String>,
    },
    Delegated {
        id: String,
        parent: String,
        prompt: String,
    },
    /// A delegate ended.
    Finished {
        task: String,
        result: String,
    },
    /// Written before the request is sent.
    Request(OutgoingRequest),
    Response {
        id: String,
        served: HttpResponse,
    },
    NoResponse {
        id: String,
        reason: String,
    },
    TurnBegan {
        task: String,
    },
    TurnEnded(TurnEnd),
    /// A task moved to a fresh conversation, which starts with an `account` of its progress.
    Recovered {
        task: String,
        reason: String,
        account: String,
    },
    /// The agent cited something that is no reply.
    Rejected {
        reason: String,
    },
    Spent(Usage),
    /// Slack or the webhook was told how the mission ended, or could not be.
    #[serde(rename = "told")]
    Notified {
        channel: String,
        failure: Option<String>,
    },
    /// What the agent's container reports of its own work.
    Claim {
        task: String,
        what: ClaimKind,
        text: String,
    },
    /// Written by a later release.
    #[serde(other)]
    Unknown,
}

/// What a mission is for. It never changes once the mission exists.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MissionSpec {
    pub name: Name,
    pub goal: String,
    /// If there are any, the reply must come from one of them.
    pub expect_hosts: Vec<HostPattern>,
    /// A regular expression that the quote must match.
    pub expect: Option<String>,
}

impl MissionSpec {
    pub fn expected_host_names(&self) -> Vec<String> {
        self.expect_hosts.iter().map(ToString::to_string).collect()
    }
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

impl Phase {
    /// Whether the mission came to an end by itself. One that the operator stopped did not.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::New | Self::Running | Self::Stopped)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub task: String,
    pub outcome: TurnOutcome,
    /// The error, if the turn failed.
    pub detail: String,
    /// Whether the model answered at least once.
    pub progressed: bool,
    /// The ids of the notes that the conversation holds.
    pub delivered: Vec<u64>,
    /// The earliest time for the task's next turn.
    pub pause_until: Option<Timestamp>,
}

word_enum! {
    TurnOutcome {
        /// The model stopped with nothing to wait for.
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

impl TurnOutcome {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Idle | Self::Waiting)
    }
}

word_enum! {
    ClaimKind { Said = "said", Call = "call", Output = "output" }
}

/// What a task waits for. The first of these that happens wakes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WakeCondition {
    pub time: Option<Timestamp>,
    /// What `time` was made from, if it was asked for as a length of time.
    pub seconds: Option<u64>,
    pub watch: Option<Watch>,
    pub delegate: Option<String>,
    pub operator: bool,
}

impl WakeCondition {
    /// Completes "waiting for ...".
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if let Some(watch) = &self.watch {
            parts.push(match &watch.pattern {
                Some(pattern) => format!("{} to match {pattern}", watch.request.url),
                None => format!("{} to change", watch.request.url),
            });
        }
        if let Some(id) = &self.delegate {
            parts.push(format!("delegate {id}"));
        }
        if self.operator {
            parts.push("the operator".to_owned());
        }
        if let Some(time) = self.time {
            parts.push(format!("{time:.0}"));
        }
        parts.join(" or ")
    }
}

/// A URL that the gateway polls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub request: HttpRequest,
    /// Without one, any change of the content counts.
    pub pattern: Option<String>,
    /// The longest time between two polls.
    #[serde(rename = "every")]
    pub interval_seconds: u64,
    /// The receipt that later answers are compared with.
    pub baseline: String,
}

/// The first half of a receipt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutgoingRequest {
    pub id: String,
    pub task: String,
    /// The extension's id for the tool call. It is empty for a watch's request.
    pub call: String,
    pub method: String,
    pub url: String,
    /// The whole [`HttpRequest`], as JSON.
    pub sent: Blob,
}

/// A request, as the agent asked for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl HttpRequest {
    /// What the request has to say: its body, or else its query.
    pub fn content(&self) -> &str {
        if !self.body.is_empty() {
            return &self.body;
        }
        self.url.split_once('?').map_or("", |(_, query)| query)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpResponse {
    pub address: String,
    pub status: u16,
    /// The verified chain in DER, the server's own certificate first. Plain HTTP has none.
    pub certificates: Vec<Blob>,
    pub headers: Blob,
    pub body: Blob,
    /// False if the body broke off or was cut at its limit.
    pub whole: bool,
}

impl HttpResponse {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
    }

    pub fn is_error(&self) -> bool {
        self.status >= 400
    }
}

/// A file in the store, named by its hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: String,
    pub size: u64,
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
