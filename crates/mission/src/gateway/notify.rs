//! Tells Slack and a webhook when a mission has ended or needs its operator.

use std::{sync::Arc, time::Duration};

use orion_gateway::notify::Slack;
use orion_policy::text::one_line;
use serde_json::json;

use super::{Mission, has_ended};
use crate::{control, record::Entry};

/// Seconds before each attempt.
const PAUSES: [u64; 6] = [0, 5, 30, 120, 600, 3600];

pub async fn when_ended(mission: Arc<Mission>, slack: Option<Slack>, webhook: Option<String>) {
    let post = async |status: &control::Status| match &slack {
        Some(slack) => slack
            .post(&mission.client, &text(status))
            .await
            .map_err(|error| error.to_string()),
        None => Ok(()),
    };
    let call = async |status: &control::Status| {
        let url = webhook
            .as_deref()
            .unwrap_or_default()
            .parse()
            .map_err(|_| "ORION_WEBHOOK_URL is not a URL")?;
        let quote = status.evidence.as_ref().map(|evidence| &evidence.citation.quote);
        let body = json!({"mission": status.name, "status": status.status, "reason": status.reason, "quote": quote});
        mission
            .client
            .call(&url, None, Some(&body))
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    };
    tokio::join!(
        tell(&mission, "slack", slack.is_some(), post),
        tell(&mission, "webhook", webhook.is_some(), call)
    );
}

fn text(status: &control::Status) -> String {
    let quote = status
        .evidence
        .as_ref()
        .map(|evidence| format!("reply: {}", one_line(&evidence.citation.quote, 500)));
    let heading = format!("Mission {}: {}", status.name, status.headline());
    [
        Some(heading),
        status.reason.clone(),
        quote,
        Some(format!("next: {}", status.next())),
    ]
    .into_iter()
    .flatten()
    .collect::<Vec<_>>()
    .join("\n")
}

/// The record says that a channel was told only afterwards, so a crash can repeat a notice but not lose one.
async fn tell(
    mission: &Mission,
    channel: &str,
    is_set: bool,
    send: impl AsyncFn(&control::Status) -> Result<(), String>,
) {
    let is_due = || {
        let state = &mission.scheduler().state;
        is_set && has_ended(state.phase) && !state.told.contains(channel)
    };
    let mut changed = mission.changed.subscribe();
    while changed.wait_for(|()| is_due()).await.map(drop).is_ok() {
        let mut failure = None;
        for pause in PAUSES {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            let status = control::status(&mission.scheduler());
            failure = if is_due() { send(&status).await.err() } else { None };
            if failure.is_none() {
                break;
            }
        }
        if is_due()
            && mission
                .change(|scheduler| {
                    scheduler.record(Entry::Told {
                        channel: channel.to_owned(),
                        failure,
                    })
                })
                .is_err()
        {
            return;
        }
    }
}
