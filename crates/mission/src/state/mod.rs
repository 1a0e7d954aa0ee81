//! Where a mission stands: a fold over its record.

mod task;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use orion_journal::{
    Fold, Usage,
    questions::{Question, QuestionState, Questions, Subject},
};
use orion_policy::text::{one_line, shorten};
pub use task::{LastWait, Note, Streak, Task};

use crate::{
    receipt::{Moment, Receipt},
    record::{
        ClaimKind, Entry, Evidence, HttpResponse, Limits, MAIN_TASK, MissionSpec, OutgoingRequest, Phase, Record,
        WakeCondition,
    },
};

/// The characters of an operator's message, and of a delegate's result, that are kept for a recovery's account.
const KEPT_MESSAGE_LENGTH: usize = 2000;
const KEPT_RESULT_LENGTH: usize = 1000;
/// About what a claim's line takes beside its text, so that a flood of empty claims reaches the limit too.
const CLAIM_OVERHEAD: u64 = 256;

#[derive(Debug, Clone, Default)]
pub struct State {
    pub spec: Option<MissionSpec>,
    pub created: Option<Timestamp>,
    pub limits: Option<Limits>,
    pub model: String,
    pub phase: Phase,
    pub reason: Option<String>,
    /// The time that it ran before `running_since`.
    earlier_time_used: Duration,
    running_since: Option<Timestamp>,
    pub tokens: Usage,
    pub tasks: BTreeMap<String, Task>,
    pub pending_wakes: Vec<Wake>,
    pub wakes_made: u64,
    pub receipts: Vec<Receipt>,
    pub evidence: Option<Evidence>,
    pub messages: Vec<OperatorMessage>,
    pub questions: Questions,
    /// The channels that have been told how it ended.
    pub notified: BTreeSet<String>,
    /// The size of all receipts.
    pub stored_bytes: u64,
    pub claimed_bytes: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Wake {
    pub id: String,
    pub task: String,
    /// Its place in the record.
    pub seq: u64,
    pub until: WakeCondition,
}

#[derive(Debug, Clone)]
pub struct OperatorMessage {
    /// Its place in the record, which is also the id of its note.
    pub seq: u64,
    pub text: String,
}

impl State {
    pub fn receipt(&self, id: &str) -> Option<&Receipt> {
        self.receipts.iter().find(|receipt| receipt.id == id)
    }

    pub fn time_used(&self, now: Timestamp) -> Duration {
        let Some(since) = self.running_since else {
            return self.earlier_time_used;
        };
        // A clock that was set back gives a negative time, which counts as none.
        self.earlier_time_used + Duration::try_from(now.duration_since(since)).unwrap_or_default()
    }

    /// Whether a pending wake or a running delegate will resume this task.
    pub fn is_waiting(&self, task: &str) -> bool {
        let has_wake = self.pending_wakes.iter().any(|wake| wake.task == task);
        let mut tasks = self.tasks.values();
        has_wake || tasks.any(|other| other.is_delegate_of(task) && !other.has_ended())
    }

    /// Whether `wake` waits for a message of the operator's, and has one.
    pub fn operator_has_answered(&self, wake: &Wake) -> bool {
        let (Some(message), Some(task)) = (self.messages.last(), self.tasks.get(&wake.task)) else {
            return false;
        };
        // A message that came just before the wait, and has not been read, counts too.
        let is_unread = task.turn.is_none() && task.has_unread(message.seq);
        wake.until.operator && (message.seq > wake.seq || is_unread)
    }

