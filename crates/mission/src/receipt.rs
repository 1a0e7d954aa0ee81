//! A request that the gateway made for the agent, together with what became of it.

use jiff::Timestamp;
use orion_policy::Endpoint;
use serde::{Deserialize, Serialize};

use crate::{
    record::{Blob, HttpRequest, HttpResponse},
    store::{Store, StoreError},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    /// The extension's id for the tool call, which tells a repeated call from a new one.
    pub call: String,
    pub method: String,
    pub url: String,
    pub sent: Blob,
    pub sent_at: Timestamp,
    pub sent_seq: u64,
    /// When its answer or its failure was recorded. None while it is under way.
    pub ended: Option<Moment>,
    #[serde(rename = "served")]
    pub response: Option<HttpResponse>,
    pub failure: Option<String>,
}

/// A time, and the place in the record that was written then. In JSON it is a list of the two.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Timestamp, u64)", into = "(Timestamp, u64)")]
pub struct Moment {
    pub at: Timestamp,
    pub seq: u64,
}

impl From<(Timestamp, u64)> for Moment {
    fn from((at, seq): (Timestamp, u64)) -> Self {
        Self { at, seq }
    }
}

impl From<Moment> for (Timestamp, u64) {
    fn from(moment: Moment) -> Self {
        (moment.at, moment.seq)
    }
}

impl Receipt {
    pub fn endpoint(&self) -> Option<Endpoint> {
        Endpoint::of_url(&self.url.parse().ok()?)
    }

    pub fn request(&self, store: &Store) -> Result<HttpRequest, StoreError> {
        Ok(serde_json::from_slice(&store.get(&self.sent)?)?)
    }

    /// Whether this request had ended before `other` was sent.
    pub fn precedes(&self, other: &Self) -> bool {
        self.ended.is_some_and(|ended| ended.seq < other.sent_seq)
    }

    /// Every file of the store that belongs to it.
    pub fn blobs(&self) -> Vec<&Blob> {
        let mut blobs = vec![&self.sent];
        if let Some(response) = &self.response {
            blobs.extend(&response.certificates);
            blobs.push(&response.headers);
            blobs.push(&response.body);
        }
        blobs
    }
}
