//! What the supervisor and the init say to each other. Both ends are always the same binary.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// The first message: what the init needs to lock itself down and check the boundary.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Under Seatbelt, the supervisor's process, which must be out of reach.
    pub supervisor: Option<i32>,
    /// The supervisor's namespaces, by name and inode.
    pub namespaces: Vec<(String, u64)>,
    /// Host paths, each with the device and inode that must not be found there.
    pub hidden: Vec<(OsString, u64, u64)>,
    pub readable: Vec<OsString>,
    pub writable: Vec<OsString>,
    pub as_root: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub problem: Option<String>,
}

/// The init's answer to [`Setup`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub checks: Vec<Check>,
    /// False on a kernel without Landlock.
    pub landlock: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// The command starts in the first of these that exists.
    pub directories: Vec<OsString>,
}

/// A pty to make inside, for the streams that are not sent as descriptors.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TerminalSetup {
    pub rows: u16,
    pub columns: u16,
    /// False when the operator's terminal stays in cooked mode and translates line ends itself.
    pub interactive: bool,
}

/// The bounds that no cgroup enforces.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fallbacks {
    pub watch_memory: Option<u64>,
    pub watch_processes: Option<u64>,
    pub rlimit_processes: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Comes with a descriptor for each of stdin, stdout and stderr that `sent` marks.
    Run {
        job: Job,
        sent: [bool; 3],
        terminal: Option<TerminalSetup>,
        fallbacks: Fallbacks,
    },
    /// For the command's process group.
    Signal(i32),
    /// For every process inside.
    SignalAll(i32),
    End,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessEvent {
    /// Comes with the pty's master, if one was asked for.
    Started,
    /// The command was stopped, as by Ctrl-Z.
    Stopped,
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(u8),
    Signalled(i32),
    NotFound,
    NotExecutable(String),
    OverMemory,
    OverProcesses,
    /// The sandbox went away without saying why.
    Lost(String),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum SocketKind {
    Tcp,
    Tcp6,
    Udp,
}
