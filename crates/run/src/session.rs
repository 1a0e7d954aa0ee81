//! Supervises one command in one sandbox, from the boundary check to its last byte of output.

use std::{
    io,
    os::fd::OwnedFd,
    sync::{Arc, PoisonError},
    time::Duration,
};

use orion_gateway::{Gateway, LoopbackPorts, route::Route};
use orion_jail::{Ending, Job, LimitHits, ProcessEvent, terminal};
use orion_journal::{Journal, Kind};
use rustix::process::Signal;
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval_at, sleep_until},
};

use crate::{
    Result,
    agent::Minder,
    boundary::{Enclosure, Steering},
    control::StopRequest,
    signals::{Signals, asks_to_end},
    streams::{Streams, Transcript, Wiring},
};

/// How long a command has between SIGTERM and its end.
const GRACE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(200);
const TICKS_PER_SYNC: u32 = 5;
/// A stop this soon after a key press is taken for Ctrl-Z. A command cannot otherwise suspend its supervisor.
const SUSPEND_WINDOW: Duration = Duration::from_secs(2);

/// Why Orion ended a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cut {
    Timeout,
    Unrecorded(String),
    /// By `orion stop`, or by a signal while an agent works unattended.
    Stopped,
    /// The breaker tripped, for this reason.
    Tripped(String),
    /// The provider's usage limit lifts at this time.
    Limited(jiff::Timestamp),
    /// The agent said that it had finished, and stayed.
    Lingering,
}

pub struct Session<'a> {
    pub gateway: &'a Arc<Gateway>,
    pub entrance: &'a LoopbackPorts,
    pub routes: &'a [Arc<Route>],
    pub journal: &'a Journal,
    pub transcript: &'a Transcript,
    pub signals: &'a mut Signals,
    pub stop: &'a StopRequest,
    pub minder: Option<&'a Arc<Minder>>,
    /// On the monotonic clock, which stands still while the machine sleeps.
    pub deadline: Option<Instant>,
}

pub struct Finished {
    pub ending: Ending,
    pub cut: Option<Cut>,
    /// The signal by which Orion was asked to end.
    pub interrupted: Option<Signal>,
    pub limit_hits: LimitHits,
}

impl Session<'_> {
    pub async fn run(mut self, sandbox: Box<dyn Enclosure>, job: Job, wiring: Wiring) -> Result<Finished> {
        self.journal.record(Kind::Boundary(sandbox.found()))?;
        sandbox.verdict()?;
        let attached = self.gateway.attach(self.entrance, sandbox.network(), self.routes)?;
        let hooks = self
            .minder
            .map(|minder| minder.serve_hooks(self.entrance, &*sandbox))
            .transpose()?;
        if let Some(error) = &attached.no_direct_listeners {
            self.journal.record(Kind::Warning {
                message: format!("only tools that use the proxy variables can reach the network ({error})"),
            })?;
        }
        let (mut streams, stdio) = Streams::open(wiring, self.transcript.clone())?;
        let control = sandbox.run(job, stdio)?;
        let mut finished = self.watch(control, &mut streams).await?;
        finished.limit_hits = sandbox.limit_hits();
        drop((attached, hooks, sandbox));
        // A reader that has stalled must not make Orion deaf to Ctrl-C.
        loop {
            tokio::select! {
                () = streams.drain() => return Ok(finished),
                signal = self.signals.next() => if asks_to_end(signal) { return Ok(finished) },
            }
        }
    }

    async fn watch(&mut self, control: Arc<dyn Steering>, streams: &mut Streams) -> Result<Finished> {
        let (mut notices, control) = (listen(control.clone())?, &*control);
        let (mut cut, mut interrupted, mut last_chance) = (None, None, None);
        let (mut ticks, mut ticked) = (interval_at(Instant::now() + TICK, TICK), 0);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut reason = None;
            tokio::select! {
                biased;
                notice = notices.recv() => match notice.unwrap_or((ProcessEvent::Ended(Ending::Lost("its init is silent".to_owned())), None)) {
                    (ProcessEvent::Started, master) => master.map_or(Ok(()), |master| streams.attach(master))?,
                    (ProcessEvent::Stopped, _) => follow_stop(control, streams)?,
                    (ProcessEvent::Ended(ending), _) => return Ok(Finished { ending, cut, interrupted, limit_hits: LimitHits::default() }),
                },
                signal = self.signals.next() => {
                    // An agent would take the signal for a key press, and some then report success.
                    match self.minder.filter(|minder| minder.is_unattended() && asks_to_end(signal)) {
                        Some(_) => reason = Some(Cut::Stopped),
                        None => forward(signal, control, streams),
                    }
                    interrupted = interrupted.or(Some(signal).filter(|signal| asks_to_end(*signal)));
                }
                () = at(self.deadline), if cut.is_none() => reason = Some(Cut::Timeout),
                () = at(last_chance) => {
                    last_chance = None;
                    control.kill();
                }
                _ = ticks.tick() => {
                    reason = self.journal.check().err().map(|error| Cut::Unrecorded(error.to_string()));
                    reason = reason.or_else(|| self.stop.is_made().then_some(Cut::Stopped)).or_else(|| self.minder?.verdict());
                    ticked += 1;
                    if ticked % TICKS_PER_SYNC == 0 {
                        let journal = self.journal.clone();
                        tokio::task::spawn_blocking(move || journal.sync());
                    }
                }
            }
            if let (Some(reason), None) = (reason, &cut) {
                (cut, last_chance) = (Some(reason), Some(Instant::now() + GRACE));
                control.signal_all(Signal::TERM);
                control.signal_all(Signal::CONT);
            }
        }
    }
}

async fn at(instant: Option<Instant>) {
    match instant {
        Some(instant) => sleep_until(instant).await,
        None => std::future::pending().await,
    }
}

fn listen(control: Arc<dyn Steering>) -> io::Result<mpsc::Receiver<(ProcessEvent, Option<OwnedFd>)>> {
    let (sender, notices) = mpsc::channel(4);
    std::thread::Builder::new().spawn(move || {
        loop {
            let notice = control.next();
            let is_last = matches!(notice.0, ProcessEvent::Ended(_));
            if sender.blocking_send(notice).is_err() || is_last {
                return;
            }
        }
    })?;
    Ok(notices)
}

fn forward(signal: Signal, control: &dyn Steering, streams: &Streams) {
    match signal {
        Signal::WINCH => streams.master.iter().for_each(terminal::copy_size),
        Signal::CONT => {
            let _ = streams.raw.as_ref().map(terminal::Raw::resume);
            streams.master.iter().for_each(terminal::copy_size);
        }
        Signal::TSTP => {
            control.signal_all(Signal::STOP);
            let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::STOP);
            control.signal_all(Signal::CONT);
        }
        _ => control.signal(signal),
    }
}

/// After Ctrl-Z inside, stops Orion too so that the operator's shell gets the terminal back, until `fg`.
fn follow_stop(control: &dyn Steering, streams: &Streams) -> io::Result<()> {
    let last_key = *streams.last_key.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(raw) = streams
        .raw
        .as_ref()
        .filter(|_| last_key.is_some_and(|at| at.elapsed() < SUSPEND_WINDOW))
    else {
        return Ok(());
    };
    control.signal_all(Signal::STOP);
    raw.suspend();
    rustix::process::kill_current_process_group(Signal::TSTP)?;
    raw.resume()?;
    control.signal_all(Signal::CONT);
    Ok(())
}