    /// The main task's latest message, which is a claim.
    pub fn last_words(&self) -> Option<&String> {
        self.tasks.get(MAIN_TASK)?.said.back()
    }
}

impl Fold<Record> for State {
    fn apply(&mut self, record: &Record) {
        let now = Moment {
            at: record.at,
            seq: record.seq,
        };
        match &record.entry {
            Entry::Created(spec) => self.create(spec, now),
            Entry::Started { limits, model } => self.start(*limits, model, now),
            Entry::Stopped => self.enter(Phase::Stopped, None, now),
            Entry::Halted { phase, reason } => self.enter(*phase, Some(reason), now),
            Entry::Concluded(evidence) => self.conclude(evidence, now),
            Entry::Accepted => self.accept(now),
            Entry::Message { text } => self.add_message(text, now),
            Entry::Wake { id, task, call, until } => {
                let wake = Wake {
                    id: id.clone(),
                    task: task.clone(),
                    seq: now.seq,
                    until: until.clone(),
                };
                self.add_wake(wake, call, now);
            }
            Entry::Woke { id, note, .. } => self.fire_wake(id, note.as_deref(), now),
            Entry::Delegated { id, parent, prompt } => self.add_delegate(id, parent, prompt),
            Entry::Finished { task, result } => self.finish_delegate(task, result, now),
            Entry::Request(request) => self.begin_receipt(request, now),
            Entry::Response { id, served } => self.add_response(id, served, now),
            Entry::NoResponse { id, reason } => self.add_failure(id, reason, now),
            Entry::TurnBegan { task } => self.task_mut(task).turn = Some(now.seq),
            Entry::TurnEnded(end) => self.task_mut(&end.task).end_turn(end),
            Entry::Recovered { task, account, .. } => self.task_mut(task).recover(account),
            Entry::Spent(usage) => self.tokens = self.tokens.plus(*usage),
            Entry::Notified { channel, .. } => {
                self.notified.insert(channel.clone());
            }
            Entry::Claim { task, what, text } => self.add_claim(task, *what, text),
            Entry::Rejected { .. } | Entry::Unknown => {}
        }
    }
}

/// The steps of the fold.
impl State {
    fn task_mut(&mut self, id: &str) -> &mut Task {
        self.tasks.entry(id.to_owned()).or_default()
    }

    fn enter(&mut self, phase: Phase, reason: Option<&str>, now: Moment) {
        self.earlier_time_used = self.time_used(now.at);
        self.running_since = (phase == Phase::Running).then_some(now.at);
        self.phase = phase;
        self.reason = reason.map(str::to_owned);
        for task in self.tasks.values_mut() {
            task.interrupt_turn();
        }
        if phase == Phase::Completed {
            self.questions.expire_all();
        }
    }

    fn create(&mut self, spec: &MissionSpec, now: Moment) {
        self.spec = Some(spec.clone());
        self.created = Some(now.at);
        self.task_mut(MAIN_TASK).prompt = spec.goal.clone();
    }

    fn start(&mut self, limits: Limits, model: &str, now: Moment) {
        // To start a mission whose reply is unconfirmed is to turn that reply down.
        if self.evidence.is_some() {
            self.evidence = None;
            self.questions.close(QuestionState::Answered, is_about_reply);
            let note = format!(
                "[orion, {:.0}] The operator did not accept the reply. The mission goes on.",
                now.at
            );
            self.task_mut(MAIN_TASK).tell(now.seq, note);
        }

        self.limits = Some(limits);
        self.model = model.to_owned();
        self.notified.clear();
        self.enter(Phase::Running, None, now);
        for task in self.tasks.values_mut() {
            task.forget_failures();
        }
    }

    fn conclude(&mut self, evidence: &Evidence, now: Moment) {
        self.evidence = Some(evidence.clone());
        let Some(first_doubt) = evidence.doubts.first() else {
            self.enter(Phase::Completed, None, now);
            return;
        };

        self.enter(Phase::Unconfirmed, Some(first_doubt), now);
        let subject = Subject::Reply {
            quote: evidence.citation.quote.clone(),
            doubts: evidence.doubts.clone(),
        };
        self.questions.ask(format!("reply-{}", now.seq), now.at, subject);
    }

    fn accept(&mut self, now: Moment) {
        self.questions.close(QuestionState::Answered, is_about_reply);
        self.enter(Phase::Completed, Some("the operator accepted the reply"), now);
    }

    fn add_message(&mut self, text: &str, now: Moment) {
        self.messages.push(OperatorMessage {
            seq: now.seq,
            text: shorten(text, KEPT_MESSAGE_LENGTH),
        });
        let note = format!("[message {} from the operator]\n{text}", self.messages.len());
        self.task_mut(MAIN_TASK).tell(now.seq, note);
        self.questions.close(QuestionState::Answered, asks_for_message);
    }

