//! The one writer of a run's events.

use std::{
    io,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;

use crate::{
    End, Event, Files, Kind, Reader, Tally, VERSION, flood,
    log::{AppendFile, Feed, Fold, Tip, WriteError, Writer, Written, hash},
};

/// Is shown each event and its line once they are written.
pub type Observer = Arc<dyn Fn(&Event, &[u8]) + Send + Sync>;

/// A handle to a run's record. After one failed write every later one fails, so nothing goes on unrecorded.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<RunLog>>);

struct RunLog {
    run: String,
    key: String,
    own: Writer<Event>,
    shared: AppendFile,
    flood: flood::Window,
    tally: Tally,
    has_ended: bool,
    observer: Option<Observer>,
}

impl Journal {
    pub fn create(files: &Files, run: &str, key: &str, observer: Option<Observer>) -> Result<Self, WriteError> {
        let own = Writer::create(&files.events(run))?;
        let mut log = RunLog::new(files, run, key, own)?;
        log.observer = observer;
        Ok(Self(Arc::new(Mutex::new(log))))
    }

    /// Continues the record of a run that outlived its writer. The caller holds the ticket's lock.
    pub fn reopen(files: &Files, run: &str, key: &str) -> Result<Self, WriteError> {
        let path = files.events(run);
        let existing = Existing::read(&path).map_err(|error| WriteError::io(&path, error))?;

        let mut log = RunLog::new(files, run, key, Writer::resume(&path, existing.tip)?)?;
        log.tally = existing.tally;
        Ok(Self(Arc::new(Mutex::new(log))))
    }

    /// Ends the record of a run whose writer died. The caller holds the ticket's lock.
    ///
    /// Returns how the run ended, which is `end` unless it had recorded an end itself. None if it recorded nothing.
    pub fn close_abandoned(files: &Files, run: &str, key: &str, end: End) -> Result<Option<End>, WriteError> {
        let path = files.events(run);
        let existing = Existing::read(&path).map_err(|error| WriteError::io(&path, error))?;
        let (Some(first), Some(last)) = (existing.first, existing.last) else {
            return Ok(None);
        };

        // The writer may have died between writing an event and copying it to the shared file.
        let copied = copied_events(files, run).map_err(|error| WriteError::io(&files.shared(), error))?;
        let shared = AppendFile::open(&files.shared())?;
        if !copied.contains(&first.seq) {
            copy_to(&shared, &first)?;
        }
        if let Kind::End(recorded) = &last.kind {
            if !copied.contains(&last.seq) {
                let hash = existing.tip.hash;
                copy_to(&shared, &Event { hash, ..last.clone() })?;
            }
            return Ok(Some(recorded.clone()));
        }

        let mut log = RunLog::new(files, run, key, Writer::resume(&path, existing.tip)?)?;
        log.write(Timestamp::now(), Kind::End(end.clone()))?;
        Ok(Some(end))
    }

    /// Returns once the kernel has the event, so that it outlives `kill -9`. Act only after that.
    pub fn record(&self, kind: Kind) -> Result<(), WriteError> {
        let mut log = self.lock();
        log.check()?;
        match &kind {
            Kind::Network(request) if !log.flood.admit(request) => return Ok(()),
            Kind::End(_) => log.write_flood_counts()?,
            _ => {}
        }
        log.write(Timestamp::now(), kind)
    }

    /// Writes an event that another machine has recorded, as one line with its own time.
    pub fn adopt(&self, event: Event) -> Result<(), WriteError> {
        self.lock().write(event.at, event.kind)
    }

    /// Writes the counts of coalesced events and waits for the disk. Call it every second and at the end.
    pub fn sync(&self) -> Result<(), WriteError> {
        let mut log = self.lock();
        log.write_flood_counts()?;
        let own = log.own.file().clone();
        let shared = log.shared.clone();

        // Other threads go on recording while this one waits.
        drop(log);
        own.sync()?;
        shared.sync()
    }

    /// Fails if a write has failed, or the run has ended.
    pub fn check(&self) -> Result<(), WriteError> {
        self.lock().check()
    }

    /// How many events the run has.
    pub fn events(&self) -> u64 {
        self.lock().own.tip().records
    }

    /// The fold of the run's events so far.
    pub fn tally(&self) -> Tally {
        self.lock().tally.clone()
    }

    pub fn feed(&self) -> Feed {
        self.lock().own.feed()
    }

    fn lock(&self) -> MutexGuard<'_, RunLog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RunLog {
    fn new(files: &Files, run: &str, key: &str, own: Writer<Event>) -> Result<Self, WriteError> {
        Ok(Self {
            run: run.to_owned(),
            key: key.to_owned(),
            own,
            shared: AppendFile::open(&files.shared())?,
            flood: flood::Window::default(),
            tally: Tally::default(),
            has_ended: false,
            observer: None,
        })
    }

    fn check(&self) -> Result<(), WriteError> {
        self.own.file().check()?;
        self.shared.check()?;
        if self.has_ended {
            let path = self.own.file().path().to_owned();
            return Err(WriteError::Ended { path });
        }
        Ok(())
    }

    fn write(&mut self, time: Timestamp, kind: Kind) -> Result<(), WriteError> {
        self.check()?;
        let Written {
            record: mut event,
            line,
        } = self.own.append(time, |position| Event {
            v: VERSION,
            at: position.at,
            run: self.run.clone(),
            key: self.key.clone(),
            seq: position.seq,
            prev: position.prev,
            kind,
            hash: None,
        })?;
        self.tally.apply(&event);
        if let Some(observer) = &self.observer {
            observer(&event, &line);
        }

        if matches!(event.kind, Kind::End(_)) {
            self.has_ended = true;
            event.hash = self.own.tip().hash.clone();
        }
        if event.kind.is_shared() {
            copy_to(&self.shared, &event)?;
        }
        Ok(())
    }

    fn write_flood_counts(&mut self) -> Result<(), WriteError> {
        for counted in self.flood.close() {
            self.write(Timestamp::now(), Kind::Network(counted))?;
        }
        Ok(())
    }
}

fn copy_to(shared: &AppendFile, event: &Event) -> Result<(), WriteError> {
    let line = serde_json::to_vec(event).map_err(|error| WriteError::io(shared.path(), error))?;
    shared.append_shared(&line)
}

/// The `seq` of each of a run's events that the shared file has.
fn copied_events(files: &Files, run: &str) -> io::Result<Vec<u64>> {
    let mut copied = Vec::new();
    for event in Reader::open(&files.shared())?.records() {
        let event = event?;
        if event.run == run {
            copied.push(event.seq);
        }
    }
    Ok(copied)
}

/// What an earlier writer left in a run's file. Damage is left for `verify` to report, and does not stop recovery.
#[derive(Default)]
struct Existing {
    first: Option<Event>,
    last: Option<Event>,
    tip: Tip,
    tally: Tally,
}

impl Existing {
    fn read(path: &Path) -> io::Result<Self> {
        let mut existing = Self::default();
        let mut reader = Reader::open(path)?;
        for line in reader.by_ref() {
            let line = line?;
            let Some(event) = line.record else { continue };
            existing.tally.apply(&event);
            existing.tip.records = event.seq + 1;
            existing.tip.hash = Some(hash(&line.raw));
            existing.first.get_or_insert_with(|| event.clone());
            existing.last = Some(event);
        }
        existing.tip.length = reader.whole_length();
        Ok(existing)
    }
}
