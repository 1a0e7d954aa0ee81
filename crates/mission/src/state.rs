//! Where a mission stands: a fold over its record.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use orion_journal::Usage;
use orion_policy::text::{one_line, shorten};
use serde::{Deserialize, Serialize};

use crate::record::*;

/// How many of a task's latest words are remembered for a recovery's account.
const REMEMBERED: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct State {
    pub charter: Option<MissionSpec>,
    pub created: Option<Timestamp>,
    pub limits: Option<Limits>,
    pub model: String,
    pub phase: Phase,
    pub reason: Option<String>,
    /// The time that it ran before `since`.
    used: Duration,
    since: Option<Timestamp>,
    pub tokens: Usage,
    pub tasks: BTreeMap<String, Task>,
    /// Those that have not fired.
    pub wakes: Vec<Wake>,
    pub wakes_made: u64,
    pub receipts: Vec<Receipt>,
    pub evidence: Option<Evidence>,
    /// The operator's messages, by their place in the record.
    pub messages: Vec<(u64, String)>,
    /// The channels that have been told how it ended.
    pub told: BTreeSet<String>,
    pub stored_bytes: u64,
    pub claimed_bytes: u64,
}

/// One line of work with a conversation of its own: the goal, or a delegate's.
#[derive(Debug, Clone, Default)]
pub struct Task {
    pub parent: Option<String>,
    pub depth: u32,
    pub prompt: String,
    /// How many conversations it has left behind.
    pub recoveries: u32,
    pub account: Option<String>,
    /// What it has yet to be told.
    pub inbox: Vec<Note>,
    /// The place in the record where its running turn began.
    pub turn: Option<u64>,
    /// Its last turn was cut short, so it goes on even if it has something to wait for.
    pub interrupted: bool,
    pub not_before: Option<Timestamp>,
    /// How its last turn ended, and how many in a row have ended so without progress.
    pub streak: Option<(Outcome, u32)>,
    pub trouble: Option<String>,
    /// Recoveries since a turn last ended well.
    pub vain_recoveries: u32,
    /// The extension's id for its last call of `wait`, and the wake that this made.
    pub last_wait: Option<(String, String)>,
    pub said: VecDeque<String>,
    pub result: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// Its place in the record.
    pub id: u64,
    /// No two notes have the same text, so a conversation shows which it has had.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    pub id: String,
    pub task: String,
    pub seq: u64,
    pub until: Until,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    /// Tells a repeated call of the extension's from a new one.
    pub call: String,
    pub method: String,
    pub url: String,
    pub sent: Blob,
    pub sent_at: Timestamp,
    pub sent_seq: u64,
    /// The time and the place in the record of its answer or failure.
    pub ended: Option<(Timestamp, u64)>,
    pub served: Option<Served>,
    pub failure: Option<String>,
}

impl Task {
    /// How many turns in a row will have ended with `outcome` if the next one does.
    pub fn streak_with(&self, outcome: Outcome, progressed: bool) -> u32 {
        let goes_on = |(last, _): &(Outcome, u32)| *last == outcome && (outcome == Outcome::Idle || !progressed);
        self.streak
            .filter(goes_on)
            .map_or(1, |(_, count)| count.saturating_add(1))
    }

    fn tell(&mut self, id: u64, text: String) {
        self.inbox.push(Note { id, text });
        self.not_before = None;
    }
}

impl State {
    pub fn receipt(&self, id: &str) -> Option<&Receipt> {
        self.receipts.iter().find(|receipt| receipt.id == id)
    }

    pub fn time_used(&self, now: Timestamp) -> Duration {
        self.used
            + self
                .since
                .and_then(|since| now.duration_since(since).try_into().ok())
                .unwrap_or_default()
    }

    /// Whether a wake or a delegate will rouse this task.
    pub fn is_awaiting(&self, task: &str) -> bool {
        self.wakes.iter().any(|wake| wake.task == task)
            || self
                .tasks
                .values()
                .any(|other| other.parent.as_deref() == Some(task) && other.result.is_none())
    }

    fn enter(&mut self, phase: Phase, reason: Option<&str>, at: Timestamp) {
        (self.used, self.since) = (self.time_used(at), (phase == Phase::Running).then_some(at));
        (self.phase, self.reason) = (phase, reason.map(str::to_owned));
        for task in self.tasks.values_mut() {
            task.interrupted |= task.turn.take().is_some();
        }
    }

    fn task(&mut self, id: &str) -> &mut Task {
        self.tasks.entry(id.to_owned()).or_default()
    }

    fn end_receipt(&mut self, id: &str, record: &Record, outcome: Result<&Served, &str>) {
        if let Some(receipt) = self.receipts.iter_mut().rfind(|receipt| receipt.id == id) {
            (receipt.served, receipt.failure) = (outcome.ok().cloned(), outcome.err().map(str::to_owned));
            receipt.ended = Some((record.at, record.seq));
        }
    }

