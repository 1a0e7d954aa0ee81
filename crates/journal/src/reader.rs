//! Reads a journal file line by line in bounded memory, also while it grows.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use crate::Event;

/// No writer makes a longer line, so the rest of one is skipped rather than held.
const MAX_LINE: usize = 1 << 20;

pub struct Line {
    pub number: u64,
    pub raw: Vec<u8>,
    /// None for a torn or damaged line.
    pub event: Option<Event>,
}

/// Yields whole lines only. After `None`, a later call yields what has been appended since.
pub struct Reader {
    path: PathBuf,
    file: Option<BufReader<File>>,
    partial: Vec<u8>,
    number: u64,
}

impl Reader {
    /// A file that does not exist yet reads as empty.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut reader = Self { path: path.to_owned(), file: None, partial: Vec::new(), number: 0 };
        reader.connect()?;
        Ok(reader)
    }

    fn connect(&mut self) -> io::Result<()> {
        match File::open(&self.path) {
            Ok(file) => self.file = Some(BufReader::with_capacity(1 << 16, file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                return Err(io::Error::new(error.kind(), format!("cannot read {}: {error}", self.path.display())));
            }
        }
        Ok(())
    }

    /// True when the file ends in the middle of a line.
    pub fn is_torn(&self) -> bool {
        !self.partial.is_empty()
    }

    fn read_line(&mut self) -> io::Result<Option<Line>> {
        if self.file.is_none() {
            self.connect()?;
        }
        let Some(file) = &mut self.file else { return Ok(None) };
        while self.partial.last() != Some(&b'\n') {
            self.partial.truncate(MAX_LINE);
            if file.take(MAX_LINE as u64).read_until(b'\n', &mut self.partial)? == 0 {
                return Ok(None);
            }
        }
        let mut raw = std::mem::take(&mut self.partial);
        raw.pop();
        self.number += 1;
        let event = serde_json::from_slice::<Event>(&raw).ok().filter(|event| is_run_id(&event.run));
        Ok(Some(Line { number: self.number, raw, event }))
    }
}

/// A run's id becomes a file name.
fn is_run_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl Iterator for Reader {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}
