//! The one process of a mission's gateway container: the way out, and the scheduler behind it.

mod notify;
mod receipts;
mod tools;
mod watch;

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use orion_cell::{gateway_listener::GatewayListener, wire};
use orion_engine::{SECRETS, STATE};
use orion_gateway::{
    Client, Gateway, GatewayOwner, LoopbackPorts, PROXY_ADDRESS,
    model::{self, Account, Answer},
    notify::Slack,
    route::{Credential, Route},
};
use orion_journal::{End, Journal, Kind, Stage, Start, Status, Usage};
use orion_policy::{Host, HostPattern, network::Refusal, provider::Api, route::Upstream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    net::{TcpStream, UnixListener},
    signal::unix::{SignalKind, signal},
    sync::watch as channel,
};

use crate::{
    control,
    protocol::{Ask, MODEL_PORT, SCHEDULER_PORT},
    record::{Entry, Phase},
    scheduler::{Refusable, Scheduler},
    store::Store,
    traffic,
};

pub const SETUP_FILE: &str = "mission.json";
const TICK: Duration = Duration::from_millis(500);
/// How long a request for work is held before it is answered unchanged.
const HELD: Duration = Duration::from_secs(25);

/// The operator's secrets, which only this container has.
#[derive(Default, Serialize, Deserialize)]
pub struct Setup {
    pub model: Option<ModelRoute>,
    pub slack: Option<Slack>,
    pub webhook: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ModelRoute {
    pub api: Api,
    pub upstream: Upstream,
    pub header: String,
    pub template: String,
    pub key: String,
    pub headers: Vec<(String, String)>,
}

pub struct Mission {
    store: Store,
    journal: Journal,
    scheduler: Mutex<Scheduler>,
    gateway: Arc<Gateway>,
    client: Arc<Client>,
    /// Is sent whenever the scheduler may have decided something.
    changed: channel::Sender<()>,
    /// Whether the agent's container is let out. It is not once the mission has ended.
    open: channel::Sender<bool>,
    is_metered: bool,
    heard: Mutex<Heard>,
}

/// What is known only while this process lives.
#[derive(Default)]
struct Heard {
    unrecorded: Usage,
    model_error: Option<Answer>,
    runner: Option<Timestamp>,
}

fn has_ended(phase: Phase) -> bool {
    !matches!(phase, Phase::New | Phase::Running | Phase::Stopped)
}

impl Mission {
    fn scheduler(&self) -> MutexGuard<'_, Scheduler> {
        self.scheduler.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and then lets the scheduler act on it.
    fn change<T>(&self, change: impl FnOnce(&mut Scheduler) -> Refusable<T>) -> Refusable<T> {
        let spent = std::mem::take(&mut self.heard().unrecorded);
        let mut scheduler = self.scheduler();
        let before = (scheduler.state.phase, scheduler.writer.tip.records);
        if spent != Usage::default() {
            scheduler.record(Entry::Spent(spent))?;
        }
        let outcome = change(&mut scheduler);
        scheduler.advance(Timestamp::now())?;
        if scheduler.state.phase != before.0 {
            self.open.send_replace(!has_ended(scheduler.state.phase));
        }
        if scheduler.writer.tip.records != before.1 {
            self.changed.send_replace(());
        }
        outcome
    }

    async fn serve(self: Arc<Self>, port: u16, client: TcpStream, route: Option<Arc<Route>>) {
        let route = match port {
            SCHEDULER_PORT => return drop(wire::answer(client, |ask| self.answer(ask)).await),
            MODEL_PORT if route.is_some() => route,
            _ if port == PROXY_ADDRESS.port() => None,
            _ => return,
        };
        let mut open = self.open.subscribe();
        tokio::select! {
            biased;
            _ = async { open.wait_for(|open| !open).await.map(drop) } => {}
            () = self.gateway.clone().serve(client, route) => {}
        }
    }

    async fn answer(self: &Arc<Self>, ask: Ask) -> Refusable<Value> {
        match ask {
            Ask::Work { version } => {
                self.heard().runner = Some(Timestamp::now());
                let mut changed = self.changed.subscribe();
                let _ =
                    tokio::time::timeout(HELD, changed.wait_for(|()| self.scheduler().work().version != version)).await;
                return Ok(json!(self.scheduler().work()));
            }
            Ask::Tool { task, call, tool } => {
                return tools::call(self, &task, &call, tool).await.map(|reply| json!(reply));
            }
            Ask::Claim { task, what, text } => self.scheduler().claim(task, what, &text)?,
            Ask::Spent(usage) if !self.is_metered => self.spend(usage),
            Ask::Spent(_) => {}
            Ask::Unconfined { reached } => self.change(|scheduler| scheduler.park_unconfined(reached))?,
            Ask::Ended(ended) => {
                let seen = self.heard().model_error.take();
                self.change(|scheduler| scheduler.end_turn(ended, seen.as_ref(), Timestamp::now()))?;
            }
        }
        Ok(Value::Null)
    }

    fn obey(&self, order: control::Order) -> Refusable<control::Status> {
        let is_running = self.scheduler().state.phase == Phase::Running;
        match order {
            control::Order::Open if !is_running => traffic::begin_proof(&self.journal),
            control::Order::Start { .. } => traffic::end_proof(&self.journal),
            _ => Ok(()),
        }
        .map_err(|error| error.to_string())?;
        if matches!(order, control::Order::Open) {
            self.open.send_replace(true);
        }
        self.change(|scheduler| control::apply(scheduler, order))?;
        let runner_seen = self.heard().runner;
        Ok(control::Status {
            runner_seen,
            ..control::status(&self.scheduler())
        })
    }
}

impl Account for Mission {
    fn exhausted(&self) -> Option<String> {
        self.change(|scheduler| scheduler.at_work(crate::record::MAIN)).err()
    }

