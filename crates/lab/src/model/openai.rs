//! A step as an answer of OpenAI's Responses API, with the tools of Codex.

use serde_json::{Value, json};

use super::{
    step::Step,
    stream::Stream,
    usage::{USAGE, Usage},
};

pub(super) fn stream(step: Step, call_id: &str) -> Stream {
    // This API counts cached tokens as input, and has no count of cache writes.
    let input_tokens = USAGE.input + USAGE.cache_read;
    let usage = json!({
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": USAGE.cache_read},
        "output_tokens": USAGE.output,
        "total_tokens": input_tokens + USAGE.output,
    });
    let events = vec![
        json!({"type": "response.created", "response": {"id": call_id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": output_item(step, call_id)}),
        json!({"type": "response.completed", "response": {"id": call_id, "status": "completed", "usage": usage}}),
    ];
    Stream {
        events,
        usage: Usage {
            cache_write: 0,
            ..USAGE
        },
        first_event_usage: Usage::default(),
    }
}

fn output_item(step: Step, call_id: &str) -> Value {
    match step {
        Step::Bash(command) => function_call(call_id, "exec_command", &json!({"cmd": command})),
        Step::Read(path) => function_call(call_id, "exec_command", &json!({"cmd": format!("cat {path}")})),
        Step::Write(path, content) => {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": call_id, "name": "apply_patch", "input": patch})
        }
        Step::Tool(name, arguments) => function_call(call_id, name, &arguments),
        Step::Say(words) => message(call_id, &words),
        Step::Cut | Step::Raw(_) => message(call_id, ""),
    }
}

fn function_call(call_id: &str, name: &str, arguments: &Value) -> Value {
    json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string()})
}

fn message(call_id: &str, text: &str) -> Value {
    json!({
        "type": "message",
        "id": format!("msg_{call_id}"),
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    })
}
