//! One line of work with a conversation of its own: the mission's goal, or a delegate's task.

use std::collections::VecDeque;

use jiff::Timestamp;
use orion_policy::text::shorten;
use serde::{Deserialize, Serialize};

use crate::record::{TurnEnd, TurnOutcome};

/// How many of the model's latest messages are remembered for a recovery's account.
const REMEMBERED_MESSAGES: usize = 10;
const REMEMBERED_MESSAGE_LENGTH: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Task {
    pub parent: Option<String>,
    /// 0 for the main task, 1 for its delegates, and so on.
    pub depth: u32,
    pub prompt: String,
    /// How many conversations it has left behind.
    pub recoveries: u32,
    /// The recoveries since a turn last ended well.
    pub failed_recoveries: u32,
    /// The account of progress that its present conversation began with.
    pub account: Option<String>,
    /// What it has yet to be told.
    pub inbox: Vec<Note>,
    /// The place in the record where its running turn began, which is that turn's id.
    pub turn: Option<u64>,
    /// Its last turn was cut short, so it goes on even if it has something to wait for.
    pub interrupted: bool,
    /// The earliest time for its next turn.
    pub not_before: Option<Timestamp>,
    pub streak: Option<Streak>,
    /// Why its last turn failed, if it did.
    pub last_error: Option<String>,
    pub last_wait: Option<LastWait>,
    /// The model's latest messages, oldest first.
    pub said: VecDeque<String>,
    /// A delegate's last message, once it has ended.
    pub result: Option<String>,
}

/// Something that Orion tells a task: a message of the operator's, a wake or a delegate's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// Its place in the record.
    pub id: u64,
    /// No two notes have the same text, so a conversation shows which it has had.
    pub text: String,
}

/// How a task's last turn ended, and how many in a row have ended so without progress.
#[derive(Debug, Clone, Copy)]
pub struct Streak {
    pub outcome: TurnOutcome,
    pub length: u32,
}

#[derive(Debug, Clone)]
pub struct LastWait {
    /// The extension's id for the tool call.
    pub call: String,
    /// The id of the wake that the call made.
    pub wake: String,
}

impl Task {
    pub fn has_ended(&self) -> bool {
        self.result.is_some()
    }

    pub fn is_delegate(&self) -> bool {
        self.parent.is_some()
    }

    pub fn is_delegate_of(&self, parent: &str) -> bool {
        self.parent.as_deref() == Some(parent)
    }

    pub fn is_between_turns(&self) -> bool {
        self.turn.is_none() && !self.has_ended()
    }

    pub fn has_unread(&self, note_id: u64) -> bool {
        self.inbox.iter().any(|note| note.id == note_id)
    }

    /// The streak that the task will have if its next turn ends with `outcome`.
    pub fn streak_after(&self, outcome: TurnOutcome, progressed: bool) -> Streak {
        // The model answers in every idle turn, so that is no progress.
        let is_fresh_start = progressed && outcome != TurnOutcome::Idle;
        let length = match self.streak {
            Some(streak) if streak.outcome == outcome && !is_fresh_start => streak.length.saturating_add(1),
            _ => 1,
        };
        Streak { outcome, length }
    }

    /// A note also ends a pause.
    pub(super) fn tell(&mut self, id: u64, text: String) {
        self.inbox.push(Note { id, text });
        self.not_before = None;
    }

    pub(super) fn remember_message(&mut self, text: &str) {
        self.said.push_back(shorten(text, REMEMBERED_MESSAGE_LENGTH));
        if self.said.len() > REMEMBERED_MESSAGES {
            self.said.pop_front();
        }
    }

    pub(super) fn interrupt_turn(&mut self) {
        if self.turn.is_some() {
            self.turn = None;
            self.interrupted = true;
        }
    }

    pub(super) fn end_turn(&mut self, end: &TurnEnd) {
        self.inbox.retain(|note| !end.delivered.contains(&note.id));
        self.streak = Some(self.streak_after(end.outcome, end.progressed));
        self.turn = None;
        self.not_before = end.pause_until;
        self.interrupted = end.outcome.is_failure();
        if end.outcome.is_failure() {
            self.last_error = Some(end.detail.clone());
        } else {
            self.last_error = None;
            self.failed_recoveries = 0;
        }
    }

    pub(super) fn recover(&mut self, account: &str) {
        self.recoveries += 1;
        self.failed_recoveries += 1;
        self.account = Some(account.to_owned());
        self.interrupted = true;
        self.turn = None;
        self.streak = None;
        self.not_before = None;
        self.last_error = None;
    }

    /// The operator has started the mission again, and may have repaired whatever failed.
    pub(super) fn forget_failures(&mut self) {
        self.not_before = None;
        self.streak = None;
        self.failed_recoveries = 0;
    }
}