    fn spend(&self, usage: Usage) {
        let mut heard = self.heard();
        heard.unrecorded = heard.unrecorded.combine(usage, u64::saturating_add);
    }

    fn answered(&self, answer: Answer) {
        self.heard().model_error = Some(answer).filter(|answer| *answer != Answer::Whole);
    }
}

/// Nobody watches a mission's refusals as they happen, and nobody grants it hosts.
struct Unattended;

impl GatewayOwner for Unattended {
    fn grants(&self) -> Vec<HostPattern> {
        Vec::new()
    }

    fn refused(&self, _: &str) {}

    fn explain(&self, refusal: &Refusal, host: &Host, port: Option<u16>) -> String {
        refusal.explain_for_mission(host, port)
    }
}

/// Ends the run of an earlier process that was killed, and begins this one's.
fn open_journal(store: &Store) -> Result<Journal, Box<dyn std::error::Error + Send + Sync>> {
    let (files, key) = (store.journal(), "gateway");
    fs_err::create_dir_all(files.logs())?;
    let runs = orion_journal::runs(&files)?;
    for run in runs.iter().filter(|run| run.end.is_none()) {
        Journal::close_abandoned(
            &files,
            &run.id,
            key,
            End {
                status: Status::Interrupted,
                exit: None,
                reason: None,
            },
        )?;
    }
    let id = format!(
        "{}-{}",
        Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        orion_cell::random(2)?
    );
    let journal = Journal::create(&files, &id, key, None)?;
    journal.record(Kind::Start(Start {
        stage: Stage::Implement,
        actor: key.to_owned(),
        command: Vec::new(),
        host: None,
        ticket: None,
    }))?;
    Ok(journal)
}

pub fn main() -> io::Result<()> {
    let runtime = orion_cell::runtime()?;
    let outcome = runtime.block_on(run());
    runtime.shutdown_background();
    outcome
}

async fn run() -> io::Result<()> {
    let mut asked_to_end = signal(SignalKind::terminate())?;
    let (store, Setup { model, slack, webhook }) = (Store(STATE.into()), wire::read_file(SECRETS, SETUP_FILE)?);
    let mut scheduler = loop {
        match Scheduler::open(&store)? {
            Some(scheduler) => break scheduler,
            None => tokio::time::sleep(TICK / 10).await,
        }
    };
    receipts::close_abandoned(&mut scheduler).map_err(io::Error::other)?;
    let (journal, door) = (
        open_journal(&store).map_err(io::Error::other)?,
        GatewayListener::open().await?,
    );
    let gateway = Gateway::new(
        door.network.clone(),
        door.dialer.clone(),
        journal.clone(),
        Box::new(Unattended),
    );
    let mission = Arc::new(Mission {
        open: channel::Sender::new(!has_ended(scheduler.state.phase)),
        changed: channel::Sender::new(()),
        scheduler: Mutex::new(scheduler),
        gateway: gateway.clone(),
        client: door.client.clone(),
        is_metered: model.is_some(),
        heard: Mutex::default(),
        journal: journal.clone(),
        store,
    });
    let route = model.map(
        |ModelRoute {
             api,
             upstream,
             header,
             template,
             key,
             headers,
         }| {
            let credential = Credential {
                header,
                template,
                secret: key.into(),
                others: headers,
            };
            model::open(
                LoopbackPorts::default().route(0),
                api,
                &upstream,
                credential,
                mission.clone(),
                mission.client.clone(),
            )
        },
    );
    let (route, served) = (route.transpose().map_err(io::Error::other)?, mission.clone());
    tokio::spawn(door.serve(gateway, move |port, client| {
        served.clone().serve(port, client, route.clone())
    }));
    tokio::spawn(watch::all(mission.clone()));
    let mut notices = std::pin::pin!(notify::when_ended(mission.clone(), slack, webhook));

    let _ = std::fs::remove_file(control::socket(&mission.store));
    let (orders, mut ticks) = (
        UnixListener::bind(control::socket(&mission.store))?,
        tokio::time::interval(TICK),
    );
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    loop {
        tokio::select! {
            accepted = orders.accept() => {
                let (Ok((stream, _)), mission) = (accepted, mission.clone()) else { continue };
                tokio::spawn(async move { wire::answer(stream, async |order| mission.obey(order)).await });
            }
            // Whatever cannot be recorded ends the process, and with it the way out.
            _ = ticks.tick() => {
                mission.change(|scheduler| scheduler.writer.check().map_err(|error| error.to_string())).map_err(io::Error::other)?;
                let journal = journal.clone();
                tokio::task::spawn_blocking(move || journal.sync().and_then(|()| journal.check())).await?.map_err(io::Error::other)?;
            }
            () = &mut notices => break,
            _ = asked_to_end.recv() => break,
        }
    }
    mission.change(|_| Ok(())).map_err(io::Error::other)?;
    journal
        .record(Kind::End(End {
            status: Status::Done,
            exit: Some(0),
            reason: None,
        }))
        .and_then(|()| journal.sync())
        .map_err(io::Error::other)
}
