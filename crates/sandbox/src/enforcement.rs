//! The mechanisms that can enforce a sandbox's limits on memory and processes.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mechanism {
    CgroupV1,
    CgroupV2,
    SystemdScope,
    /// `RLIMIT_NPROC`, which limits processes only.
    Rlimit,
    /// The init measures usage at intervals, so a burst can overshoot the limit.
    Watchdog,
}

impl Mechanism {
    /// The name that the journal stores and `orion doctor` prints.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CgroupV1 => "cgroup v1",
            Self::CgroupV2 => "cgroup v2",
            Self::SystemdScope => "systemd scope",
            Self::Rlimit => "rlimit",
            Self::Watchdog => "watchdog",
        }
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// The mechanism in force for each of the two limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Enforcement {
    pub memory: Mechanism,
    pub processes: Mechanism,
}
