//! Jira and Slack. Orion speaks to both from outside; their tokens never enter a sandbox.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use orion_policy::{
    TicketKey,
    text::{one_line, printable_lines, shorten},
};
use serde_json::{Value, json};
use url::Url;

use crate::{Context, Error, Result, context::runtime};

const DEADLINE: Duration = Duration::from_secs(15);
const ATTEMPTS: u32 = 3;
const LONGEST_PAUSE: u64 = 30;
/// Well below Jira's 32,767 characters for a comment and the 4,000 that Slack advises.
const MAX_MESSAGE: usize = 3500;

/// Sends JSON and reads JSON. A 429 is retried when it says; other failures only for a GET, lest a message is posted twice.
fn call(context: &Context, url: &Url, bearer: Option<&str>, body: Option<&Value>) -> Result<Value, String> {
    let text = |error: &dyn std::fmt::Display| error.to_string();
    let (client, runtime) = (context.client().map_err(|it| text(&it))?, runtime().map_err(|it| text(&it))?);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let mut request = Request::builder().method(if body.is_some() { Method::POST } else { Method::GET });
        request =
            request.header("accept", "application/json").header("content-type", "application/json; charset=utf-8");
        request = bearer
            .into_iter()
            .fold(request, |request, token| request.header("authorization", format!("Bearer {token}")));
        let request = request
            .body(Bytes::from(body.map(Value::to_string).unwrap_or_default()))
            .map_err(|_| "its token is malformed")?;
        let response = runtime.block_on(client.request(url, request, DEADLINE)).map_err(|it| text(&it))?;
        let (status, answer) =
            (response.status(), serde_json::from_slice::<Value>(response.body()).unwrap_or_default());
        let pause = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .unwrap_or(1 << attempt);
        let is_passing = status == StatusCode::TOO_MANY_REQUESTS || (status.is_server_error() && body.is_none());
        match status {
            _ if status.is_success() => return Ok(answer),
            _ if is_passing && attempt < ATTEMPTS && pause <= LONGEST_PAUSE => {
                std::thread::sleep(Duration::from_secs(pause))
            }
            _ => {
                return Err(format!(
                    "it answered {status} {}",
                    one_line(answer["errorMessages"][0].as_str().unwrap_or_default(), 200)
                )
                .trim_end()
                .to_owned());
            }
        }
    }
}

/// Version 2 of the API, which Cloud and Data Center share and which has descriptions as text.
fn jira(context: &Context, key: &TicketKey, rest: &str, body: Option<&Value>) -> Result<Value, String> {
    let setting = |name| context.operator.text(name).ok_or_else(|| format!("{name} is not set"));
    let (base, token) = (setting("ORION_JIRA_URL")?.trim_end_matches('/'), setting("ORION_JIRA_TOKEN")?);
    let mut url: Url =
        format!("{base}/rest/api/2/issue/{key}{rest}").parse().map_err(|_| "ORION_JIRA_URL is not a URL")?;
    // Cloud takes an address with an API token; Data Center takes a personal token alone.
    let email = setting("ORION_JIRA_EMAIL").ok();
    let escaped = |text: &str| text.replace('%', "%25");
    let _ = email.map(|email| url.set_username(&escaped(email)).and_then(|()| url.set_password(Some(&escaped(token)))));
    call(context, &url, email.is_none().then_some(token), body)
}

pub fn prompt_from_tracker(context: &Context, key: &TicketKey) -> Result<String> {
    let issue = jira(context, key, "?fields=summary,description", None);
    let prompt = issue.and_then(|issue| {
        let summary = issue["fields"]["summary"].as_str().ok_or("its answer is not an issue")?;
        Ok(format!("{key}: {summary}\n\n{}", issue["fields"]["description"].as_str().unwrap_or_default()))
    });
    prompt.map_err(|cause| Error::Refused(format!("cannot read {key} from Jira: {cause}. Check ORION_JIRA_URL, ORION_JIRA_TOKEN and, for Jira Cloud, ORION_JIRA_EMAIL")))
}

/// Tells Jira, if asked to, and Slack, if it is set up. Returns a warning for each that could not be told.
pub fn tell(context: &Context, key: &TicketKey, outcome: &str, with_tracker: bool) -> Vec<String> {
    let outcome = shorten(&printable_lines(outcome), MAX_MESSAGE);
    // The text is partly an agent's, so it must not be able to leave its block, mention anyone or have a link fetched.
    let comment = json!({"body": format!("{{noformat}}\n{}\n{{noformat}}", outcome.replace('{', "{\u{200b}"))});
    let commented = with_tracker.then(|| jira(context, key, "/comment", Some(&comment)).err()).flatten();
    let slack = context.operator.text("ORION_SLACK_TOKEN").zip(context.operator.text("ORION_SLACK_CHANNEL"));
    let posted = slack.and_then(|(token, channel)| post(context, token, channel, &outcome).err());
    [("Jira", commented), ("Slack", posted)]
        .into_iter()
        .filter_map(|(name, cause)| Some(format!("{name} was not told: {}. The run is unaffected", cause?)))
        .collect()
}

fn post(context: &Context, token: &str, channel: &str, text: &str) -> Result<(), String> {
    let base = context.operator.text("ORION_SLACK_URL").unwrap_or("https://slack.com/api").trim_end_matches('/');
    let url = format!("{base}/chat.postMessage").parse().map_err(|_| "ORION_SLACK_URL is not a URL")?;
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let message =
        json!({"channel": channel, "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false});
    // Slack reports most failures with status 200.
    let answer = call(context, &url, Some(token), Some(&message))?;
    if answer["ok"] == true {
        Ok(())
    } else {
        Err(format!("it answered {}", one_line(answer["error"].as_str().unwrap_or("nonsense"), 100)))
    }
}