    fn add_wake(&mut self, wake: Wake, call: &str, now: Moment) {
        self.wakes_made += 1;
        self.task_mut(&wake.task).last_wait = Some(LastWait {
            call: call.to_owned(),
            wake: wake.id.clone(),
        });
        if wake.until.operator {
            self.ask_for_message(wake.id.clone(), now.at);
        }
        self.pending_wakes.push(wake);
    }

    /// The question has the id of its wake, and the agent's last words as its text.
    fn ask_for_message(&mut self, wake_id: String, asked: Timestamp) {
        let text = self.last_words().cloned().unwrap_or_default();
        self.questions.ask(wake_id, asked, Subject::Message { text });
    }

    fn fire_wake(&mut self, id: &str, note: Option<&str>, now: Moment) {
        let Some(index) = self.pending_wakes.iter().position(|wake| wake.id == id) else {
            return;
        };
        let wake = self.pending_wakes.remove(index);

        let final_state = if self.operator_has_answered(&wake) {
            QuestionState::Answered
        } else {
            QuestionState::Expired
        };
        self.questions.close(final_state, |question| question.id == id);
        if let Some(note) = note {
            self.task_mut(&wake.task).tell(now.seq, note.to_owned());
        }
    }

    fn add_delegate(&mut self, id: &str, parent: &str, prompt: &str) {
        let delegate = Task {
            parent: Some(parent.to_owned()),
            depth: self.task_mut(parent).depth + 1,
            prompt: prompt.to_owned(),
            ..Task::default()
        };
        self.tasks.insert(id.to_owned(), delegate);
    }

    fn finish_delegate(&mut self, id: &str, result: &str, now: Moment) {
        self.pending_wakes.retain(|wake| wake.task != id);
        let delegate = self.task_mut(id);
        delegate.result = Some(one_line(result, KEPT_RESULT_LENGTH));
        delegate.turn = None;
        delegate.inbox.clear();

        if let Some(parent) = delegate.parent.clone() {
            let note = format!("[delegate {id} has ended]\n{result}");
            self.task_mut(&parent).tell(now.seq, note);
        }
    }

    fn begin_receipt(&mut self, request: &OutgoingRequest, now: Moment) {
        // A request is progress, so the pauses between the task's turns start short again.
        self.task_mut(&request.task).streak = None;
        self.stored_bytes += request.sent.size;
        self.receipts.push(Receipt {
            id: request.id.clone(),
            call: request.call.clone(),
            method: request.method.clone(),
            url: request.url.clone(),
            sent: request.sent.clone(),
            sent_at: now.at,
            sent_seq: now.seq,
            ended: None,
            response: None,
            failure: None,
        });
    }

    fn add_response(&mut self, id: &str, response: &HttpResponse, now: Moment) {
        self.stored_bytes += response.body.size + response.headers.size;
        if let Some(receipt) = self.receipt_mut(id) {
            receipt.response = Some(response.clone());
            receipt.failure = None;
            receipt.ended = Some(now);
        }
    }

    fn add_failure(&mut self, id: &str, reason: &str, now: Moment) {
        if let Some(receipt) = self.receipt_mut(id) {
            receipt.response = None;
            receipt.failure = Some(reason.to_owned());
            receipt.ended = Some(now);
        }
    }

    fn receipt_mut(&mut self, id: &str) -> Option<&mut Receipt> {
        self.receipts.iter_mut().rfind(|receipt| receipt.id == id)
    }

    fn add_claim(&mut self, task: &str, kind: ClaimKind, text: &str) {
        self.claimed_bytes += text.len() as u64 + CLAIM_OVERHEAD;
        if kind != ClaimKind::Said {
            return;
        }
        self.task_mut(task).remember_message(text);

        // The runner can report the agent's words after the `wait` that they came with, so the question is updated.
        let open_questions = self.questions.open().filter(|question| asks_for_message(question));
        for question in open_questions.cloned().collect::<Vec<_>>() {
            self.ask_for_message(question.id, question.asked);
        }
    }
}

fn is_about_reply(question: &Question) -> bool {
    matches!(question.subject, Subject::Reply { .. })
}

fn asks_for_message(question: &Question) -> bool {
    matches!(question.subject, Subject::Message { .. })
}
