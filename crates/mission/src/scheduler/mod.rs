//! Decides what runs next. Every decision is in the record before anyone hears of it.

mod account;
mod trouble;

use std::{io, net::SocketAddr};

use jiff::{SignedDuration, Timestamp};
use orion_gateway::model::Answer;
use orion_policy::text::{one_line, shorten};

use crate::{
    protocol::{Ended, Ending, Turn, Work},
    record::*,
    state::{State, Wake},
    store::{Store, Writer, hash},
};

const MAX_DEPTH: u32 = 2;
const MAX_DELEGATES_AT_ONCE: usize = 4;
const MAX_DELEGATES: usize = 100;
const MAX_PENDING_WAKES: usize = 32;
const MAX_WAKES: u64 = 100_000;
/// Of a goal, a message, a delegate's task or its result.
pub const MAX_TEXT: usize = 128 << 10;
pub const MAX_CLAIM: usize = 8 << 10;
const MAX_CLAIMED: u64 = 1 << 30;

/// The operator or the agent is told the text of a refusal.
pub type Refusable<T> = Result<T, String>;

pub struct Scheduler {
    pub state: State,
    pub writer: Writer,
}

impl Scheduler {
    /// None while another process has it open.
    pub fn open(store: &Store) -> io::Result<Option<Self>> {
        let mut state = State::default();
        let writer = store.open(|record| {
            state.apply(record);
            Ok(())
        })?;
        Ok(writer.map(|writer| Self { state, writer }))
    }

    pub fn record(&mut self, entry: Entry) -> Refusable<()> {
        let record = self
            .writer
            .append(entry)
            .map_err(|error| format!("nothing was done, as it cannot be recorded: {error}"))?;
        self.state.apply(&record);
        Ok(())
    }

    /// Refuses a call for a task that is not at work.
    pub fn at_work(&self, task: &str) -> Refusable<()> {
        match self.state.tasks.get(task) {
            _ if self.state.phase != Phase::Running => Err(format!("the mission is {}", self.state.phase)),
            Some(task) if task.result.is_none() => Ok(()),
            _ => Err("this task has ended".to_owned()),
        }
    }

    /// The limit that has been reached, if any.
    pub fn limit_reached(&self, limits: &Limits, now: Timestamp) -> Option<String> {
        if self.state.tokens.counted() >= limits.max_tokens {
            return Some(format!(
                "it has used its {} tokens (mission.limits.max_tokens)",
                limits.max_tokens
            ));
        }
        (self.state.time_used(now) >= limits.timeout.0)
            .then(|| format!("it has run for {} (mission.limits.timeout)", limits.timeout))
    }

    /// Applies the limits, fires the wakes that are due, and begins the turns that are.
    pub fn advance(&mut self, now: Timestamp) -> Refusable<()> {
        let Some(limits) = self.state.limits.filter(|_| self.state.phase == Phase::Running) else {
            return Ok(());
        };
        if let Some(reason) = self.limit_reached(&limits, now) {
            return self.record(Entry::Halted {
                phase: Phase::Unfinished,
                reason,
            });
        }
        let due: Vec<Entry> = self.state.wakes.iter().filter_map(|wake| self.due(wake, now)).collect();
        due.into_iter().try_for_each(|entry| self.record(entry))?;
        let ready = self.state.tasks.iter().filter(|(id, task)| {
            let has_cause = task.interrupted || !task.inbox.is_empty() || !self.state.is_awaiting(id);
            has_cause && task.turn.is_none() && task.result.is_none() && task.not_before.is_none_or(|time| time <= now)
        });
        let ready: Vec<String> = ready.map(|(id, _)| id.clone()).collect();
        ready
            .into_iter()
            .try_for_each(|task| self.record(Entry::TurnBegan { task }))
    }

    fn due(&self, wake: &Wake, now: Timestamp) -> Option<Entry> {
        let (Wake { id, until, .. }, State { tasks, messages, .. }) = (wake, &self.state);
        let woke = |cause: &str, note| {
            Some(Entry::Woke {
                id: id.clone(),
                cause: cause.to_owned(),
                note,
            })
        };
        let task = tasks.get(&wake.task)?;
        // A message that came just before the wait, and has not been read, counts too.
        let is_unread = |seq| task.turn.is_none() && task.inbox.iter().any(|note| note.id == seq);
        if until.operator
            && messages
                .last()
                .is_some_and(|(seq, _)| *seq > wake.seq || is_unread(*seq))
        {
            return woke("the operator wrote", None);
        }
        if until
            .delegate
            .as_ref()
            .is_some_and(|delegate| tasks.get(delegate).is_some_and(|task| task.result.is_some()))
        {
            return woke("the delegate ended", None);
        }
        until.time.filter(|time| *time <= now)?;
        woke(
            "the time came",
            Some(format!(
                "[wake {id}] The time has come: it is {now:.0}. The wait was for {}.",
                until.describe()
            )),
        )
    }

