//! The `tail` role, which prints the whole lines of a mission's record or journal.

use std::{
    io::{self, Write},
    path::PathBuf,
    thread,
    time::Duration,
};

use orion_engine::STATE;
use orion_journal::log::{Lines, Record as _};

use crate::{record::Record, store::Store};

const NETWORK_ARGUMENT: &str = "network";
const FOLLOW_ARGUMENT: &str = "follow";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogKind {
    Record,
    /// The gateway's journal of connections.
    Network,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TailMode {
    /// Only the lines that exist.
    Once,
    /// New lines too, until stdin closes.
    Follow,
}

/// The role's name and its arguments.
pub fn command_line(kind: LogKind, mode: TailMode) -> Vec<&'static str> {
    let mut words = vec!["tail"];
    if kind == LogKind::Network {
        words.push(NETWORK_ARGUMENT);
    }
    if mode == TailMode::Follow {
        words.push(FOLLOW_ARGUMENT);
    }
    words
}

pub fn main(arguments: &[String]) -> io::Result<()> {
    let has_argument = |word: &str| arguments.iter().any(|argument| argument == word);
    let store = Store::new(STATE);
    let files = if has_argument(NETWORK_ARGUMENT) {
        journal_files(&store)?
    } else {
        vec![store.record_file()]
    };
    let Some((latest, earlier)) = files.split_last() else {
        return Ok(());
    };

    // An engine does not end this process when its client goes away, but it does close stdin.
    let stdin_reader = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let mut out = io::BufWriter::new(io::stdout().lock());
    for path in earlier {
        print_new_lines(&mut Lines::open(path, Record::MAX_LINE)?, &mut out)?;
    }
    let mut lines = Lines::open(latest, Record::MAX_LINE)?;
    loop {
        print_new_lines(&mut lines, &mut out)?;
        if !has_argument(FOLLOW_ARGUMENT) || stdin_reader.is_finished() {
            return Ok(());
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn journal_files(store: &Store) -> io::Result<Vec<PathBuf>> {
    let journal = store.journal();
    let runs = orion_journal::runs(&journal)?;
    Ok(runs.iter().map(|run| journal.events(&run.id)).collect())
}

fn print_new_lines(lines: &mut Lines, out: &mut impl Write) -> io::Result<()> {
    for line in lines {
        out.write_all(&line?.bytes)?;
        out.write_all(b"\n")?;
    }
    out.flush()
}
