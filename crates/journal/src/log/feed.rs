//! Lets other threads of the writer's process follow a log without polling it.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::reader::Lines;

/// Followers read the file itself, so one that is slow costs no memory and never holds up the writer.
#[derive(Clone)]
pub struct Feed(Arc<Shared>);

struct Shared {
    path: PathBuf,
    max_line: usize,
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub records: u64,
    /// Nothing more will be announced.
    pub is_closed: bool,
}

impl Feed {
    pub(super) fn new(path: &Path, max_line: usize, records: u64) -> Self {
        Self(Arc::new(Shared {
            path: path.to_owned(),
            max_line,
            progress: Mutex::new(Progress {
                records,
                is_closed: false,
            }),
            changed: Condvar::new(),
        }))
    }

    /// The log's lines, from the first.
    pub fn lines(&self) -> io::Result<Lines> {
        Lines::open(&self.0.path, self.0.max_line)
    }

    pub fn progress(&self) -> Progress {
        *self.lock()
    }

    /// Blocks until the progress differs from `seen`, or for `timeout`.
    pub fn wait_for_change(&self, seen: Progress, timeout: Duration) {
        let waited = self
            .0
            .changed
            .wait_timeout_while(self.lock(), timeout, |now| *now == seen);
        drop(waited);
    }

    /// Tells followers to read what is left and stop.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.0.changed.notify_all();
    }

    pub(super) fn announce(&self, records: u64) {
        self.lock().records = records;
        self.0.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.0.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
