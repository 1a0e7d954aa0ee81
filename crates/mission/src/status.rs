//! What the operator is told of a mission. It is the answer to every request on the control socket.

use jiff::Timestamp;
use orion_journal::{Usage, log::Tip, questions::Questions};
use orion_policy::text::one_line;
use serde::{Deserialize, Serialize};

use crate::{
    receipt::Receipt,
    record::{Evidence, Limits, MAIN_TASK, MissionSpec, Phase},
    state::State,
};

const SHOWN_ERROR_LENGTH: usize = 200;

/// Every field has a default, because the gateway that sends it may be of an earlier release.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub name: String,
    pub status: Phase,
    pub reason: Option<String>,
    pub goal: String,
    pub expect_hosts: Vec<String>,
    pub expect: Option<String>,
    pub model: String,
    pub created: Option<Timestamp>,
    pub limits: Option<Limits>,
    pub seconds_used: u64,
    pub tokens: Usage,
    /// The tasks that have a Pi process.
    pub working: Vec<String>,
    pub waiting_for: Vec<String>,
    pub messages: usize,
    pub unread_messages: usize,
    pub receipts: usize,
    pub recoveries: u32,
    /// The agent's claim.
    pub last_words: Option<String>,
    pub evidence: Option<Evidence>,
    /// The receipts that the evidence names.
    pub cited: Vec<Receipt>,
    pub records: u64,
    /// The hash of the record's last line.
    pub record_hash: Option<String>,
    /// When the agent's container last asked for work, if the gateway runs.
    pub runner_seen: Option<Timestamp>,
    pub questions: Questions,
}

impl Status {
    pub fn of(state: &State, tip: &Tip) -> Self {
        let now = Timestamp::now();
        let spec = state.spec.as_ref();
        let working_tasks = state.tasks.iter().filter(|(_, task)| task.turn.is_some());
        Self {
            name: spec.map(|spec| spec.name.to_string()).unwrap_or_default(),
            status: state.phase,
            reason: state.reason.clone(),
            goal: spec.map(|spec| spec.goal.clone()).unwrap_or_default(),
            expect_hosts: spec.map(MissionSpec::expected_host_names).unwrap_or_default(),
            expect: spec.and_then(|spec| spec.expect.clone()),
            model: state.model.clone(),
            created: state.created,
            limits: state.limits,
            seconds_used: state.time_used(now).as_secs(),
            tokens: state.tokens,
            working: working_tasks.map(|(id, _)| id.clone()).collect(),
            waiting_for: waits(state, now),
            messages: state.messages.len(),
            unread_messages: unread_messages(state),
            receipts: state.receipts.len(),
            recoveries: state.tasks.values().map(|task| task.recoveries).sum(),
            last_words: state.last_words().cloned(),
            evidence: state.evidence.clone(),
            cited: cited_receipts(state),
            records: tip.records,
            record_hash: tip.hash.clone(),
            runner_seen: None,
            questions: state.questions.clone(),
        }
    }

    pub fn headline(&self) -> &'static str {
        match self.status {
            Phase::Running if self.working.is_empty() => "waiting",
            Phase::Running => "working",
            Phase::New => "not started",
            Phase::Parked => "parked, and needs attention",
            Phase::Unconfirmed => "reply unconfirmed",
            other => other.as_str(),
        }
    }

    /// The command that the operator most likely wants.
    pub fn next_command(&self) -> String {
        let name = &self.name;
        match self.status {
            Phase::Running => format!("orion mission attach {name}"),
            Phase::New => format!("orion mission start {name} \"GOAL\""),
            Phase::Stopped | Phase::Parked => format!("orion mission start {name}"),
            Phase::Unfinished => format!("orion mission start {name} --timeout TIME --max-tokens COUNT"),
            Phase::Unconfirmed | Phase::Completed => format!("orion mission evidence {name}"),
        }
    }
}

/// The pending wakes and the pauses between turns, in words. A mission that has cited its reply waits for none.
fn waits(state: &State, now: Timestamp) -> Vec<String> {
    let mut waits = Vec::new();
    if state.evidence.is_some() {
        return waits;
    }

    for wake in &state.pending_wakes {
        waits.push(format!("{} ({}, {})", wake.until.describe(), wake.id, wake.task));
    }
    for (id, task) in &state.tasks {
        if let Some(pause_end) = task.not_before
            && pause_end > now
            && task.is_between_turns()
        {
            let error = task.last_error.as_deref();
            let cause = error.unwrap_or("its last turn ended with nothing to wait for");
            waits.push(format!(
                "{pause_end:.0} ({id}: {})",
                one_line(cause, SHOWN_ERROR_LENGTH)
            ));
        }
    }
    waits
}

fn unread_messages(state: &State) -> usize {
    let Some(main) = state.tasks.get(MAIN_TASK) else {
        return 0;
    };
    let messages = state.messages.iter();
    messages.filter(|message| main.has_unread(message.seq)).count()
}

fn cited_receipts(state: &State) -> Vec<Receipt> {
    let Some(evidence) = &state.evidence else {
        return Vec::new();
    };
    let ids = [
        evidence.citation.message_receipt.as_ref(),
        evidence.baseline.as_ref(),
        Some(&evidence.citation.reply_receipt),
    ];
    let receipts = ids.into_iter().flatten().filter_map(|id| state.receipt(id.trim()));
    receipts.cloned().collect()
}