    pub fn apply(&mut self, record: &Record) {
        let (seq, at) = (record.seq, record.at);
        match &record.entry {
            Entry::Created(charter) => {
                (self.charter, self.created) = (Some(charter.clone()), Some(at));
                self.task(MAIN).prompt.clone_from(&charter.goal);
            }
            Entry::Started { limits, model } => {
                if self.evidence.take().is_some() {
                    self.task(MAIN).tell(
                        seq,
                        format!("[orion, {at:.0}] The operator did not accept the reply. The mission goes on."),
                    );
                }
                (self.limits, self.model, self.told) = (Some(*limits), model.clone(), BTreeSet::new());
                self.enter(Phase::Running, None, at);
                for task in self.tasks.values_mut() {
                    (task.not_before, task.streak, task.vain_recoveries) = (None, None, 0);
                }
            }
            Entry::Stopped => self.enter(Phase::Stopped, None, at),
            Entry::Halted { phase, reason } => self.enter(*phase, Some(reason), at),
            Entry::Concluded(evidence) => {
                let phase = if evidence.doubts.is_empty() {
                    Phase::Completed
                } else {
                    Phase::Unconfirmed
                };
                self.enter(phase, evidence.doubts.first().map(String::as_str), at);
                self.evidence = Some(evidence.clone());
            }
            Entry::Accepted => self.enter(Phase::Completed, Some("the operator accepted the reply"), at),
            Entry::Message { text } => {
                self.messages.push((seq, shorten(text, 2000)));
                let note = format!("[message {} from the operator]\n{text}", self.messages.len());
                self.task(MAIN).tell(seq, note);
            }
            Entry::Wake { id, task, call, until } => {
                self.wakes_made += 1;
                self.task(task).last_wait = Some((call.clone(), id.clone()));
                self.wakes.push(Wake {
                    id: id.clone(),
                    task: task.clone(),
                    seq,
                    until: until.clone(),
                });
            }
            Entry::Woke { id, note, .. } => {
                let fired = self
                    .wakes
                    .iter()
                    .position(|wake| wake.id == *id)
                    .map(|place| self.wakes.remove(place));
                if let Some((wake, note)) = fired.zip(note.clone()) {
                    self.task(&wake.task).tell(seq, note);
                }
            }
            Entry::Delegated { id, parent, prompt } => {
                let depth = self.task(parent).depth + 1;
                *self.task(id) = Task {
                    parent: Some(parent.clone()),
                    depth,
                    prompt: prompt.clone(),
                    ..Task::default()
                };
            }
            Entry::Finished { task: id, result } => {
                self.wakes.retain(|wake| wake.task != *id);
                let task = self.task(id);
                (task.result, task.turn, task.inbox) = (Some(one_line(result, 1000)), None, Vec::new());
                if let Some(parent) = task.parent.clone() {
                    self.task(&parent)
                        .tell(seq, format!("[delegate {id} has ended]\n{result}"));
                }
            }
            Entry::Request {
                id,
                task,
                call,
                method,
                url,
                sent,
            } => {
                (self.task(task).streak, self.stored_bytes) = (None, self.stored_bytes + sent.size);
                let (id, call, method, url, sent) =
                    (id.clone(), call.clone(), method.clone(), url.clone(), sent.clone());
                self.receipts.push(Receipt {
                    id,
                    call,
                    method,
                    url,
                    sent,
                    sent_at: at,
                    sent_seq: seq,
                    ended: None,
                    served: None,
                    failure: None,
                });
            }
            Entry::Response { id, served } => {
                self.stored_bytes += served.body.size + served.headers.size;
                self.end_receipt(id, record, Ok(served));
            }
            Entry::NoResponse { id, reason } => self.end_receipt(id, record, Err(reason)),
            Entry::TurnBegan { task } => self.task(task).turn = Some(seq),
            Entry::TurnEnded {
                task,
                outcome,
                detail,
                progressed,
                delivered,
                pause_until,
            } => {
                let (task, went_well) = (self.task(task), matches!(outcome, Outcome::Idle | Outcome::Waiting));
                task.inbox.retain(|note| !delivered.contains(&note.id));
                task.streak = Some((*outcome, task.streak_with(*outcome, *progressed)));
                (task.turn, task.interrupted, task.not_before) = (None, !went_well, *pause_until);
                task.trouble = (!went_well).then(|| detail.clone());
                task.vain_recoveries = if went_well { 0 } else { task.vain_recoveries };
            }
            Entry::Recovered { task, account, .. } => {
                let task = self.task(task);
                (task.recoveries, task.vain_recoveries) = (task.recoveries + 1, task.vain_recoveries + 1);
                (task.account, task.interrupted) = (Some(account.clone()), true);
                (task.turn, task.streak, task.not_before, task.trouble) = (None, None, None, None);
            }
            Entry::Spent(usage) => self.tokens = self.tokens.combine(*usage, u64::saturating_add),
            Entry::Told { channel, .. } => _ = self.told.insert(channel.clone()),
            Entry::Claim { task, what, text } => {
                self.claimed_bytes += text.len() as u64 + 256;
                let said = &mut self.task(task).said;
                said.extend((*what == Claimed::Said).then(|| shorten(text, 1000)));
                said.drain(..said.len().saturating_sub(REMEMBERED));
            }
            Entry::Rejected { .. } | Entry::Unknown => {}
        }
    }
}
