//! Tells Slack and a webhook when a mission has ended or needs its operator.

use std::{sync::Arc, time::Duration};

use orion_gateway::{CallError, Client, SlackError, notify::Slack};
use orion_policy::text::one_line;
use serde_json::json;

use super::live::LiveMission;
use crate::{record::Entry, scheduler::Scheduler, status::Status};

const SECONDS_BEFORE_EACH_ATTEMPT: [u64; 6] = [0, 5, 30, 120, 600, 3600];
const POSTED_QUOTE_LENGTH: usize = 500;

#[derive(Debug, thiserror::Error)]
enum NoticeError {
    #[error("ORION_WEBHOOK_URL is not a URL")]
    WebhookUrl,
    #[error(transparent)]
    Webhook(#[from] CallError),
    #[error(transparent)]
    Slack(#[from] SlackError),
}

enum Channel {
    Slack(Slack),
    Webhook { url: String },
}

pub fn spawn_notifiers(mission: &Arc<LiveMission>, slack: Option<Slack>, webhook: Option<String>) {
    if let Some(slack) = slack {
        tokio::spawn(notify_at_each_end(mission.clone(), Channel::Slack(slack)));
    }
    if let Some(url) = webhook {
        tokio::spawn(notify_at_each_end(mission.clone(), Channel::Webhook { url }));
    }
}

/// The record says that a channel was told only afterwards, so a crash can repeat a notice but not lose one.
async fn notify_at_each_end(mission: Arc<LiveMission>, channel: Channel) {
    loop {
        mission.wait_for(|scheduler| channel.due_notice(scheduler)).await;
        let outcome = send_with_retries(&mission, &channel).await;

        let recorded = mission.change(|scheduler| {
            if !channel.is_due(scheduler) {
                return Ok(());
            }
            scheduler.record(Entry::Notified {
                channel: channel.name().to_owned(),
                failure: outcome.err().map(|error| error.to_string()),
            })
        });
        // Going on would repeat the notice without end. The next tick ends the process.
        if recorded.is_err() {
            return;
        }
    }
}

async fn send_with_retries(mission: &LiveMission, channel: &Channel) -> Result<(), NoticeError> {
    let mut outcome = Ok(());
    for pause in SECONDS_BEFORE_EACH_ATTEMPT {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        // The operator may have started the mission again during the pause.
        let Some(status) = channel.due_notice(&mission.scheduler()) else {
            return Ok(());
        };
        outcome = channel.send(&mission.client, &status).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

impl Channel {
    /// As the record has it.
    fn name(&self) -> &'static str {
        match self {
            Self::Slack(_) => "slack",
            Self::Webhook { .. } => "webhook",
        }
    }

    fn is_due(&self, scheduler: &Scheduler) -> bool {
        let state = scheduler.state();
        state.phase.has_ended() && !state.notified.contains(self.name())
    }

    /// The status of which this channel has yet to be told.
    fn due_notice(&self, scheduler: &Scheduler) -> Option<Status> {
        self.is_due(scheduler).then(|| scheduler.status())
    }

    async fn send(&self, client: &Client, status: &Status) -> Result<(), NoticeError> {
        match self {
            Self::Slack(slack) => slack.post(client, &slack_text(status)).await?,
            Self::Webhook { url } => {
                let url = url.parse().map_err(|_| NoticeError::WebhookUrl)?;
                let body = json!({
                    "mission": status.name,
                    "status": status.status,
                    "reason": status.reason,
                    "quote": status.evidence.as_ref().map(|evidence| &evidence.citation.quote),
                });
                client.call(&url, None, Some(&body)).await?;
            }
        }
        Ok(())
    }
}

fn slack_text(status: &Status) -> String {
    let mut lines = vec![format!("Mission {}: {}", status.name, status.headline())];
    if let Some(reason) = &status.reason {
        lines.push(reason.clone());
    }
    if let Some(evidence) = &status.evidence {
        lines.push(format!(
            "reply: {}",
            one_line(&evidence.citation.quote, POSTED_QUOTE_LENGTH)
        ));
    }
    lines.push(format!("next: {}", status.next_command()));
    lines.join("\n")
}
