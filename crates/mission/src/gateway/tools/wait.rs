//! The `wait` tool, which stores a wake and ends the turn.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use orion_journal::log::hash;
use orion_policy::text::shorten;

use crate::{
    gateway::{error::ToolError, live::LiveMission, receipts, watch},
    protocol::{ToolResult, WaitArguments},
    receipt::Receipt,
    record::{HttpRequest, WakeCondition, Watch},
    state::State,
};

/// In seconds, between two polls of a watched URL once the wait has lasted a while.
const DEFAULT_INTERVAL: u64 = 60;
const SHORTEST_INTERVAL: u64 = 5;
const LONGEST_INTERVAL: u64 = 24 * 3600;
/// How many characters the agent is shown of the receipt of a URL that cannot be watched.
const SHOWN_FAILURE_LENGTH: usize = 2000;

pub async fn wait(
    mission: &Arc<LiveMission>,
    task: &str,
    call: &str,
    arguments: WaitArguments,
) -> Result<ToolResult, ToolError> {
    let mut until = condition_of(arguments)?;
    let description = until.describe();

    let existing = mission.scheduler().existing_wake(task, call, &until)?;
    let id = match existing {
        Some(id) => id,
        None => {
            if let Some(watch) = &mut until.watch {
                watch.baseline = baseline_for(mission, task, call, &watch.request).await?;
            }
            mission.change(|scheduler| scheduler.wait(task, call, until))?
        }
    };
    let text = format!("Wake {id} is stored: waiting for {description}. This turn ends here.");
    Ok(ToolResult::ending_the_turn(text))
}

/// A watch in the result has no baseline yet.
fn condition_of(arguments: WaitArguments) -> Result<WakeCondition, ToolError> {
    // Some models fill every optional field with an empty value.
    let given_text = |text: Option<String>| text.filter(|text| !text.is_empty());
    let given_number = |number: Option<u64>| number.filter(|number| *number > 0);

    let seconds = given_number(arguments.seconds);
    let time = earliest_time(given_text(arguments.until), seconds)?;
    let pattern = given_text(arguments.pattern);
    if let Some(pattern) = &pattern {
        watch::compile(pattern)?;
    }
    let interval = given_number(arguments.every).unwrap_or(DEFAULT_INTERVAL);
    let watch = given_text(arguments.url).map(|url| Watch {
        request: HttpRequest {
            method: "GET".to_owned(),
            url,
            headers: arguments.headers,
            body: String::new(),
        },
        pattern,
        interval_seconds: interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL),
        baseline: String::new(),
    });

    let condition = WakeCondition {
        time,
        seconds,
        watch,
        delegate: given_text(arguments.delegate),
        operator: arguments.operator,
    };
    if condition == WakeCondition::default() {
        return Err(ToolError::NothingToWaitFor);
    }
    Ok(condition)
}

fn earliest_time(stated: Option<String>, seconds: Option<u64>) -> Result<Option<Timestamp>, ToolError> {
    let mut times: Vec<Timestamp> = Vec::new();
    if let Some(stated) = stated {
        times.push(stated.parse().map_err(|_| ToolError::UnusableTime)?);
    }
    if let Some(seconds) = seconds {
        let seconds = i64::try_from(seconds).map_err(|_| ToolError::WaitTooLong)?;
        let time = Timestamp::now().checked_add(SignedDuration::from_secs(seconds));
        times.push(time.map_err(|_| ToolError::WaitTooLong)?);
    }
    Ok(times.into_iter().min())
}

/// The id of the receipt that polls are compared with.
///
/// It is the agent's own last receipt of the page if there is one, so that a reply which came since is not missed.
async fn baseline_for(
    mission: &Arc<LiveMission>,
    task: &str,
    call: &str,
    request: &HttpRequest,
) -> Result<String, ToolError> {
    let request_hash = hash(&serde_json::to_vec(request)?);
    if let Some(id) = last_baseline(mission.scheduler().state(), &request_hash) {
        return Ok(id);
    }

    let receipt = receipts::fetch(mission, task, call, request.clone()).await?;
    if !can_be_baseline(&receipt) {
        let shown = receipts::show(&mission.store, &receipt, 0)?;
        let shown_receipt = shorten(&shown, SHOWN_FAILURE_LENGTH);
        return Err(ToolError::Unwatchable { shown_receipt });
    }
    Ok(receipt.id)
}

fn last_baseline(state: &State, request_hash: &str) -> Option<String> {
    let mut receipts = state.receipts.iter();
    let last = receipts.rfind(|receipt| receipt.sent.sha256 == request_hash && can_be_baseline(receipt))?;
    Some(last.id.clone())
}

/// A page that does not exist yet can be watched too.
fn can_be_baseline(receipt: &Receipt) -> bool {
    let response = receipt.response.as_ref();
    response.is_some_and(|response| response.is_success() || response.is_not_found())
}
