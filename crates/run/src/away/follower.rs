//! Copies a run's events from its engine, and brings its work back. Every step can be repeated by a later command.

use std::{
    fs::File,
    io::{self, BufRead, Seek, Write},
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use fs_err as fs;
use jiff::Timestamp;
use orion_cell::wire;
use orion_engine::{Engine, FoundCell, Place, WORKSPACE, interrupt, role};
use orion_journal::{End, Journal, Kind, Status};
use orion_workspace::{Holder, Lock, RunEntry, Ticket};

use super::{
    Away,
    protocol::{News, Wishes},
    spool::PACKED,
};
use crate::{
    Consent, Context, Error, Result,
    boundary::Local,
    control::{Approvals, Hold, StopRequest},
    ending,
    life::Life,
};

const LOOK: Duration = Duration::from_millis(200);
/// Wishes are sent again this often, which shows when a connection has died in the operator's sleep.
const HEARTBEAT: Duration = Duration::from_secs(20);
const RECONNECT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// The process that sent the run. It shows the output, and outlasts any loss of the connection.
    Watching { is_aside: bool },
    /// The same in the background. A signal, as at a shutdown, ends this process and not the run.
    Detached,
    /// A later command, which takes what there is.
    Passing,
    /// `orion stop`.
    Stopping,
}

pub struct Follower<'a> {
    engine: &'a dyn Engine,
    /// How far the news has been read, in bytes and in events.
    offset: u64,
    events: u64,
    /// The signal by which this process was asked to end.
    signal: Option<i32>,
}

struct Done {
    end: End,
    hold: Option<Hold>,
    unpacked: Option<String>,
}

/// Takes over a run on an engine that no process follows. With `stop` it ends the run, and otherwise it does not wait.
///
/// Returns whether there was one.
pub fn collect(context: &Context, ticket: Ticket, stop: bool) -> Result<bool> {
    let project = ticket.project.clone();
    if Away::of(&ticket)?.is_none() || Lock::holder(&project, ticket.key()).is_some() {
        return Ok(false);
    }
    let lock = Lock::take(&project, ticket.key())?;
    let (Some(away), Some(ticket)) = (Away::of(&ticket)?, project.ticket(ticket.key())?) else {
        return Ok(false);
    };
    // Should this process die just after `away.json` is gone, the next one ends the run's record.
    lock.sign(&Holder::new(&away.run.actor, Some(&away.run.id)))?;
    let (boundary, journal) = (
        Local::new(context)?,
        Journal::reopen(&project.journal(), &away.run.id, ticket.key().as_str())?,
    );
    let mut life = Life {
        context,
        boundary: &boundary,
        ticket,
        entry: away.run.clone(),
        journal,
        lock,
    };
    let manner = if stop { Manner::Stopping } else { Manner::Passing };
    let followed = context
        .engine(&away.host)
        .and_then(|engine| Follower::new(&*engine).follow(&mut life, &away, manner));
    let unreachable = |error| Error::Refused(format!("{error}\n  {}", away.refusal(&life.ticket)));
    if let Some(end) = followed.map_err(unreachable)? {
        life.finish(end, Instant::now(), false)?;
    }
    Ok(true)
}

fn interrupted(reason: &str) -> End {
    End {
        status: Status::Interrupted,
        exit: None,
        reason: Some(reason.to_owned()),
    }
}

impl<'a> Follower<'a> {
    pub fn new(engine: &'a dyn Engine) -> Self {
        Self {
            engine,
            offset: 0,
            events: 0,
            signal: None,
        }
    }

    /// Returns the run's end, once its work is back and its cell is gone.
    pub fn follow(&mut self, life: &mut Life<'_>, away: &Away, manner: Manner) -> Result<Option<End>> {
        let mut has_warned = false;
        loop {
            let was_signalled = self.signal.is_some();
            if let Err(orion_engine::Error::Interrupted(signal)) = interrupt::check() {
                if manner == Manner::Detached {
                    return Ok(None);
                }
                self.signal
                    .is_none()
                    .then(|| (life.context.talk)("ending the run, and bringing its work back"));
                self.signal = Some(signal);
            }
            match interrupt::shielded(|| self.attempt(life, away, manner)) {
                Ok(None) if manner != Manner::Passing => {}
                Err(Error::Engine(error))
                    if matches!(manner, Manner::Watching { .. } | Manner::Detached) && !was_signalled =>
                {
                    if interrupt::check().is_err() {
                        continue;
                    }
                    if !std::mem::replace(&mut has_warned, true) {
                        (life.context.talk)(&format!(
                            "warning: the run goes on out of reach, and Orion keeps trying: {error}"
                        ));
                    }
                }
                outcome => return outcome,
            }
            std::thread::sleep(if interrupt::check().is_ok() { RECONNECT } else { LOOK });
        }
    }

