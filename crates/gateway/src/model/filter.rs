//! Keeps the provider from reaching the network for the agent, where no host rule would see it.

use serde_json::Value;

use super::Api;

/// Tools that run on the client, by the start of their `type`. Any other type is taken to run on the provider's side.
const ANTHROPIC_CLIENT_TOOLS: [&str; 6] = [
    "custom",
    "bash_",
    "text_editor_",
    "computer_",
    "memory_",
    "tool_search_tool_",
];
const OPENAI_CLIENT_TOOLS: [&str; 6] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "tool_search",
];

/// Remote MCP servers, hosted containers, stored prompts that bring tools of their own, and unmetered background work.
const SERVER_SIDE_KEYS: [&str; 7] = [
    "mcp_servers",
    "container",
    "web_search_options",
    "prompt",
    "background",
    "plugins",
    "search_parameters",
];

/// Removes server-side tools from a request, and refuses one that has the provider fetch a URL.
pub fn confine(api: Api, request: &mut Value) -> Result<(), &'static str> {
    let removed = keep_client_tools(api, request);
    if let Some(request) = request.as_object_mut() {
        request.retain(|key, _| !(SERVER_SIDE_KEYS.contains(&key.as_str()) || (removed && key == "tool_choice")));
        // Without this, a streamed chat reports no tokens.
        if api == Api::Chat && request.get("stream").is_some_and(|stream| stream == true) {
            request.insert("stream_options".to_owned(), serde_json::json!({"include_usage": true}));
        }
    }
    // Tools can also be declared in the middle of a conversation.
    for item in request
        .get_mut("input")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        keep_client_tools(api, item);
    }
    if ["system", "messages", "input", "contents"]
        .iter()
        .any(|key| names_a_url(&request[key]))
    {
        return Err(
            "the request has the provider fetch an image or file by URL, past the allowlist. Send its content instead",
        );
    }
    Ok(())
}

/// Returns whether it removed any.
fn keep_client_tools(api: Api, holder: &mut Value) -> bool {
    let Some(tools) = holder.get_mut("tools").and_then(Value::as_array_mut) else {
        return false;
    };
    let before = tools.len();
    tools.retain(|tool| match (api, tool["type"].as_str()) {
        (Api::Anthropic, None) => tool["type"].is_null(),
        (Api::Anthropic, Some(kind)) => ANTHROPIC_CLIENT_TOOLS.iter().any(|start| kind.starts_with(start)),
        (Api::OpenAi, kind) => kind.is_some_and(|kind| OPENAI_CLIENT_TOOLS.contains(&kind)),
        (Api::Chat, kind) => kind == Some("function"),
        (Api::Google, _) => tool
            .as_object()
            .is_some_and(|tool| tool.keys().all(|key| key == "functionDeclarations")),
    });
    tools
        .iter_mut()
        .filter(|tool| tool["type"] == "namespace")
        .for_each(|namespace| _ = keep_client_tools(api, namespace));
    tools.len() < before
}

/// Looks through content blocks only: a tool's own arguments and schemas may hold anything.
fn names_a_url(content: &Value) -> bool {
    match content {
        Value::Array(blocks) => blocks.iter().any(names_a_url),
        Value::Object(_) => {
            let is_remote = |key| {
                let url = content[key].as_str().or(content[key]["url"].as_str());
                !content[key].is_null() && !url.is_some_and(|url| url.starts_with("data:"))
            };
            content["source"]["type"] == "url"
                || ["image_url", "file_url", "fileData"].into_iter().any(is_remote)
                || ["content", "output", "source", "parts"]
                    .iter()
                    .any(|key| names_a_url(&content[key]))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn confined(api: Api, mut request: Value) -> Option<Value> {
        confine(api, &mut request).ok().map(|()| request)
    }

    #[test]
    fn server_side_tools_are_removed_wherever_they_are_declared() {
        let request = json!({"tools": [{"name": "Bash"}, {"type": "web_search_20250305"}, {"type": "novel"}], "tool_choice": {}, "mcp_servers": []});
        assert_eq!(
            confined(Api::Anthropic, request),
            Some(json!({"tools": [{"name": "Bash"}]}))
        );
        let request = json!({"tools": [{"type": "mcp"}], "input": [{"tools": [{"type": "namespace", "tools": [{"type": "function"}, {"type": "web_search"}]}]}]});
        assert_eq!(
            confined(Api::OpenAi, request),
            Some(json!({"tools": [], "input": [{"tools": [{"type": "namespace", "tools": [{"type": "function"}]}]}]}))
        );
    }

    #[test]
    fn content_by_url_is_refused_and_a_url_in_a_tools_arguments_is_not() {
        let by_url = json!({"type": "image", "source": {"type": "url", "url": "https://a.test"}});
        assert_eq!(
            confined(
                Api::Anthropic,
                json!({"messages": [{"content": [{"type": "tool_result", "content": [by_url]}]}]})
            ),
            None
        );
        assert_eq!(
            confined(
                Api::OpenAi,
                json!({"input": [{"output": [{"image_url": "https://a.test"}]}]})
            ),
            None
        );
        assert!(
            confined(
                Api::Anthropic,
                json!({"messages": [{"content": [{"type": "tool_use", "input": by_url}]}]})
            )
            .is_some()
        );
        assert!(
            confined(
                Api::OpenAi,
                json!({"input": [{"content": [{"image_url": "data:image/png;base64,"}]}]})
            )
            .is_some()
        );
    }
}
