//! Jira and Slack. Orion speaks to both from outside; their tokens never enter a sandbox.

use orion_gateway::{Client, notify::Slack};
use orion_policy::{
    TicketKey,
    text::{printable_lines, shorten},
};
use serde_json::{Value, json};
use url::Url;

use crate::{Context, Error, Result, context::runtime};

/// Well below Jira's 32,767 characters for a comment and the 4,000 that Slack advises.
const MAX_MESSAGE: usize = 3500;

fn with_client<T>(context: &Context, work: impl AsyncFnOnce(&Client) -> Result<T, String>) -> Result<T, String> {
    let client = context.client().map_err(|error| error.to_string())?;
    runtime().map_err(|error| error.to_string())?.block_on(work(&client))
}

/// Version 2 of the API, which Cloud and Data Center share and which has descriptions as text.
fn jira(context: &Context, key: &TicketKey, rest: &str, body: Option<&Value>) -> Result<Value, String> {
    let setting = |name| context.operator.text(name).ok_or_else(|| format!("{name} is not set"));
    let (base, token) = (
        setting("ORION_JIRA_URL")?.trim_end_matches('/'),
        setting("ORION_JIRA_TOKEN")?,
    );
    let mut url: Url = format!("{base}/rest/api/2/issue/{key}{rest}")
        .parse()
        .map_err(|_| "ORION_JIRA_URL is not a URL")?;
    // Cloud takes an address with an API token; Data Center takes a personal token alone.
    let email = setting("ORION_JIRA_EMAIL").ok();
    let escaped = |text: &str| text.replace('%', "%25");
    let _ = email.map(|email| {
        url.set_username(&escaped(email))
            .and_then(|()| url.set_password(Some(&escaped(token))))
    });
    with_client(context, async |client| {
        client
            .call(&url, email.is_none().then_some(token), body)
            .await
            .map_err(|error| error.to_string())
    })
}

pub fn prompt_from_tracker(context: &Context, key: &TicketKey) -> Result<String> {
    let issue = jira(context, key, "?fields=summary,description", None);
    let prompt = issue.and_then(|issue| {
        let summary = issue["fields"]["summary"]
            .as_str()
            .ok_or("its answer is not an issue")?;
        Ok(format!(
            "{key}: {summary}\n\n{}",
            issue["fields"]["description"].as_str().unwrap_or_default()
        ))
    });
    prompt.map_err(|cause| Error::Refused(format!("cannot read {key} from Jira: {cause}. Check ORION_JIRA_URL, ORION_JIRA_TOKEN and, for Jira Cloud, ORION_JIRA_EMAIL")))
}

/// Tells Jira, if asked to, and Slack, if it is set up. Returns a warning for each that could not be told.
pub fn tell(context: &Context, key: &TicketKey, outcome: &str, with_tracker: bool) -> Vec<String> {
    let outcome = shorten(&printable_lines(outcome), MAX_MESSAGE);
    // The text is partly an agent's, so it must not be able to leave its block.
    let comment = json!({"body": format!("{{noformat}}\n{}\n{{noformat}}", outcome.replace('{', "{\u{200b}"))});
    let commented = with_tracker
        .then(|| jira(context, key, "/comment", Some(&comment)).err())
        .flatten();
    let slack = Slack::of(|name| context.operator.text(name));
    let posted = slack.and_then(|slack| {
        with_client(context, async |client| {
            slack.post(client, &outcome).await.map_err(|error| error.to_string())
        })
        .err()
    });
    [("Jira", commented), ("Slack", posted)]
        .into_iter()
        .filter_map(|(name, cause)| Some(format!("{name} was not told: {}. The run is unaffected", cause?)))
        .collect()
}
