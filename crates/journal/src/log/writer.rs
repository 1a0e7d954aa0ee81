//! Appends records to a log.

use std::{marker::PhantomData, path::Path};

use jiff::Timestamp;

use super::{
    chain::{Position, Record, Tip},
    feed::Feed,
    file::{AppendFile, WriteError},
};

/// The caller makes sure that a log has only one writer at a time.
pub struct Writer<R> {
    file: AppendFile,
    tip: Tip,
    feed: Feed,
    records: PhantomData<fn(R)>,
}

pub struct Written<R> {
    pub record: R,
    /// Without its newline.
    pub line: Vec<u8>,
}

impl<R: Record> Writer<R> {
    /// Begins a log. The file must not exist.
    pub fn create(path: &Path) -> Result<Self, WriteError> {
        Ok(Self::new(AppendFile::create_new(path)?, Tip::default()))
    }

    /// Continues a log that has been read up to `tip`. A line that a crash left unfinished after that is dropped.
    pub fn resume(path: &Path, tip: Tip) -> Result<Self, WriteError> {
        let file = AppendFile::open(path)?;
        file.truncate(tip.length)?;
        Ok(Self::new(file, tip))
    }

    fn new(file: AppendFile, tip: Tip) -> Self {
        Self {
            feed: Feed::new(file.path(), R::MAX_LINE, tip.records),
            file,
            tip,
            records: PhantomData,
        }
    }

    /// Returns once the kernel has the line, so that it outlives `kill -9`. To outlive a power cut, sync the file.
    pub fn append(&mut self, time: Timestamp, make: impl FnOnce(Position) -> R) -> Result<Written<R>, WriteError> {
        let record = make(Position {
            // The formats give times to the microsecond.
            at: Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time),
            seq: self.tip.records,
            prev: self.tip.hash.clone(),
        });
        let line = serde_json::to_vec(&record).map_err(|error| WriteError::io(self.file.path(), error))?;

        self.file.append(&line)?;
        self.tip.advance(&line);
        self.feed.announce(self.tip.records);
        Ok(Written { record, line })
    }

    pub fn tip(&self) -> &Tip {
        &self.tip
    }

    pub fn file(&self) -> &AppendFile {
        &self.file
    }

    pub fn feed(&self) -> Feed {
        self.feed.clone()
    }
}
