//! JSON calls to the team's services, with the retries that they ask for.

use std::time::Duration;

use bytes::Bytes;
use hyper::{Method, Request, StatusCode};
use orion_policy::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::{Client, ClientError};

const DEADLINE: Duration = Duration::from_secs(15);
const ATTEMPTS: u32 = 3;
const LONGEST_PAUSE: u64 = 30;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("its token is malformed")]
    MalformedToken,
    #[error(transparent)]
    Request(#[from] ClientError),
    /// `detail` is the service's own explanation, which may be empty.
    #[error("it answered {}", format!("{status} {detail}").trim_end())]
    Status { status: StatusCode, detail: String },
}

#[derive(Debug, thiserror::Error)]
pub enum SlackError {
    #[error("ORION_SLACK_URL is not a URL")]
    MalformedUrl,
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("it answered {code}")]
    Rejected { code: String },
}

impl Client {
    /// Sends JSON and reads JSON. A 429 is retried when it says; other failures only for a GET, lest a message is posted twice.
    pub async fn call(&self, url: &Url, bearer: Option<&str>, body: Option<&Value>) -> Result<Value, CallError> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = Request::builder()
                .method(if body.is_some() { Method::POST } else { Method::GET })
                .header("accept", "application/json")
                .header("content-type", "application/json; charset=utf-8");
            let request = bearer
                .into_iter()
                .fold(request, |request, token| {
                    request.header("authorization", format!("Bearer {token}"))
                })
                .body(Bytes::from(body.map(Value::to_string).unwrap_or_default()))
                .map_err(|_| CallError::MalformedToken)?;
            let response = self.request(url, request, DEADLINE).await?;
            let (status, answer) = (
                response.status(),
                serde_json::from_slice::<Value>(response.body()).unwrap_or_default(),
            );
            let asked = response
                .headers()
                .get("retry-after")
                .and_then(|value| value.to_str().ok()?.parse().ok());
            let pause = asked.unwrap_or(1 << attempt);
            let is_passing = status == StatusCode::TOO_MANY_REQUESTS || (status.is_server_error() && body.is_none());
            match status {
                _ if status.is_success() => return Ok(answer),
                _ if is_passing && attempt < ATTEMPTS && pause <= LONGEST_PAUSE => {
                    tokio::time::sleep(Duration::from_secs(pause)).await
                }
                _ => {
                    let said = one_line(answer["errorMessages"][0].as_str().unwrap_or_default(), 200);
                    return Err(CallError::Status { status, detail: said });
                }
            }
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Slack {
    base: String,
    token: String,
    channel: String,
}

impl Slack {
    /// From the operator's variables, if they set it up.
    pub fn of<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let base = variable("ORION_SLACK_URL")
            .unwrap_or("https://slack.com/api")
            .trim_end_matches('/')
            .to_owned();
        Some(Self {
            base,
            token: variable("ORION_SLACK_TOKEN")?.to_owned(),
            channel: variable("ORION_SLACK_CHANNEL")?.to_owned(),
        })
    }

    /// The text is partly an agent's, so it must not be able to mention anyone or have a link fetched.
    pub async fn post(&self, client: &Client, text: &str) -> Result<(), SlackError> {
        let url = format!("{}/chat.postMessage", self.base)
            .parse()
            .map_err(|_| SlackError::MalformedUrl)?;
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let message = json!({"channel": self.channel, "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false});
        // Slack reports most failures with status 200.
        let answer = client.call(&url, Some(&self.token), Some(&message)).await?;
        if answer["ok"] == true {
            Ok(())
        } else {
            Err(SlackError::Rejected {
                code: one_line(answer["error"].as_str().unwrap_or("nonsense"), 100),
            })
        }
    }
}
