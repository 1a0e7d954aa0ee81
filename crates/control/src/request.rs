//! What a live run can be asked.

use std::fmt::Display;

use orion_journal::log::Feed;
use orion_policy::HostPattern;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A run on an engine can outlast an upgrade, so a request never changes its form.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ControlRequest {
    Status,
    /// Follows the log until the run ends, beginning with the record whose `seq` is `from`.
    Subscribe {
        #[serde(default)]
        from: u64,
    },
    /// Asks the run to end, keeping its work. The answer does not wait for that.
    Stop,
    /// Opens hosts for the rest of this run.
    Grant {
        hosts: Vec<HostPattern>,
    },
    /// Says yes to one of the run's questions.
    Answer {
        question: String,
    },
}

/// The first line that a server sends: the run's status after the request, or why the request was refused.
pub type Answer<Status> = Result<Status, String>;

/// A run behind a control socket. Each connection calls it from a thread of its own.
pub trait Controlled: Send + Sync + 'static {
    type Status: Serialize;
    /// Requests that only this kind of run takes.
    type ExtraRequest: DeserializeOwned;
    type Error: Display;

    fn status(&self) -> Result<Self::Status, Self::Error>;

    fn feed(&self) -> Feed;

    fn stop(&self) -> Result<(), Self::Error>;

    fn grant(&self, hosts: Vec<HostPattern>) -> Result<(), Self::Error>;

    fn answer(&self, question: &str) -> Result<(), Self::Error>;

    fn handle_extra(&self, request: Self::ExtraRequest) -> Result<(), Self::Error>;
}

/// The [`Controlled::ExtraRequest`] of a run that has none.
#[derive(Debug, Deserialize)]
pub enum NoExtraRequests {}
