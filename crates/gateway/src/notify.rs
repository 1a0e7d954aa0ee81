//! Posts messages to the team's Slack channel.

use orion_policy::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::{client::Client, json_call::CallError};

const DEFAULT_API_URL: &str = "https://slack.com/api";
const MAX_QUOTED_CODE: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum SlackError {
    #[error("ORION_SLACK_URL is not a URL")]
    MalformedUrl,
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("it answered {code}")]
    Rejected { code: String },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Slack {
    #[serde(rename = "base")]
    api_url: String,
    token: String,
    channel: String,
}

impl Slack {
    /// Reads the operator's variables. Returns `None` unless they name both a token and a channel.
    pub fn from_variables<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let api_url = variable("ORION_SLACK_URL").unwrap_or(DEFAULT_API_URL);
        Some(Self {
            api_url: api_url.trim_end_matches('/').to_owned(),
            token: variable("ORION_SLACK_TOKEN")?.to_owned(),
            channel: variable("ORION_SLACK_CHANNEL")?.to_owned(),
        })
    }

    /// An agent wrote part of the text, so it is sent in a form that cannot mention anyone or have a link fetched.
    pub async fn post(&self, client: &Client, text: &str) -> Result<(), SlackError> {
        let url = format!("{}/chat.postMessage", self.api_url);
        let url = Url::parse(&url).map_err(|_| SlackError::MalformedUrl)?;
        let message = json!({
            "channel": self.channel,
            "text": escape(text),
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
        });

        let answer = client.call(&url, Some(&self.token), Some(&message)).await?;

        // Slack reports most failures with status 200.
        if answer["ok"] == true {
            return Ok(());
        }
        let code = answer["error"].as_str().unwrap_or("nonsense");
        Err(SlackError::Rejected {
            code: one_line(code, MAX_QUOTED_CODE),
        })
    }
}

/// Escapes the characters with which Slack marks up mentions and links.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
