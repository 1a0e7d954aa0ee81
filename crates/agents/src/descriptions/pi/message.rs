//! The messages that Pi's events and session files hold.

use serde_json::Value;

/// The message of the model's that `event` completes, if it completes one.
pub fn completed_answer(event: &Value) -> Option<&Value> {
    let message = &event["message"];
    let is_answer = event["type"] == "message_end" && message["role"] == "assistant";
    is_answer.then_some(message)
}

/// The text of a message or a tool's result, whose content is either a string or a list of blocks.
pub fn text_content(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            let texts: Vec<&str> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
            texts.join("\n")
        }
        _ => String::new(),
    }
}
