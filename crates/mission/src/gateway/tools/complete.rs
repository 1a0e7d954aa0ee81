//! The `complete` tool, by which the agent cites the reply that ends its mission.

use orion_policy::text::shorten;
use tokio::sync::Mutex;

use crate::{
    evidence::{Judge, Rejection},
    gateway::{error::ToolError, live::LiveMission},
    protocol::ToolResult,
    receipt::Receipt,
    record::{Citation, Entry, Evidence, MAIN_TASK, MissionSpec},
    scheduler::Scheduler,
    store::Store,
};

const MAX_SUMMARY: usize = 4000;

/// Judging reads every receipt, so the agent must not be able to have it done many times at once.
static JUDGING: Mutex<()> = Mutex::const_new(());

pub async fn complete(mission: &LiveMission, task: &str, mut citation: Citation) -> Result<ToolResult, ToolError> {
    if task != MAIN_TASK {
        return Err(ToolError::CompletedByDelegate);
    }
    citation.summary = shorten(&citation.summary, MAX_SUMMARY);

    let _judging = JUDGING.lock().await;
    let snapshot = Snapshot::take(mission)?;
    let judged_receipts = snapshot.receipts.len();
    let verdict = tokio::task::spawn_blocking(move || snapshot.judge(citation)).await?;

    mission.change(|scheduler| {
        scheduler.active_task(MAIN_TASK)?;
        match verdict {
            // The request that the judge has not seen could hold the quote.
            Ok(_) if scheduler.state().receipts.len() != judged_receipts => Err(ToolError::RequestWhileJudging),
            Ok(evidence) => conclude(scheduler, evidence),
            Err(rejection) => {
                let reason = rejection.to_string();
                scheduler.record(Entry::Rejected { reason })?;
                Err(ToolError::NotComplete(rejection))
            }
        }
    })
}

/// A copy of what the judge needs, so that the scheduler is not locked while it reads the receipts.
struct Snapshot {
    store: Store,
    spec: MissionSpec,
    receipts: Vec<Receipt>,
}

impl Snapshot {
    fn take(mission: &LiveMission) -> Result<Self, ToolError> {
        let scheduler = mission.scheduler();
        scheduler.active_task(MAIN_TASK)?;
        let state = scheduler.state();
        Ok(Self {
            store: mission.store.clone(),
            spec: state.spec.clone().ok_or(ToolError::NoGoal)?,
            receipts: state.receipts.clone(),
        })
    }

    fn judge(&self, citation: Citation) -> Result<Evidence, Rejection> {
        let judge = Judge {
            store: &self.store,
            spec: &self.spec,
            receipts: &self.receipts,
        };
        Ok(judge.judge(&citation)?.into_evidence(citation))
    }
}

fn conclude(scheduler: &mut Scheduler, evidence: Evidence) -> Result<ToolResult, ToolError> {
    let text = if evidence.doubts.is_empty() {
        "The mission is complete.".to_owned()
    } else {
        let doubts = evidence.doubts.join("; ");
        format!("The mission has ended with its reply unconfirmed, for the operator to judge: {doubts}.")
    };
    scheduler.record(Entry::Concluded(evidence))?;
    Ok(ToolResult::ending_the_turn(text))
}
