//! The operator's orders, as they are carried out on the gateway's side. They work while the mission is stopped too.

use std::{
    io::{self, BufRead, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

use jiff::Timestamp;
use orion_cell::wire;
use orion_engine::STATE;
use orion_journal::Usage;
use orion_policy::text::one_line;
use serde::{Deserialize, Serialize};

use crate::{
    record::{Entry, Evidence, Limits, MAIN, MissionSpec, Phase},
    scheduler::{MAX_TEXT, Refusable, Scheduler},
    state::{Receipt, State},
    store::{Store, Tip},
};

const PAUSE: Duration = Duration::from_millis(100);
const ATTEMPTS: u32 = 600;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Status,
    /// Lets the container of a mission that has ended out again, so that its boundary can be proved.
    Open,
    Start {
        charter: Option<MissionSpec>,
        limits: Limits,
        model: String,
    },
    Stop,
    Send(String),
    Recover,
    Accept,
}

/// The answer to every order.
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
    /// The tasks that have a Pi process now.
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
}

impl Status {
    pub fn of(state: &State, tip: &Tip) -> Self {
        let (now, main, charter) = (
            Timestamp::now(),
            state.tasks.get(MAIN).cloned().unwrap_or_default(),
            state.charter.as_ref(),
        );
        let wakes = state
            .wakes
            .iter()
            .map(|wake| format!("{} ({}, {})", wake.until.describe(), wake.id, wake.task));
        let pauses = state
            .tasks
            .iter()
            .filter(|(_, task)| task.turn.is_none() && task.result.is_none())
            .filter_map(|(id, task)| {
                let why = task
                    .trouble
                    .as_deref()
                    .unwrap_or("its last turn ended with nothing to wait for");
                task.not_before
                    .filter(|time| *time > now)
                    .map(|time| format!("{time:.0} ({id}: {})", one_line(why, 200)))
            });
        let cited = state.evidence.iter().flat_map(|it| {
            [
                it.citation.message_receipt.as_ref(),
                it.baseline.as_ref(),
                Some(&it.citation.reply_receipt),
            ]
        });
        Self {
            name: charter.map(|charter| charter.name.to_string()).unwrap_or_default(),
            status: state.phase,
            reason: state.reason.clone(),
            expect_hosts: charter
                .iter()
                .flat_map(|charter| &charter.expect_hosts)
                .map(ToString::to_string)
                .collect(),
            expect: charter.and_then(|charter| charter.expect.clone()),
            model: state.model.clone(),
            created: state.created,
            limits: state.limits,
            seconds_used: state.time_used(now).as_secs(),
            tokens: state.tokens,
            working: state
                .tasks
                .iter()
                .filter(|(_, task)| task.turn.is_some())
                .map(|(id, _)| id.clone())
                .collect(),
            waiting_for: wakes.chain(pauses).filter(|_| state.evidence.is_none()).collect(),
            messages: state.messages.len(),
            unread_messages: main
                .inbox
                .iter()
                .filter(|note| state.messages.iter().any(|(seq, _)| *seq == note.id))
                .count(),
            receipts: state.receipts.len(),
            recoveries: state.tasks.values().map(|task| task.recoveries).sum(),
            last_words: main.said.back().cloned(),
            cited: cited
                .flatten()
                .filter_map(|id| state.receipt(id.trim()))
                .cloned()
                .collect(),
            evidence: state.evidence.clone(),
            records: tip.records,
            record_hash: tip.hash.clone(),
            runner_seen: None,
            goal: main.prompt,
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
    pub fn next(&self) -> String {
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

pub(crate) fn status(scheduler: &Scheduler) -> Status {
    Status::of(&scheduler.state, &scheduler.writer.tip)
}

pub(crate) fn apply(scheduler: &mut Scheduler, order: Order) -> Refusable<()> {
    let phase = scheduler.state.phase;
    match order {
        Order::Stop if phase == Phase::Running => scheduler.record(Entry::Stopped),
        Order::Status | Order::Open | Order::Stop => Ok(()),
        Order::Accept if phase == Phase::Unconfirmed => scheduler.record(Entry::Accepted),
        Order::Accept => Err(format!(
            "only an unconfirmed reply can be accepted, and this mission is {phase}"
        )),
        _ if phase == Phase::Completed => Err("this mission is completed. Start another under a new name".to_owned()),
        Order::Start { charter, limits, model } => {
            if scheduler.state.charter.is_none() {
                scheduler.record(Entry::Created(charter.ok_or("the mission has no goal. Give one")?))?;
            }
            match scheduler.limit_reached(&limits, Timestamp::now()) {
                Some(reason) => Err(format!("{reason}. Give it more with --timeout or --max-tokens")),
                None => scheduler.record(Entry::Started { limits, model }),
            }
        }
        _ if scheduler.state.charter.is_none() => {
            Err("the mission has no goal yet. Give one with: orion mission start".to_owned())
        }
        Order::Send(text) if text.trim().is_empty() || text.len() > MAX_TEXT => {
            Err("a message needs text, and at most 128 KiB of it".to_owned())
        }
        Order::Send(text) => scheduler.record(Entry::Message { text }),
        Order::Recover => {
            scheduler.recover(MAIN, "the operator asked for it")?;
            let (limits, model) = (
                scheduler.state.limits.filter(|_| phase == Phase::Parked),
                scheduler.state.model.clone(),
            );
            limits.map_or(Ok(()), |limits| scheduler.record(Entry::Started { limits, model }))
        }
    }
}

pub(crate) fn socket(store: &Store) -> PathBuf {
    store.0.join("control.sock")
}

/// Passes the order on stdin to the gateway's process or, if there is none, carries it out on the files.
pub(crate) fn main() -> io::Result<()> {
    let (store, order): (_, Order) = (Store(STATE.into()), serde_json::from_reader(io::stdin().lock())?);
    for _ in 0..ATTEMPTS {
        if let Ok(stream) = UnixStream::connect(socket(&store)) {
            return wire::write(&mut io::stdout(), &wire::ask::<Status>(stream, &order)?);
        }
        if let Some(mut scheduler) = (!matches!(order, Order::Open))
            .then(|| Scheduler::open(&store))
            .transpose()?
            .flatten()
        {
            return wire::write(
                &mut io::stdout(),
                &apply(&mut scheduler, order).map(|()| status(&scheduler)),
            );
        }
        std::thread::sleep(PAUSE);
    }
    Err(io::Error::other("the gateway does not answer"))
}

/// Prints the record's whole lines, or the journal's. With `follow` it goes on until stdin closes.
pub(crate) fn tail(arguments: &[String]) -> io::Result<()> {
    let (store, has) = (Store(STATE.into()), |word: &str| {
        arguments.iter().any(|argument| argument == word)
    });
    let mut out = io::BufWriter::new(io::stdout().lock());
    let files = match has("network") {
        true => orion_journal::runs(&store.journal())?
            .iter()
            .map(|run| store.journal().events(&run.id))
            .collect(),
        false => vec![store.record()],
    };
    let closed = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    for (place, path) in files.iter().enumerate() {
        let (mut file, mut line) = (io::BufReader::new(fs_err::File::open(path)?), Vec::new());
        loop {
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                out.write_all(&std::mem::take(&mut line))?;
            }
            out.flush()?;
            if !has("follow") || place + 1 < files.len() || closed.is_finished() {
                break;
            }
            std::thread::sleep(PAUSE);
        }
    }
    Ok(())
}
