//! The one writer of a run's events.

use std::{
    fs::{File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::{End, Event, Files, Kind, Reader, Tally, VERSION, flood, hash};

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot write the journal {}: {cause}. Free some space or correct its permissions, then run again", path.display())]
pub struct WriteError {
    path: PathBuf,
    cause: String,
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    move |error| WriteError { path: path.to_owned(), cause: error.to_string() }
}

/// A handle to a run's record. After one failed write every later one fails, so nothing goes on unrecorded.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<Writer>>);

struct Writer {
    run: String,
    key: String,
    own: Log,
    shared: Log,
    seq: u64,
    prev: Option<String>,
    window: flood::Window,
    tally: Tally,
    failure: Option<WriteError>,
    ended: bool,
    observer: Option<Observer>,
}

/// Is shown each event and its line once they are written.
pub type Observer = Arc<dyn Fn(&Event, &[u8]) + Send + Sync>;

struct Log {
    path: PathBuf,
    file: Arc<File>,
    unsynced: bool,
}

impl Log {
    fn open(path: PathBuf, must_be_new: bool) -> Result<Self, WriteError> {
        let file =
            OpenOptions::new().read(true).append(true).create(true).create_new(must_be_new).mode(0o600).open(&path);
        Ok(Self { file: Arc::new(file.map_err(failed(&path))?), path, unsynced: false })
    }

    fn append(&mut self, line: &[u8]) -> Result<(), WriteError> {
        self.unsynced = true;
        (&*self.file).write_all(&[line, b"\n"].concat()).map_err(failed(&self.path))
    }

    /// Ends a line that a crash left torn, so that it cannot swallow the next one.
    fn mend(&self) -> io::Result<()> {
        let mut last = [b'\n'];
        if let Some(offset) = self.file.metadata()?.len().checked_sub(1) {
            self.file.read_exact_at(&mut last, offset)?;
        }
        if last == [b'\n'] { Ok(()) } else { (&*self.file).write_all(b"\n") }
    }

    /// Appends to a file that other runs write too.
    fn append_shared(&mut self, event: &Event) -> Result<(), WriteError> {
        let line = serde_json::to_vec(event).map_err(io::Error::from).map_err(failed(&self.path))?;
        self.file.lock().map_err(failed(&self.path))?;
        let result = self.mend().map_err(failed(&self.path)).and_then(|()| self.append(&line));
        self.file.unlock().map_err(failed(&self.path)).and(result)
    }
}

impl Writer {
    fn open(files: &Files, run: &str, key: &str, must_be_new: bool) -> Result<Self, WriteError> {
        Ok(Self {
            run: run.to_owned(),
            key: key.to_owned(),
            shared: Log::open(files.shared(), false)?,
            own: Log::open(files.events(run), must_be_new)?,
            seq: 0,
            prev: None,
            window: flood::Window::default(),
            tally: Tally::default(),
            failure: None,
            ended: false,
            observer: None,
        })
    }

    fn write(&mut self, kind: Kind) -> Result<(), WriteError> {
        self.write_at(jiff::Timestamp::now(), kind)
    }

    fn write_at(&mut self, time: jiff::Timestamp, kind: Kind) -> Result<(), WriteError> {
        self.check()?;
        self.append(time, kind).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn check(&self) -> Result<(), WriteError> {
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None if self.ended => {
                Err(WriteError { path: self.own.path.clone(), cause: "the run has ended".to_owned() })
            }
            None => Ok(()),
        }
    }

    fn append(&mut self, time: jiff::Timestamp, kind: Kind) -> Result<(), WriteError> {
        let at = jiff::Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time);
        let (run, key, prev) = (self.run.clone(), self.key.clone(), self.prev.clone());
        let mut event = Event { v: VERSION, at, run, key, seq: self.seq, prev, kind, hash: None };
        let line = serde_json::to_vec(&event).map_err(io::Error::from).map_err(failed(&self.own.path))?;
        self.own.append(&line)?;
        (self.seq, self.prev) = (self.seq + 1, Some(hash(&line)));
        self.tally.add(&event.kind);
        self.observer.iter().for_each(|observer| observer(&event, &line));
        if matches!(event.kind, Kind::End(_)) {
            (self.ended, event.hash) = (true, self.prev.clone());
        }
        if event.kind.is_shared() { self.shared.append_shared(&event) } else { Ok(()) }
    }

    fn close_window(&mut self) -> Result<(), WriteError> {
        self.window.close().into_iter().try_for_each(|event| self.write(Kind::Network(event)))
    }
}

impl Journal {
    pub fn create(files: &Files, run: &str, key: &str, observer: Option<Observer>) -> Result<Self, WriteError> {
        Ok(Self(Arc::new(Mutex::new(Writer { observer, ..Writer::open(files, run, key, true)? }))))
    }

    /// Goes on with the record of a run that outlived its writer. The caller holds the ticket's lock.
    pub fn reopen(files: &Files, run: &str, key: &str) -> Result<Self, WriteError> {
        let (mut writer, own) = (Writer::open(files, run, key, false)?, files.events(run));
        let mut whole = 0;
        for line in Reader::open(&own).map_err(failed(&own))? {
            let line = line.map_err(failed(&own))?;
            whole += line.raw.len() as u64 + 1;
            if let Some(event) = line.event {
                (writer.seq, writer.prev) = (event.seq + 1, Some(hash(&line.raw)));
                writer.tally.add(&event.kind);
            }
        }
        // A torn line was an event of the other machine's, which is adopted again.
        writer.own.file.set_len(whole).map_err(failed(&own))?;
        Ok(Self(Arc::new(Mutex::new(writer))))
    }

    /// Writes an event that another machine has recorded, as one line with its own time.
    pub fn adopt(&self, event: Event) -> Result<(), WriteError> {
        self.writer().write_at(event.at, event.kind)
    }

    /// How many events the run has.
    pub fn events(&self) -> u64 {
        self.writer().seq
    }

    /// Ends the record of a run whose writer died, and returns how it ended. The caller holds the ticket's lock.
    pub fn close_abandoned(files: &Files, run: &str, key: &str, end: End) -> Result<Option<End>, WriteError> {
        let (own, shared) = (files.events(run), files.shared());
        let (mut first, mut last) = (None, None);
        for line in Reader::open(&own).map_err(failed(&own))? {
            let line = line.map_err(failed(&own))?;
            if let Some(event) = line.event {
                first.get_or_insert_with(|| event.clone());
                last = Some((event, hash(&line.raw)));
            }
        }
        let (Some(first), Some((last, last_hash))) = (first, last) else { return Ok(None) };
        let copies = Reader::open(&shared).map_err(failed(&shared))?.flatten().filter_map(|line| line.event);
        let copied: Vec<u64> = copies.filter(|event| event.run == run).map(|event| event.seq).collect();

        let mut writer = Writer::open(files, run, key, false)?;
        writer.own.mend().map_err(failed(&own))?;
        if !copied.contains(&first.seq) {
            writer.shared.append_shared(&first)?;
        }
        if let Kind::End(recorded) = last.kind.clone() {
            if !copied.contains(&last.seq) {
                writer.shared.append_shared(&Event { hash: Some(last_hash), ..last })?;
            }
            return Ok(Some(recorded));
        }
        (writer.seq, writer.prev) = (last.seq + 1, Some(last_hash));
        writer.write(Kind::End(end.clone())).map(|()| Some(end))
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the kernel has the event, so that it outlives `kill -9`. Act only after that.
    pub fn record(&self, kind: Kind) -> Result<(), WriteError> {
        let mut writer = self.writer();
        writer.check()?;
        match &kind {
            Kind::Network(event) if !writer.window.admit(event) => Ok(()),
            Kind::End(_) => writer.close_window().and_then(|()| writer.write(kind)),
            _ => writer.write(kind),
        }
    }

    /// Writes the counts of coalesced events and waits for the disk. Call it every second and at the end.
    pub fn sync(&self) -> Result<(), WriteError> {
        let mut guard = self.writer();
        let writer = &mut *guard;
        writer.close_window()?;
        let logs = [&mut writer.own, &mut writer.shared].into_iter();
        let unsynced: Vec<_> = logs
            .filter_map(|log| std::mem::take(&mut log.unsynced).then(|| (log.path.clone(), log.file.clone())))
            .collect();
        drop(guard);
        let result = unsynced.iter().try_for_each(|(path, file)| file.sync_data().map_err(failed(path)));
        result.inspect_err(|error| self.writer().failure = Some(error.clone()))
    }

    /// Fails if a write has failed.
    pub fn check(&self) -> Result<(), WriteError> {
        self.writer().check()
    }

    /// The sum of what this handle has written.
    pub fn tally(&self) -> Tally {
        self.writer().tally.clone()
    }
}
