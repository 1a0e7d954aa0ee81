//! The four tools that Pi has through the extension.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use orion_policy::text::shorten;

use super::{Mission, watch};
use crate::{
    evidence::Case,
    protocol::{Fetch, Reply, Tool, Wait},
    record::{Citation, Entry, MAIN, Sent, Until, Watch},
    scheduler::Refusable,
};

/// Seconds between two looks at a watched URL, once the wait has lasted a while.
const USUAL_INTERVAL: u64 = 60;
const SHORTEST_INTERVAL: u64 = 5;

pub async fn call(mission: &Arc<Mission>, task: &str, call: &str, tool: Tool) -> Refusable<Reply> {
    if !(1..=64).contains(&call.len()) {
        return Err("a call needs an id".to_owned());
    }
    let goes_on = |text| Reply { text, ends_turn: false };
    match tool {
        Tool::Wait(arguments) => wait(mission, task, call, arguments).await,
        Tool::Delegate { task: prompt } => {
            let id = mission.change(|scheduler| scheduler.delegate(task, prompt))?;
            Ok(goes_on(format!(
                "Delegate {id} is at work. Its result will arrive as a message."
            )))
        }
        Tool::Fetch(Fetch {
            receipt: Some(id),
            offset,
            ..
        }) if !id.is_empty() => {
            let receipt = mission
                .scheduler()
                .state
                .receipt(&id)
                .cloned()
                .ok_or("there is no such receipt")?;
            mission.show(&receipt, offset).map(goes_on)
        }
        Tool::Fetch(Fetch {
            url,
            method,
            headers,
            body,
            ..
        }) => {
            let method = method
                .filter(|method| !method.is_empty())
                .unwrap_or_else(|| if body.is_empty() { "GET" } else { "POST" }.to_owned());
            let receipt = mission
                .fetch(
                    task,
                    call,
                    Sent {
                        method: method.to_uppercase(),
                        url,
                        headers,
                        body,
                    },
                )
                .await?;
            mission.show(&receipt, 0).map(goes_on)
        }
        Tool::Complete(citation) => complete(mission, task, citation).await,
    }
}

async fn wait(mission: &Arc<Mission>, task: &str, call: &str, arguments: Wait) -> Refusable<Reply> {
    // Some models fill every optional field with an empty value.
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let (pattern, seconds) = (
        given(arguments.pattern),
        arguments.seconds.filter(|seconds| *seconds > 0),
    );
    let stated = given(arguments.until).map(|time| time.parse::<Timestamp>());
    let stated = stated
        .transpose()
        .map_err(|_| "until must be a time such as 2030-01-31T09:00:00Z")?;
    let after = |seconds: u64| {
        Timestamp::now()
            .checked_add(SignedDuration::from_secs(seconds.try_into().ok()?))
            .ok()
    };
    let time = seconds
        .map(|seconds| after(seconds).ok_or("seconds is too large"))
        .transpose()?
        .into_iter()
        .chain(stated)
        .min();
    pattern.as_deref().map(watch::compile).transpose()?;
    let watch = given(arguments.url).map(|url| Watch {
        request: Sent {
            method: "GET".to_owned(),
            url,
            headers: arguments.headers,
            body: String::new(),
        },
        every: arguments
            .every
            .filter(|every| *every > 0)
            .unwrap_or(USUAL_INTERVAL)
            .clamp(SHORTEST_INTERVAL, 86_400),
        baseline: String::new(),
        pattern,
    });
    let mut until = Until {
        time,
        seconds,
        watch,
        delegate: given(arguments.delegate),
        operator: arguments.operator,
    };
    if until == Until::default() {
        return Err("give at least one of until, seconds, url, delegate and operator".to_owned());
    }
    let is_new = mission.scheduler().same_wake(task, call, &until).is_none();
    if let Some(watch) = until.watch.as_mut().filter(|_| is_new) {
        // The agent's own last look is the baseline, so that a reply which came since then is not missed.
        let sent = crate::store::hash(&serde_json::to_vec(&watch.request).map_err(|error| error.to_string())?);
        let last = mission
            .scheduler()
            .state
            .receipts
            .iter()
            .rfind(|receipt| receipt.sent.sha256 == sent && watch::is_a_look(receipt))
            .cloned();
        let baseline = match last {
            Some(receipt) => receipt,
            None => mission.fetch(task, call, watch.request.clone()).await?,
        };
        if !watch::is_a_look(&baseline) {
            return Err(format!(
                "that URL cannot be watched. {}",
                shorten(&mission.show(&baseline, 0)?, 2000)
            ));
        }
        watch.baseline = baseline.id;
    }
    let described = until.describe();
    let id = mission.change(|scheduler| scheduler.wait(task, call, until))?;
    Ok(Reply {
        text: format!("Wake {id} is stored: waiting for {described}. This turn ends here."),
        ends_turn: true,
    })
}

async fn complete(mission: &Arc<Mission>, task: &str, mut citation: Citation) -> Refusable<Reply> {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    if task != MAIN {
        return Err("only the main task completes the mission. A delegate's last message is its result".to_owned());
    }
    let _turn = ONE_AT_A_TIME.lock().await;
    mission.scheduler().at_work(task)?;
    citation.summary = shorten(&citation.summary, 4000);
    let (state, store) = (mission.scheduler().state.clone(), mission.store.clone());
    let (charter, receipts) = (state.charter.ok_or("the mission has no goal")?, state.receipts);
    let judged = receipts.len();
    let judge = move || {
        Case {
            store: &store,
            charter: &charter,
            receipts: &receipts,
        }
        .judge(&citation)
    };
    let verdict = tokio::task::spawn_blocking(judge)
        .await
        .map_err(|error| error.to_string())?;
    mission.change(|scheduler| {
        scheduler.at_work(task)?;
        match verdict {
            Ok(_) if scheduler.state.receipts.len() != judged => {
                Err("a request was made while the evidence was checked. Call complete again".to_owned())
            }
            Ok(evidence) => {
                let text = match evidence.doubts[..] {
                    [] => "The mission is complete.".to_owned(),
                    _ => format!(
                        "The mission has ended with its reply unconfirmed, for the operator to judge: {}.",
                        evidence.doubts.join("; ")
                    ),
                };
                scheduler
                    .record(Entry::Concluded(evidence))
                    .map(|()| Reply { text, ends_turn: true })
            }
            Err(objection) => {
                scheduler.record(Entry::Rejected {
                    reason: objection.0.clone(),
                })?;
                Err(format!("The mission is not complete: {}.", objection.0))
            }
        }
    })
}
