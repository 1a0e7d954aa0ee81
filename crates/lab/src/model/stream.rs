//! A streamed answer, in either API.

use serde_json::Value;

use super::usage::Usage;
use crate::http::Reply;

pub(super) struct Stream {
    pub events: Vec<Value>,
    /// What the events report in all.
    pub usage: Usage,
    /// What the first event reports by itself.
    pub first_event_usage: Usage,
}

impl Stream {
    pub(super) fn keep_first_event_only(&mut self) {
        self.events.truncate(1);
        self.usage = self.first_event_usage;
    }

    /// The events as server-sent events, each in a chunk of its own.
    pub(super) fn to_reply(&self) -> Reply {
        let mut reply = Reply::ok("").header("content-type", "text/event-stream");
        reply.parts = self.events.iter().map(server_sent_event).collect();
        reply
    }
}

fn server_sent_event(event: &Value) -> Vec<u8> {
    let kind = event["type"].as_str().expect("an event has a type");
    format!("event: {kind}\ndata: {event}\n\n").into_bytes()
}