    fn attempt(&mut self, life: &mut Life<'_>, away: &Away, manner: Manner) -> Result<Option<End>> {
        let brought_back = Away::of(&life.ticket)?.and_then(|away| away.end);
        let end = match (brought_back, away.own_events, self.engine.find(&away.cell)?) {
            (Some(end), ..) => end,
            (_, None, _) => interrupted("Orion was killed before the run was sent"),
            (.., None) => interrupted("its containers and volumes were removed"),
            (
                ..,
                Some(FoundCell {
                    gateway_image: None, ..
                }),
            ) => {
                fs::remove_file(Away::path(&life.ticket))?;
                let volume = format!("{}-workspace", away.cell);
                return Ok(Some(interrupted(&format!(
                    "its containers were removed. Its work is still on the volume {volume}"
                ))));
            }
            (_, Some(own_events), Some(found)) => {
                // Only the warden can pack the work.
                (!found.running).then(|| self.engine.resume(&away.cell)).transpose()?;
                match self.listen(life, away, own_events, manner)? {
                    None => return Ok(None),
                    Some(None) => interrupted("the run never reached its engine"),
                    Some(Some(done)) => self.bring_back(life, away, done)?,
                }
            }
        };
        Away {
            end: Some(end.clone()),
            ..away.clone()
        }
        .save(&life.ticket)?;
        self.dismiss(life, away)?;
        let by_signal = self
            .signal
            .and_then(rustix::process::Signal::from_named_raw)
            .filter(|_| end.status == Status::Interrupted);
        Ok(Some(by_signal.map_or(end, |signal| ending::stopped(Some(signal)))))
    }

    pub fn dismiss(&self, life: &Life<'_>, away: &Away) -> Result<()> {
        self.engine.destroy(&away.cell)?;
        Ok(fs::remove_file(Away::path(&life.ticket))?)
    }

