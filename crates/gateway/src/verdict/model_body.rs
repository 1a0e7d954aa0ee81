//! Which request bodies the model route admits.
//!
//! The provider must not reach the network for the agent, because no host rule would see that traffic.

use orion_policy::provider::Api;
use serde_json::{Value, json};

use super::model_refusal::ModelRefusal;

/// Anthropic's tools that run on the client, by the start of their `type`. Any other is taken to run on the server.
const ANTHROPIC_CLIENT_TOOLS: [&str; 6] = [
    "custom",
    "bash_",
    "text_editor_",
    "computer_",
    "memory_",
    "tool_search_tool_",
];

/// OpenAI's tools that run on the client, by their whole `type`.
const OPENAI_CLIENT_TOOLS: [&str; 6] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "tool_search",
];

/// These ask for remote MCP servers, hosted containers, web searches, stored prompts that bring tools of their own,
/// and background work that the meter would not see.
const SERVER_SIDE_KEYS: [&str; 7] = [
    "mcp_servers",
    "container",
    "web_search_options",
    "prompt",
    "background",
    "plugins",
    "search_parameters",
];

/// The keys of a request that hold the conversation.
const CONVERSATION_KEYS: [&str; 4] = ["system", "messages", "input", "contents"];
/// The keys of a content block that hold more content blocks.
const NESTED_CONTENT_KEYS: [&str; 4] = ["content", "output", "source", "parts"];
/// The keys of a content block that refer to an image or a file.
const ATTACHMENT_KEYS: [&str; 3] = ["image_url", "file_url", "fileData"];

/// Removes server-side tools from a request, and refuses one that has the provider fetch a URL.
///
/// Returns the body to send. It is serialised from the value that was checked, so that a repeated key cannot mean
/// something else to the provider.
pub fn judge(api: Api, body: &[u8]) -> Result<Vec<u8>, ModelRefusal> {
    let Ok(mut request @ Value::Object(_)) = serde_json::from_slice(body) else {
        return Err(ModelRefusal::Unreadable);
    };

    remove_server_side_features(api, &mut request);
    // A streamed chat reports its tokens only if it is asked to.
    if api == Api::Chat && request["stream"] == true {
        request["stream_options"] = json!({"include_usage": true});
    }
    if CONVERSATION_KEYS.iter().any(|key| has_content_by_url(&request[key])) {
        return Err(ModelRefusal::ContentByUrl);
    }

    let mut checked = Vec::with_capacity(body.len());
    serde_json::to_writer(&mut checked, &request).map_err(|_| ModelRefusal::Unreadable)?;
    Ok(checked)
}

fn remove_server_side_features(api: Api, request: &mut Value) {
    let removed_a_tool = remove_server_side_tools(api, request);
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|key, _| !SERVER_SIDE_KEYS.contains(&key.as_str()));
        // The choice may name the tool that was removed.
        if removed_a_tool {
            fields.shift_remove("tool_choice");
        }
    }

    // Tools can also be declared in the middle of a conversation.
    if let Some(Value::Array(items)) = request.get_mut("input") {
        for item in items {
            remove_server_side_tools(api, item);
        }
    }
}

/// Filters the `tools` of `parent`, and those of each namespace among them. Returns whether `tools` became shorter.
fn remove_server_side_tools(api: Api, parent: &mut Value) -> bool {
    let Some(Value::Array(tools)) = parent.get_mut("tools") else {
        return false;
    };
    let declared = tools.len();
    tools.retain(|tool| runs_on_client(api, tool));
    for tool in tools.iter_mut() {
        if tool["type"] == "namespace" {
            remove_server_side_tools(api, tool);
        }
    }
    tools.len() < declared
}

fn runs_on_client(api: Api, tool: &Value) -> bool {
    let kind = &tool["type"];
    match api {
        Api::Anthropic => match kind {
            Value::Null => true,
            Value::String(kind) => ANTHROPIC_CLIENT_TOOLS.iter().any(|prefix| kind.starts_with(prefix)),
            _ => false,
        },
        Api::OpenAi => kind.as_str().is_some_and(|kind| OPENAI_CLIENT_TOOLS.contains(&kind)),
        Api::Chat => kind == "function",
        Api::Google => match tool {
            Value::Object(fields) => fields.keys().all(|key| key == "functionDeclarations"),
            _ => false,
        },
    }
}

/// Looks through content blocks only, because a tool's own arguments and schemas may hold anything.
fn has_content_by_url(content: &Value) -> bool {
    match content {
        Value::Array(blocks) => blocks.iter().any(has_content_by_url),
        Value::Object(_) => {
            content["source"]["type"] == "url"
                || ATTACHMENT_KEYS.iter().any(|key| is_remote(&content[key]))
                || NESTED_CONTENT_KEYS.iter().any(|key| has_content_by_url(&content[key]))
        }
        _ => false,
    }
}

/// An attachment is a URL, or an object with a `url`. Anything but a `data:` URL counts as remote.
fn is_remote(attachment: &Value) -> bool {
    if attachment.is_null() {
        return false;
    }
    let url = attachment.as_str().or(attachment["url"].as_str());
    let is_inline = url.is_some_and(|url| url.starts_with("data:"));
    !is_inline
}

#[cfg(test)]
mod tests;
