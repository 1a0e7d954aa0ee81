//! A file of JSON lines in which each line holds the hash of the line before it.
//!
//! One process appends through a [`Writer`]. Anyone can read beside it, and derives state with a [`Fold`].

mod chain;
mod feed;
mod file;
mod reader;
mod writer;

use std::{io, path::Path};

pub use chain::{Break, Link, Position, Record, Tip, hash};
pub use feed::{Feed, Progress};
pub use file::{AppendFile, WriteError};
pub use reader::{Line, Lines, RawLine, Reader};
pub use writer::{Writer, Written};

/// State that is a pure function of a log's records.
pub trait Fold<R> {
    fn apply(&mut self, record: &R);
}

/// Applies every readable record of a file. Damaged lines are skipped, so that a listing still shows the rest.
pub fn fold<R: Record>(path: &Path, state: &mut impl Fold<R>) -> io::Result<()> {
    for line in Reader::<R>::open(path)? {
        if let Some(record) = &line?.record {
            state.apply(record);
        }
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} {problem}")]
    Broken { line: u64, problem: Break },
}

/// Like [`fold`], for state that Orion acts on: it fails at the first line that does not continue the chain.
///
/// A last line that a crash left unfinished was never acknowledged, and is left out.
pub fn replay<R: Record>(path: &Path, state: &mut impl Fold<R>) -> Result<Tip, ReplayError> {
    let mut tip = Tip::default();
    for line in Reader::<R>::open(path)? {
        let line = line?;
        let broken = |problem| ReplayError::Broken {
            line: line.number,
            problem,
        };

        let record = line.record.as_ref().ok_or(broken(Break::Unreadable))?;
        tip.check_next(record).map_err(broken)?;
        state.apply(record);
        tip.advance(&line.raw);
    }
    Ok(tip)
}