    /// None if the news breaks off, and Some(None) if the engine has no run.
    fn listen(
        &mut self,
        life: &Life<'_>,
        away: &Away,
        own_events: u64,
        manner: Manner,
    ) -> Result<Option<Option<Done>>> {
        let mut news = self
            .engine
            .call(&away.cell, Place::Gateway, &role(&["follow", &self.offset.to_string()]))?
            .spawn()?;
        let (stdin, (listening, over)) = (news.stdin.take(), mpsc::channel::<()>());
        let (ticket, run, stop) = (
            life.ticket.clone(),
            away.run.id.clone(),
            self.signal.is_some() || manner == Manner::Stopping,
        );
        std::thread::spawn(move || {
            stdin.map(|stdin| send_wishes(stdin, &ticket, &run, stop, manner == Manner::Passing, &over))
        });

        let mut line = Vec::new();
        while news.stdout.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let is_shown = matches!(manner, Manner::Watching { .. });
            // A reader that has gone away ends nothing.
            match serde_json::from_slice(&line) {
                Ok(News::Done { end, hold, unpacked }) => return Ok(Some(Some(Done { end, hold, unpacked }))),
                Ok(News::Unsent) => return Ok(Some(None)),
                Ok(News::Event(event)) => self.adopt(life, *event, own_events)?,
                Ok(News::Talk(text)) if is_shown => (life.context.talk)(&text),
                Ok(News::Output(bytes)) if manner == (Manner::Watching { is_aside: false }) => {
                    let _ = io::stdout().write_all(&bytes.0).and_then(|()| io::stdout().flush());
                }
                Ok(News::Output(bytes) | News::Errors(bytes)) if is_shown => _ = io::stderr().write_all(&bytes.0),
                _ => {}
            }
            self.offset += std::mem::take(&mut line).len() as u64;
        }
        drop(listening);
        life.journal.sync()?;
        Ok(news.exchange(&[]).map(|_| None)?)
    }

    fn adopt(&mut self, life: &Life<'_>, event: orion_journal::Event, own_events: u64) -> Result<()> {
        self.events += 1;
        if own_events + self.events <= life.journal.events() {
            return Ok(());
        }
        if let Kind::State(state) = &event.kind {
            life.ticket.project.update_task(|task| {
                task.record(RunEntry {
                    status: state.status,
                    ..life.entry.clone()
                })
            })?;
        }
        Ok(life.journal.adopt(event)?)
    }

    fn fetch(&self, away: &Away, place: Place, words: &[&str], mut to: File) -> Result<File> {
        let mut running = self.engine.call(&away.cell, place, &role(words))?.spawn()?;
        io::copy(&mut running.stdout, &mut to)?;
        running.exchange(&[])?;
        Ok(to.sync_all().and_then(|()| to.rewind()).map(|()| to)?)
    }

    fn bring_back(&self, life: &mut Life<'_>, away: &Away, Done { end, hold, unpacked }: Done) -> Result<End> {
        let (ticket, run) = (&life.ticket, &away.run.id);
        let transcript = fs::File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(true)
            .open(ticket.project.journal().transcript(run))?;
        // There is none if the run failed before its first command.
        let _ = self.fetch(
            away,
            Place::Gateway,
            &["read", &format!(".orion/logs/{run}.log")],
            transcript.into_file(),
        );
        hold.map(|hold| Hold::place(ticket, &hold.reason, hold.counters))
            .transpose()?;

        let problem = match unpacked {
            Some(problem) => problem,
            None => {
                let parcel = self.fetch(
                    away,
                    Place::Gateway,
                    &["read", PACKED],
                    tempfile::tempfile_in(ticket.dir())?,
                )?;
                let aside = format!("engine-{run}");
                match (parcel.metadata()?.len() > 0)
                    .then(|| ticket.receive(life.boundary, parcel, &aside))
                    .transpose()
                {
                    Ok(None | Some(true)) => return Ok(end),
                    Ok(Some(false)) => {
                        let note = "you changed files that it changed too, so its work is kept apart";
                        let reason = end.reason.map_or(note.to_owned(), |reason| format!("{reason}; {note}"));
                        return Ok(End {
                            reason: Some(reason),
                            ..end
                        });
                    }
                    Err(error) => error.to_string(),
                }
            }
        };
        let archive = self.rescue(ticket, away)?;
        Ok(ending::refusal(&Error::Refused(format!(
            "{problem}. The run's files and git store are in {}",
            archive.display()
        ))))
    }

    /// Saves the whole volume, when git could not.
    fn rescue(&self, ticket: &Ticket, away: &Away) -> Result<PathBuf> {
        let dir = ticket.project.dir().join(".orion/recovery");
        let path = dir.join(format!(
            "{}-{}.tar",
            ticket.key(),
            Timestamp::now().strftime("%Y%m%d-%H%M%S")
        ));
        let draft = fs::create_dir_all(&dir).and_then(|()| tempfile::NamedTempFile::new_in(&dir))?;
        self.fetch(away, Place::Workspace, &["pack", WORKSPACE, "work"], draft.reopen()?)?;
        Ok(draft.persist(&path).map(|_| path).map_err(io::Error::from)?)
    }
}

/// Passes on `orion stop`, `orion allow` and `orion approve` until `over` closes.
fn send_wishes(
    mut to: impl Write,
    ticket: &Ticket,
    run: &str,
    stop: bool,
    once: bool,
    over: &mpsc::Receiver<()>,
) -> io::Result<()> {
    let mut last: Option<(Instant, String)> = None;
    loop {
        let grants = Consent::read(&ticket.project)
            .map(|consent| consent.grants)
            .unwrap_or_default();
        let stop = stop || StopRequest::of(ticket, run).is_made();
        let wishes = Wishes {
            stop,
            grants,
            approvals: Approvals::of(ticket).take_all(),
            once,
        };
        let text = serde_json::to_string(&wishes)?;
        if last
            .as_ref()
            .is_none_or(|(at, sent)| *sent != text || at.elapsed() > HEARTBEAT)
        {
            wire::write(&mut to, &wishes)?;
            last = Some((Instant::now(), text));
        }
        if over.recv_timeout(LOOK) != Err(RecvTimeoutError::Timeout) {
            return Ok(());
        }
    }
}
