//! One run at a time in a ticket. The kernel holds the lock, so a killed Orion cannot leave it stuck.

use std::{
    fmt,
    fs::{File, TryLockError},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use fs_err as fs;
use jiff::Timestamp;
use orion_policy::{TicketKey, units::elapsed};
use serde::{Deserialize, Serialize};

use crate::{Error, Project, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub version: u64,
    pub actor: String,
    pub pid: u32,
    pub since: Timestamp,
    /// None while a command other than a run holds the ticket.
    pub run: Option<String>,
}

impl Holder {
    pub fn new(actor: &str, run: Option<&str>) -> Self {
        Self {
            version: 1,
            actor: actor.to_owned(),
            pid: std::process::id(),
            since: Timestamp::now(),
            run: run.map(str::to_owned),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pid == 0 {
            return f.write_str("another Orion is taking it right now");
        }
        let age = elapsed(Timestamp::now().duration_since(self.since).unsigned_abs());
        let run = self.run.as_ref().map(|run| format!("run {run}, ")).unwrap_or_default();
        write!(f, "{} has held it for {age} ({run}process {})", self.actor, self.pid)
    }
}

/// The file names its holder until [`Lock::release`], so a name in an unlocked file means an interrupted run.
pub struct Lock {
    file: File,
    /// Who held the ticket when they died.
    pub abandoned_by: Option<Holder>,
}

fn path(project: &Project, key: &TicketKey) -> PathBuf {
    project.tickets_dir().join(key.folded()).join("lock")
}

fn named_in(path: &Path) -> Option<Holder> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

impl Lock {
    pub fn take(project: &Project, key: &TicketKey) -> Result<Self> {
        let path = path(project, key);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let file = fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)?
            .into_file();
        // A listing holds the lock for an instant to see whether it is free.
        for _ in 0..40 {
            match file.try_lock() {
                Ok(()) => {
                    return Ok(Self {
                        file,
                        abandoned_by: named_in(&path),
                    });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Err(Error::Busy {
            key: key.clone(),
            holder: named_in(&path).unwrap_or_default(),
        })
    }

    /// Who holds the ticket now.
    pub fn holder(project: &Project, key: &TicketKey) -> Option<Holder> {
        let path = path(project, key);
        let busy = matches!(File::open(&path).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
        busy.then(|| named_in(&path).unwrap_or_default())
    }

    /// True if the last holder of a free ticket did not let go of it.
    pub fn is_abandoned(project: &Project, key: &TicketKey) -> bool {
        named_in(&path(project, key)).is_some()
    }

    /// Call it only once the run that `abandoned_by` names has been closed.
    pub fn sign(&self, holder: &Holder) -> Result<()> {
        let text = serde_json::to_vec(holder).map_err(std::io::Error::from)?;
        self.file.write_all_at(&text, 0)?;
        Ok(self.file.set_len(text.len() as u64)?)
    }

    pub fn release(self) -> Result<()> {
        // Truncating to nothing would make ext4 flush the file.
        Ok(self.file.write_all_at(b" ", 0).and_then(|()| self.file.set_len(1))?)
    }
}
