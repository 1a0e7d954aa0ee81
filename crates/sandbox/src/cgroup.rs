//! Bounds a sandbox's memory and processes with cgroups, where this user can have them.

use std::{
    fs, io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, SystemTime},
};

use crate::Mechanism;

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "orion-";

/// How often a sandbox ran into its bounds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LimitHits {
    pub killed_for_memory: u64,
    pub forks_refused: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    V1,
    V2,
    Systemd,
}

pub struct Cgroup {
    kind: Kind,
    memory: PathBuf,
    pids: PathBuf,
}

fn unique_name() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!(
        "{PREFIX}{now}-{}-{}",
        std::process::id(),
        MADE.fetch_add(1, Ordering::Relaxed)
    )
}

/// The directory of the hierarchy that holds `controller`, from a `/proc/PID/cgroup`. Version 2 has no name.
fn directory(membership: &str, controller: &str) -> Option<PathBuf> {
    let mut rows = membership
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, path) = rows.find(|(names, _)| names.split(',').any(|name| name == controller))?;
    Some(Path::new(ROOT).join(controller).join(path.trim_start_matches('/')))
}

fn has_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

impl Cgroup {
    /// Makes cgroups that bubblewrap can join as it starts: version 1 as root, or a delegated part of version 2.
    pub fn create(memory: u64, processes: u64, as_root: bool) -> Option<Self> {
        let (own, name) = (fs::read_to_string("/proc/self/cgroup").ok()?, unique_name());
        let cgroup = match (directory(&own, "memory"), directory(&own, "pids")) {
            (Some(memory), Some(pids)) if as_root => Self {
                kind: Kind::V1,
                memory: memory.join(&name),
                pids: pids.join(&name),
            },
            // Root could write anywhere in systemd's tree, but has been delegated none of it.
            (None, None) if !(as_root && has_systemd()) => {
                let own = directory(&own, "")?;
                // A cgroup that holds processes cannot have bounded children, so the sandbox may have to be a sibling.
                let dir = own
                    .ancestors()
                    .take(2)
                    .find(|dir| hands_down_controllers(dir))?
                    .join(&name);
                Self {
                    kind: Kind::V2,
                    memory: dir.clone(),
                    pids: dir,
                }
            }
            _ => return None,
        };
        cgroup.make(memory, processes).is_ok().then_some(cgroup)
    }

    fn make(&self, memory: u64, processes: u64) -> io::Result<()> {
        for dir in self.directories() {
            sweep(dir.parent().unwrap_or(dir));
            fs::create_dir(dir)?;
        }
        let set = |file: &str, value: u64| fs::write(self.memory.join(file), value.to_string());
        // The swap files exist only where swap is accounted.
        let _ = match self.kind {
            Kind::V1 => set("memory.limit_in_bytes", memory).map(|()| set("memory.memsw.limit_in_bytes", memory))?,
            _ => set("memory.max", memory).map(|()| set("memory.swap.max", 0))?,
        };
        fs::write(self.pids.join("pids.max"), processes.min(1 << 22).to_string())
    }

    /// Asks systemd to move a running process into a bounded scope, and believes only the kernel that it happened.
    pub fn through_systemd(busctl: &Path, pid: u32, memory: u64, processes: u64, as_root: bool) -> Option<Self> {
        let scope = format!("{}.scope", unique_name());
        let call = format!(
            "--timeout=3 call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager \
             StartTransientUnit ssa(sv)a(sa(sv)) {scope} fail 6 PIDs au 1 {pid} MemoryMax t {memory} MemorySwapMax t 0 \
             TasksMax t {processes} CollectMode s inactive-or-failed OOMPolicy s continue 0"
        );
        let mut command = Command::new(busctl);
        command
            .arg(if as_root { "--system" } else { "--user" })
            .args(call.split_whitespace());
        if !has_systemd() || !command.stdin(Stdio::null()).output().ok()?.status.success() {
            return None;
        }
        let dir = (0..500).find_map(|_| {
            std::thread::sleep(Duration::from_millis(1));
            directory(&fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?, "").filter(|dir| dir.ends_with(&scope))
        })?;
        let bounded =
            |file: &str| fs::read_to_string(dir.join(file)).is_ok_and(|value| value.trim().parse::<u64>().is_ok());
        (bounded("memory.max") && bounded("pids.max")).then(|| Self {
            kind: Kind::Systemd,
            memory: dir.clone(),
            pids: dir.clone(),
        })
    }

    fn directories(&self) -> impl Iterator<Item = &Path> {
        [self.memory.as_path()]
            .into_iter()
            .chain((self.kind == Kind::V1).then_some(self.pids.as_path()))
    }

    /// The files that a process writes `0` to in order to join. Version 1's `tasks` avoids a machine-wide lock.
    pub fn doors(&self) -> io::Result<Vec<OwnedFd>> {
        let file = if self.kind == Kind::V1 { "tasks" } else { "cgroup.procs" };
        self.directories()
            .map(|dir| Ok(fs::File::options().write(true).open(dir.join(file))?.into()))
            .collect()
    }

    pub fn mechanism(&self) -> Mechanism {
        match self.kind {
            Kind::V1 => Mechanism::CgroupV1,
            Kind::V2 => Mechanism::CgroupV2,
            Kind::Systemd => Mechanism::SystemdScope,
        }
    }

    pub fn limit_hits(&self) -> LimitHits {
        let counter = |file: PathBuf, name: &str| {
            let text = fs::read_to_string(file).unwrap_or_default();
            text.lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
                .unwrap_or(0)
        };
        let events = if self.kind == Kind::V1 {
            "memory.oom_control"
        } else {
            "memory.events"
        };
        LimitHits {
            killed_for_memory: counter(self.memory.join(events), "oom_kill"),
            forks_refused: counter(self.pids.join("pids.events"), "max"),
        }
    }
}

fn hands_down_controllers(dir: &Path) -> bool {
    let enabled = fs::read_to_string(dir.join("cgroup.subtree_control")).unwrap_or_default();
    let writable = rustix::fs::access(dir.join("cgroup.procs"), rustix::fs::Access::WRITE_OK).is_ok();
    writable
        && ["memory", "pids"]
            .iter()
            .all(|needed| enabled.split_whitespace().any(|name| name == *needed))
}

/// Removes the cgroups that a killed Orion left. The kernel refuses while one is in use; a young one may be about to be.
fn sweep(parent: &Path) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let stem = name
            .to_str()
            .filter(|name| !name.ends_with(".scope"))
            .and_then(|name| name.strip_prefix(PREFIX));
        if stem
            .and_then(|stem| stem.split('-').next()?.parse::<u64>().ok())
            .is_some_and(|made| now.saturating_sub(made) > 60)
        {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if self.kind != Kind::Systemd {
            self.directories().for_each(|dir| drop(fs::remove_dir(dir)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_are_read_from_the_membership_file() {
        let hybrid = "8:pids:/\n4:cpu,memory:/jobs/7\n0::/\n";
        assert_eq!(directory(hybrid, "memory"), Some("/sys/fs/cgroup/memory/jobs/7".into()));
        let unified = "0::/user.slice/user@1000.service/app.slice/term.scope\n";
        assert_eq!(directory(unified, "memory"), None);
        assert_eq!(
            directory(unified, ""),
            Some("/sys/fs/cgroup/user.slice/user@1000.service/app.slice/term.scope".into())
        );
    }
}