    pub fn work(&self) -> Work {
        let turns = self.state.tasks.iter().filter_map(|(id, task)| {
            let is_idle = matches!(task.streak, Some((Outcome::Idle, _))) && !task.interrupted;
            Some(Turn {
                id: task.turn?,
                task: id.clone(),
                conversation: format!("{id}-{}", task.recoveries + 1),
                opening: task.account.as_ref().map_or_else(
                    || task.prompt.clone(),
                    |account| format!("{}\n\n{account}", task.prompt),
                ),
                notes: task.inbox.clone(),
                idle: is_idle
                    .then(|| "[orion] The mission is not complete, and nothing is being waited for.".to_owned()),
                resumed: account::of_interruption(&self.state),
            })
        });
        let (turns, over): (Vec<Turn>, _) = (turns.collect(), self.state.phase != Phase::Running);
        let ids: Vec<_> = turns
            .iter()
            .map(|turn| (turn.id, turn.notes.last().map(|note| note.id)))
            .collect();
        Work {
            version: hash(format!("{ids:?} {over}").as_bytes()),
            turns,
            over,
        }
    }

    /// `seen` is the last error that the model route saw.
    pub fn end_turn(&mut self, ended: Ended, seen: Option<&Answer>, now: Timestamp) -> Refusable<()> {
        use Outcome::*;
        let Ended {
            turn,
            ending,
            progressed,
            mut delivered,
        } = ended;
        // The report of a turn that is over already is a repeat, or comes too late.
        let Some((id, task)) = self.state.tasks.iter().find(|(_, task)| task.turn == Some(turn)) else {
            return Ok(());
        };
        delivered.retain(|id| task.inbox.iter().any(|note| note.id == *id));
        let (id, is_delegate, has_more) = (id.clone(), task.parent.is_some(), delivered.len() < task.inbox.len());
        let (outcome, text, lifts) = match &ending {
            Ending::Settled(words) if has_more || self.state.is_awaiting(&id) => (Waiting, words, None),
            Ending::Settled(words) if is_delegate => {
                return self.record(Entry::Finished {
                    task: id,
                    result: shorten(words, MAX_TEXT),
                });
            }
            Ending::Settled(words) => (Idle, words, None),
            Ending::Crashed(why) => (Crashed, why, None),
            Ending::Failed(error) => {
                let (outcome, lifts) = trouble::classify(error, seen, now);
                (outcome, error, lifts)
            }
        };
        let (streak, vain_recoveries) = (task.streak_with(outcome, progressed), task.vain_recoveries);
        let detail = if matches!(outcome, Idle | Waiting) {
            String::new()
        } else {
            one_line(text, 400)
        };
        let pause_until = lifts.or_else(|| {
            now.checked_add(SignedDuration::from_secs(trouble::pause(outcome, streak)?))
                .ok()
        });
        self.record(Entry::TurnEnded {
            task: id.clone(),
            outcome,
            detail: detail.clone(),
            progressed,
            delivered,
            pause_until,
        })?;
        match trouble::remedy(outcome, streak, vain_recoveries) {
            trouble::Remedy::Retry => Ok(()),
            trouble::Remedy::Recover => {
                self.recover(&id, &format!("the provider keeps rejecting the conversation: {detail}"))
            }
            trouble::Remedy::GiveUp(why) if is_delegate && outcome != Denied => self.record(Entry::Finished {
                task: id,
                result: format!("It failed: {why}."),
            }),
            trouble::Remedy::GiveUp(why) => self.record(Entry::Halted {
                phase: Phase::Parked,
                reason: format!("{why}: {detail}"),
            }),
        }
    }

    pub fn park_unconfined(&mut self, reached: SocketAddr) -> Refusable<()> {
        if self.state.phase != Phase::Running {
            return Ok(());
        }
        let reason = format!(
            "its pod says that it can reach {reached}, so no agent is started. Check the cluster with: orion mission preflight"
        );
        self.record(Entry::Halted {
            phase: Phase::Parked,
            reason,
        })
    }

