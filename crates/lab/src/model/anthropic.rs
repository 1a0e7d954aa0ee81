//! A step as an answer of Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    step::Step,
    stream::Stream,
    usage::{USAGE, Usage},
};

/// The two agents that use this API name their tools differently.
#[derive(Clone, Copy)]
enum Client {
    ClaudeCode,
    Pi,
}

impl Client {
    fn of(request_body: &str) -> Self {
        if request_body.contains(r#""name":"Bash""#) {
            Self::ClaudeCode
        } else {
            Self::Pi
        }
    }

    fn tool_name(self, name: &str) -> String {
        match self {
            Self::ClaudeCode => name.to_owned(),
            Self::Pi => name.to_lowercase(),
        }
    }

    fn path_field(self) -> &'static str {
        match self {
            Self::ClaudeCode => "file_path",
            Self::Pi => "path",
        }
    }
}

/// The one content block of an answer.
struct Block {
    start: Value,
    delta: Value,
    stop_reason: &'static str,
}

impl Block {
    fn of(step: Step, call_id: &str, client: Client) -> Self {
        let tool_use = |name: &str, input: Value| Self {
            start: json!({"type": "tool_use", "id": call_id, "name": client.tool_name(name), "input": {}}),
            delta: json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            stop_reason: "tool_use",
        };
        let path_field = client.path_field();
        match step {
            Step::Bash(command) => tool_use("Bash", json!({"command": command})),
            Step::Write(path, content) => tool_use("Write", json!({path_field: path, "content": content})),
            Step::Read(path) => tool_use("Read", json!({path_field: path})),
            Step::Tool(name, input) => tool_use(name, input),
            Step::Say(words) => Self::text(&words),
            Step::Cut | Step::Raw(_) => Self::text(""),
        }
    }

    fn text(text: &str) -> Self {
        Self {
            start: json!({"type": "text", "text": ""}),
            delta: json!({"type": "text_delta", "text": text}),
            stop_reason: "end_turn",
        }
    }
}

pub(super) fn stream(step: Step, call_id: &str, request_body: &str) -> Stream {
    let block = Block::of(step, call_id, Client::of(request_body));
    let first_event_usage = Usage { output: 1, ..USAGE };
    let message = json!({
        "id": format!("msg_{call_id}_{}", block.stop_reason),
        "type": "message",
        "role": "assistant",
        "model": "lab",
        "content": [],
        "usage": {
            "input_tokens": first_event_usage.input,
            "output_tokens": first_event_usage.output,
            "cache_creation_input_tokens": first_event_usage.cache_write,
            "cache_read_input_tokens": first_event_usage.cache_read,
        },
    });
    let events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block.start}),
        json!({"type": "content_block_delta", "index": 0, "delta": block.delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": block.stop_reason},
            "usage": {"output_tokens": USAGE.output},
        }),
        json!({"type": "message_stop"}),
    ];
    Stream {
        events,
        usage: USAGE,
        first_event_usage,
    }
}
