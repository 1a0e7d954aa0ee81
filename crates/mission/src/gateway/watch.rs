//! Polls the URLs that wakes wait for. No model is involved.

use std::{collections::HashMap, sync::Arc, time::Duration};

use orion_gateway::Fetched;
use orion_journal::log::hash;
use regex_lite::{Regex, RegexBuilder};
use tokio::task::JoinHandle;

use super::{error::ToolError, live::LiveMission, receipts};
use crate::{
    record::{Entry, Phase, Watch},
    scheduler::SchedulerError,
    state::{State, Wake},
};

/// The most memory that an agent's pattern may compile to.
const MAX_COMPILED_PATTERN: usize = 64 << 10;
const FIRST_PAUSE_SECONDS: u64 = 1;

pub fn compile(pattern: &str) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN).build()
}

/// Keeps one task running for each pending wake that has a URL. It never returns.
pub async fn poll_watched_urls(mission: Arc<LiveMission>) {
    let mut pollers: HashMap<String, JoinHandle<()>> = HashMap::new();
    loop {
        let changed_wakes = mission.wait_for(|scheduler| {
            let wakes = watching_wakes(scheduler.state());
            let is_unchanged = wakes.len() == pollers.len() && wakes.iter().all(|wake| pollers.contains_key(&wake.id));
            (!is_unchanged).then_some(wakes)
        });
        let wakes = changed_wakes.await;

        for (_, poller) in pollers.extract_if(|id, _| wakes.iter().all(|wake| wake.id != *id)) {
            poller.abort();
        }
        for wake in wakes {
            let entry = pollers.entry(wake.id.clone());
            entry.or_insert_with(|| tokio::spawn(poll_until_met(mission.clone(), wake)));
        }
    }
}

fn watching_wakes(state: &State) -> Vec<Wake> {
    if state.phase != Phase::Running {
        return Vec::new();
    }
    let wakes = state.pending_wakes.iter();
    wakes.filter(|wake| wake.until.watch.is_some()).cloned().collect()
}

/// What makes a watch fire.
#[derive(Clone)]
enum Trigger {
    Matches(Regex),
    /// The SHA-256 of the baseline's body, if it has one.
    DiffersFrom(Option<String>),
}

impl Trigger {
    fn of(watch: &Watch, state: &State) -> Self {
        // A pattern was checked before its wake was stored, so it compiles.
        if let Some(Ok(regex)) = watch.pattern.as_deref().map(compile) {
            return Self::Matches(regex);
        }
        let baseline = state.receipt(&watch.baseline);
        let response = baseline.and_then(|receipt| receipt.response.as_ref());
        Self::DiffersFrom(response.map(|response| response.body.sha256.clone()))
    }

    fn is_met_by(&self, fetched: &Fetched) -> bool {
        let body = fetched.response.body();
        match self {
            Self::Matches(regex) => regex.is_match(&String::from_utf8_lossy(body)),
            // A body that broke off would always differ.
            Self::DiffersFrom(baseline) => fetched.whole && *baseline != Some(hash(body)),
        }
    }
}

async fn poll_until_met(mission: Arc<LiveMission>, wake: Wake) {
    let Some(watch) = &wake.until.watch else {
        return;
    };
    let trigger = Trigger::of(watch, mission.scheduler().state());

    // An answer is likeliest soon after the question, so the first polls come quickly.
    let mut pause = FIRST_PAUSE_SECONDS;
    loop {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        if let Some(fetched) = poll_once(&mission, watch, trigger.clone()).await {
            // If the record cannot be written, the next tick ends the process, and the next process polls again.
            let _ = fire(&mission, &wake, watch, fetched);
            return;
        }
        pause = watch.interval_seconds.min(pause * 2);
    }
}

/// The page, if it meets the trigger. A request that fails is simply made again at the next poll.
async fn poll_once(mission: &LiveMission, watch: &Watch, trigger: Trigger) -> Option<Fetched> {
    let fetched = receipts::poll(mission, &watch.request).await.ok()?;
    if !fetched.response.status().is_success() {
        return None;
    }
    // Matching a large page takes long enough to hold up the gateway's one thread.
    let checked = tokio::task::spawn_blocking(move || trigger.is_met_by(&fetched).then_some(fetched));
    checked.await.ok()?
}

fn fire(mission: &LiveMission, wake: &Wake, watch: &Watch, fetched: Fetched) -> Result<(), SchedulerError> {
    let cause = match watch.pattern {
        Some(_) => format!("{} matches", watch.request.url),
        None => format!("{} has changed", watch.request.url),
    };
    let shown_receipt = match keep_and_show(mission, wake, watch, fetched) {
        Ok(text) => text,
        Err(error) => format!("No receipt was kept: {error}"),
    };
    let note = format!("[wake {}] {cause}.\n{shown_receipt}", wake.id);

    mission.change(|scheduler| {
        // Another of its conditions may have fired the wake meanwhile.
        let mut pending = scheduler.state().pending_wakes.iter();
        if !pending.any(|pending| pending.id == wake.id) {
            return Ok(());
        }
        scheduler.record(Entry::Woke {
            id: wake.id.clone(),
            cause,
            note: Some(note),
        })
    })
}

fn keep_and_show(mission: &LiveMission, wake: &Wake, watch: &Watch, fetched: Fetched) -> Result<String, ToolError> {
    let receipt = receipts::keep(mission, &wake.task, &watch.request, fetched)?;
    Ok(receipts::show(&mission.store, &receipt, 0)?)
}
