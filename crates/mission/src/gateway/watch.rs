//! Looks at the URLs that wakes wait for. No model is involved.

use std::{collections::HashMap, sync::Arc, time::Duration};

use orion_gateway::Fetched;
use regex_lite::{Regex, RegexBuilder};
use tokio::task::{AbortHandle, JoinSet};

use super::Mission;
use crate::{
    record::{Entry, Phase, Watch},
    scheduler::Refusable,
    state::{Receipt, Wake},
    store::hash,
};

pub fn compile(pattern: &str) -> Refusable<Regex> {
    RegexBuilder::new(pattern)
        .size_limit(64 << 10)
        .build()
        .map_err(|error| format!("the pattern is not a regular expression: {error}"))
}

/// A page that does not exist yet can be watched too.
pub fn is_a_look(receipt: &Receipt) -> bool {
    receipt
        .served
        .as_ref()
        .is_some_and(|served| (200..300).contains(&served.status) || served.status == 404)
}

/// Keeps a task running for each pending wake that has a URL.
pub async fn all(mission: Arc<Mission>) {
    let (mut changed, mut tasks, mut running) = (
        mission.changed.subscribe(),
        JoinSet::new(),
        HashMap::<String, AbortHandle>::new(),
    );
    loop {
        let wakes: Vec<Wake> = {
            let state = &mission.scheduler().state;
            state
                .wakes
                .iter()
                .filter(|wake| wake.until.watch.is_some() && state.phase == Phase::Running)
                .cloned()
                .collect()
        };
        running
            .extract_if(|id, _| wakes.iter().all(|wake| wake.id != *id))
            .for_each(|(_, task)| task.abort());
        for wake in wakes {
            running
                .entry(wake.id.clone())
                .or_insert_with(|| tasks.spawn(one(mission.clone(), wake)));
        }
        while tasks.try_join_next().is_some() {}
        if changed.changed().await.is_err() {
            return;
        }
    }
}

async fn one(mission: Arc<Mission>, wake: Wake) {
    let Some(watch) = &wake.until.watch else { return };
    let baseline = mission
        .scheduler()
        .state
        .receipt(&watch.baseline)
        .and_then(|receipt| receipt.served.clone());
    let pattern = watch.pattern.as_deref().and_then(|pattern| compile(pattern).ok());
    // An answer is likeliest soon after the question, so the first looks come quickly.
    for pause in std::iter::successors(Some(1), |pause| Some(watch.every.min(pause * 2))) {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        let Ok(fetched) = mission.look(&watch.request).await else {
            continue;
        };
        if !fetched.response.status().is_success() {
            continue;
        }
        let (pattern, baseline) = (pattern.clone(), baseline.clone());
        let found = tokio::task::spawn_blocking(move || {
            let body = fetched.response.body();
            let has_changed = || fetched.whole && baseline.is_none_or(|served| served.body.sha256 != hash(body));
            pattern
                .map_or_else(has_changed, |pattern| pattern.is_match(&String::from_utf8_lossy(body)))
                .then_some(fetched)
        });
        if let Ok(Some(fetched)) = found.await {
            return drop(fire(&mission, &wake, watch, fetched));
        }
    }
}

fn fire(mission: &Mission, wake: &Wake, watch: &Watch, fetched: Fetched) -> Refusable<()> {
    let cause = format!(
        "{} {}",
        watch.request.url,
        if watch.pattern.is_some() {
            "matches"
        } else {
            "has changed"
        }
    );
    let kept = mission.begin_receipt(&wake.task, "", &watch.request).and_then(|id| {
        mission.end_receipt(&id, Ok(fetched))?;
        let receipt = mission
            .scheduler()
            .state
            .receipt(&id)
            .cloned()
            .ok_or_else(String::new)?;
        mission.show(&receipt, 0)
    });
    let note = format!(
        "[wake {}] {cause}.\n{}",
        wake.id,
        kept.unwrap_or_else(|why| format!("No receipt was kept: {why}"))
    );
    mission.change(|scheduler| {
        let is_pending = scheduler.state.wakes.iter().any(|pending| pending.id == wake.id);
        if is_pending {
            scheduler.record(Entry::Woke {
                id: wake.id.clone(),
                cause,
                note: Some(note),
            })
        } else {
            Ok(())
        }
    })
}