    pub fn recover(&mut self, task: &str, reason: &str) -> Refusable<()> {
        let account = account::of(&self.state, task);
        self.record(Entry::Recovered {
            task: task.to_owned(),
            reason: reason.to_owned(),
            account,
        })
    }

    /// The wake that this call has made, or a pending one that asks for the same.
    ///
    /// The extension repeats a call that got no answer, and the model one whose answer Pi did not live to store.
    pub fn same_wake(&self, task: &str, call: &str, until: &Until) -> Option<String> {
        let essence = |until: &Until| {
            let watch = until.watch.clone().map(|watch| Watch {
                baseline: String::new(),
                ..watch
            });
            Until {
                time: until.time.filter(|_| until.seconds.is_none()),
                watch,
                ..until.clone()
            }
        };
        let repeated = self
            .state
            .tasks
            .get(task)?
            .last_wait
            .clone()
            .filter(|(last, _)| last == call)
            .map(|(_, id)| id);
        let pending = self
            .state
            .wakes
            .iter()
            .find(|wake| wake.task == task && essence(&wake.until) == essence(until));
        repeated.or(pending.map(|wake| wake.id.clone()))
    }

    /// Returns the wake's id.
    pub fn wait(&mut self, task: &str, call: &str, until: Until) -> Refusable<String> {
        self.at_work(task)?;
        if let Some(id) = self.same_wake(task, call, &until) {
            return Ok(id);
        }
        let is_own = |id: &String| {
            self.state
                .tasks
                .get(id)
                .is_some_and(|delegate| delegate.parent.as_deref() == Some(task))
        };
        match &until {
            Until { delegate: Some(id), .. } if !is_own(id) => {
                Err(format!("{} is not one of your delegates", one_line(id, 40)))
            }
            Until {
                time: Some(time),
                seconds: None,
                ..
            } if *time <= Timestamp::now() => Err(format!("{time:.0} has passed: it is {:.0}", Timestamp::now())),
            Until { operator: true, .. } if task != MAIN => Err("the operator writes to the main task only".to_owned()),
            _ if self.state.wakes.len() >= MAX_PENDING_WAKES || self.state.wakes_made >= MAX_WAKES => Err(format!(
                "a mission has at most {MAX_PENDING_WAKES} pending wakes, and {MAX_WAKES} in all"
            )),
            _ => Ok(()),
        }?;
        let id = format!("w{}", self.state.wakes_made + 1);
        self.record(Entry::Wake {
            id: id.clone(),
            task: task.to_owned(),
            call: call.to_owned(),
            until,
        })
        .map(|()| id)
    }

    /// Returns the delegate's id.
    pub fn delegate(&mut self, parent: &str, prompt: String) -> Refusable<String> {
        self.at_work(parent)?;
        let tasks = &self.state.tasks;
        let running = || {
            tasks
                .iter()
                .filter(|(_, task)| task.parent.is_some() && task.result.is_none())
        };
        if let Some((id, _)) =
            running().find(|(_, task)| task.parent.as_deref() == Some(parent) && task.prompt == prompt)
        {
            return Ok(id.clone());
        }
        match () {
            () if prompt.trim().is_empty() || prompt.len() > MAX_TEXT => {
                Err("a task needs text, and at most 128 KiB of it".to_owned())
            }
            () if tasks[parent].depth >= MAX_DEPTH => Err(format!("delegates nest at most {MAX_DEPTH} deep")),
            () if running().count() >= MAX_DELEGATES_AT_ONCE => {
                Err(format!("at most {MAX_DELEGATES_AT_ONCE} delegates run at once"))
            }
            () if tasks.len() > MAX_DELEGATES => Err(format!("a mission has at most {MAX_DELEGATES} delegates")),
            () => Ok(()),
        }?;
        let id = format!("d{}", tasks.len());
        self.record(Entry::Delegated {
            id: id.clone(),
            parent: parent.to_owned(),
            prompt,
        })
        .map(|()| id)
    }

    pub fn claim(&mut self, task: String, what: Claimed, text: &str) -> Refusable<()> {
        if !self.state.tasks.contains_key(&task) || self.state.claimed_bytes > MAX_CLAIMED {
            return Ok(());
        }
        self.record(Entry::Claim {
            task,
            what,
            text: shorten(text, MAX_CLAIM),
        })
    }
}

#[cfg(test)]
mod tests;
