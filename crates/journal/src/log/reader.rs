//! Reads a log line by line in bounded memory, also while it grows.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    marker::PhantomData,
    path::{Path, PathBuf},
};

use super::chain::Record;

const BUFFER_SIZE: usize = 64 << 10;

pub struct RawLine {
    /// Counts from 1.
    pub number: u64,
    /// Without the newline.
    pub bytes: Vec<u8>,
}

/// Yields whole lines only. After `None`, a later call yields what has been appended since.
pub struct Lines {
    path: PathBuf,
    max_line: usize,
    file: Option<BufReader<File>>,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    lines_read: u64,
    bytes_read: u64,
    whole_length: u64,
}

impl Lines {
    /// A file that does not exist yet reads as empty.
    pub fn open(path: &Path, max_line: usize) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            max_line,
            file: open_if_present(path)?,
            partial: Vec::new(),
            lines_read: 0,
            bytes_read: 0,
            whole_length: 0,
        })
    }

    fn read_line(&mut self) -> io::Result<Option<RawLine>> {
        if self.file.is_none() {
            self.file = open_if_present(&self.path)?;
        }
        let Some(file) = &mut self.file else {
            return Ok(None);
        };

        while !self.partial.ends_with(b"\n") {
            self.partial.truncate(self.max_line);
            let length = file.take(self.max_line as u64).read_until(b'\n', &mut self.partial)?;
            if length == 0 {
                return Ok(None);
            }
            self.bytes_read += length as u64;
        }

        let mut bytes = std::mem::take(&mut self.partial);
        bytes.pop();
        self.lines_read += 1;
        self.whole_length = self.bytes_read;
        Ok(Some(RawLine {
            number: self.lines_read,
            bytes,
        }))
    }
}

impl Iterator for Lines {
    type Item = io::Result<RawLine>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}

fn open_if_present(path: &Path) -> io::Result<Option<BufReader<File>>> {
    match File::open(path) {
        Ok(file) => Ok(Some(BufReader::with_capacity(BUFFER_SIZE, file))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => {
            let message = format!("cannot read {}: {error}", path.display());
            Err(io::Error::new(error.kind(), message))
        }
    }
}

pub struct Line<R> {
    /// Counts from 1.
    pub number: u64,
    /// Without the newline.
    pub raw: Vec<u8>,
    /// None for a damaged line.
    pub record: Option<R>,
}

/// [`Lines`], parsed as records.
pub struct Reader<R> {
    lines: Lines,
    records: PhantomData<fn() -> R>,
}

impl<R: Record> Reader<R> {
    /// A file that does not exist yet reads as empty.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            lines: Lines::open(path, R::MAX_LINE)?,
            records: PhantomData,
        })
    }

    /// Only the readable records.
    pub fn records(self) -> impl Iterator<Item = io::Result<R>> {
        self.filter_map(|line| line.map(|line| line.record).transpose())
    }

    /// True when what has been read ends in the middle of a line.
    pub fn is_torn(&self) -> bool {
        !self.lines.partial.is_empty()
    }

    /// The length in bytes of the whole lines that have been read.
    pub fn whole_length(&self) -> u64 {
        self.lines.whole_length
    }
}

impl<R: Record> Iterator for Reader<R> {
    type Item = io::Result<Line<R>>;

    fn next(&mut self) -> Option<Self::Item> {
        let parse = |line: RawLine| Line {
            number: line.number,
            record: serde_json::from_slice(&line.bytes).ok().filter(R::is_well_formed),
            raw: line.bytes,
        };
        Some(self.lines.next()?.map(parse))
    }
}
