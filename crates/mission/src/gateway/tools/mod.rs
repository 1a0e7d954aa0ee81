//! The four tools that Pi has through the extension.

mod complete;
mod wait;

use std::sync::Arc;

use super::{error::ToolError, live::LiveMission, receipts};
use crate::{
    protocol::{FetchArguments, Tool, ToolResult},
    record::HttpRequest,
};

const MAX_CALL_ID: usize = 64;

/// `call` is the extension's id for this call, which it keeps when it repeats the call.
pub async fn call(mission: &Arc<LiveMission>, task: &str, call: &str, tool: Tool) -> Result<ToolResult, ToolError> {
    if call.is_empty() || call.len() > MAX_CALL_ID {
        return Err(ToolError::NoCallId);
    }
    match tool {
        Tool::Wait(arguments) => wait::wait(mission, task, call, arguments).await,
        Tool::Delegate { task: prompt } => delegate(mission, task, prompt),
        Tool::Fetch(arguments) => fetch(mission, task, call, arguments).await,
        Tool::Complete(citation) => complete::complete(mission, task, citation).await,
    }
}

fn delegate(mission: &LiveMission, task: &str, prompt: String) -> Result<ToolResult, ToolError> {
    let id = mission.change(|scheduler| scheduler.delegate(task, prompt))?;
    let text = format!("Delegate {id} is at work. Its result will arrive as a message.");
    Ok(ToolResult::continuing(text))
}

async fn fetch(
    mission: &Arc<LiveMission>,
    task: &str,
    call: &str,
    arguments: FetchArguments,
) -> Result<ToolResult, ToolError> {
    // Some models fill every optional field with an empty value.
    let text = match &arguments.receipt {
        Some(id) if !id.is_empty() => {
            let receipt = receipts::find(mission, id)?;
            receipts::show(&mission.store, &receipt, arguments.offset)?
        }
        _ => {
            let receipt = receipts::fetch(mission, task, call, request_of(arguments)).await?;
            receipts::show(&mission.store, &receipt, 0)?
        }
    };
    Ok(ToolResult::continuing(text))
}

fn request_of(arguments: FetchArguments) -> HttpRequest {
    let method = match arguments.method {
        Some(method) if !method.is_empty() => method.to_uppercase(),
        _ if arguments.body.is_empty() => "GET".to_owned(),
        _ => "POST".to_owned(),
    };
    HttpRequest {
        method,
        url: arguments.url,
        headers: arguments.headers,
        body: arguments.body,
    }
}
