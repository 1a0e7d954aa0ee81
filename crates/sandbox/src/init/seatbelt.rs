//! The init's part under Seatbelt, where it is an ordinary process among the host's.

use std::{
    fs::{self, File},
    net::UdpSocket,
    ops::RangeInclusive,
    path::PathBuf,
};

use rustix::{
    fs::{Access, access},
    process::{Pid, Signal, getpid, kill_process, test_kill_process},
};

use crate::protocol::{Check, Setup};

/// The process ids that macOS gives out, other than launchd's.
const PROCESS_IDS: RangeInclusive<i32> = 2..=99_999;
/// An address that is reserved for documentation. Connecting a datagram socket needs permission, but sends nothing.
const OUTSIDE_ADDRESS: &str = "192.0.2.1:9";
const MAX_STOP_ROUNDS: u32 = 100;

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("it can address other machines")]
    ReachesOtherMachines,
    #[error("it can signal the host's processes")]
    SignalsHostProcesses,
    #[error("{} is writable", path.display())]
    Writable { path: PathBuf },
    #[error("{} is visible", path.display())]
    Visible { path: PathBuf },
}

/// The boundary check. Seatbelt's rules cannot be read from inside, so each check tries what must be refused.
pub fn checks(setup: &Setup, supervisor_pid: i32) -> Vec<Check> {
    vec![
        check("loopback-only", loopback_only()),
        check("own-processes", own_processes(supervisor_pid)),
        check("read-only-system", read_only_system(setup)),
        check("hidden-paths", hidden_paths(setup)),
    ]
}

fn check(name: &str, outcome: Result<(), Problem>) -> Check {
    Check {
        name: name.to_owned(),
        problem: outcome.err().map(|problem| problem.to_string()),
    }
}

fn loopback_only() -> Result<(), Problem> {
    if let Ok(socket) = UdpSocket::bind("0.0.0.0:0")
        && socket.connect(OUTSIDE_ADDRESS).is_ok()
    {
        return Err(Problem::ReachesOtherMachines);
    }
    Ok(())
}

fn own_processes(supervisor_pid: i32) -> Result<(), Problem> {
    match Pid::from_raw(supervisor_pid) {
        Some(supervisor) if !may_signal(supervisor) => Ok(()),
        _ => Err(Problem::SignalsHostProcesses),
    }
}

fn read_only_system(setup: &Setup) -> Result<(), Problem> {
    for path in &setup.readable {
        if access(path, Access::WRITE_OK).is_ok() {
            return Err(Problem::Writable { path: path.into() });
        }
    }
    Ok(())
}

fn hidden_paths(setup: &Setup) -> Result<(), Problem> {
    for hidden in &setup.hidden {
        if let Ok(file) = File::open(&hidden.path)
            && let Ok(found) = file.metadata()
            && hidden.is_same_file(&found)
        {
            let path = PathBuf::from(&hidden.path);
            return Err(Problem::Visible { path });
        }
    }
    Ok(())
}

/// The other processes of this sandbox, which are those that the profile lets the init signal.
///
/// Call it only after the `own-processes` check has passed. Otherwise these would be all of the operator's processes.
pub fn other_processes() -> impl Iterator<Item = Pid> {
    let all_ids = PROCESS_IDS.filter_map(Pid::from_raw);
    all_ids.filter(|pid| may_signal(*pid) && !is_this_process(*pid))
}

fn may_signal(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

fn is_this_process(pid: Pid) -> bool {
    // On Linux, where tests run this code with a stand-in for Seatbelt, each thread has a process id of its own.
    let is_own_thread = cfg!(target_os = "linux") && fs::metadata(format!("/proc/self/task/{pid}")).is_ok();
    pid == getpid() || is_own_thread
}

/// Returns how many processes were signalled.
pub fn signal_all(signal: Signal) -> usize {
    let mut signalled = 0;
    for pid in other_processes() {
        if kill_process(pid, signal).is_ok() {
            signalled += 1;
        }
    }
    signalled
}

/// Stops the processes until no new ones appear, so that none can escape by forking, and then kills them.
pub fn kill_all() {
    let mut stopped_before = 0;
    for _ in 0..MAX_STOP_ROUNDS {
        let stopped = signal_all(Signal::STOP);
        if stopped == 0 {
            return;
        }
        if stopped == stopped_before {
            break;
        }
        stopped_before = stopped;
    }
    signal_all(Signal::KILL);
}
