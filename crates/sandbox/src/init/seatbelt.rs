//! The init's part under Seatbelt, where it is an ordinary process among the host's.

use std::{fs, net::UdpSocket, os::unix::fs::MetadataExt};

use rustix::{
    fs::{Access, access},
    process::{Pid, Signal, getpid, kill_process, test_kill_process},
};

use crate::protocol::{Check, Setup};

/// The highest that macOS gives out.
const MAX_PID: i32 = 99_999;
/// An address for documentation. Connecting a datagram socket asks for leave and sends nothing.
const OUTSIDE: &str = "192.0.2.1:9";

pub fn checks(setup: &Setup, supervisor: i32) -> Vec<Check> {
    let reaches_out = UdpSocket::bind("0.0.0.0:0")
        .and_then(|socket| socket.connect(OUTSIDE))
        .is_ok();
    let signals = Pid::from_raw(supervisor).is_none_or(|pid| test_kill_process(pid).is_ok());
    let writable = setup
        .readable
        .iter()
        .find(|path| access(*path, Access::WRITE_OK).is_ok());
    let visible = setup.hidden.iter().find(|(path, device, inode)| {
        let opened = fs::File::open(path).and_then(|file| file.metadata());
        opened.is_ok_and(|found| (found.dev(), found.ino()) == (*device, *inode))
    });
    let problems = [
        (
            "loopback-only",
            reaches_out.then(|| "it can address other machines".to_owned()),
        ),
        (
            "own-processes",
            signals.then(|| "it can signal the host's processes".to_owned()),
        ),
        (
            "read-only-system",
            writable.map(|path| format!("{} is writable", path.display())),
        ),
        (
            "hidden-paths",
            visible.map(|(path, ..)| format!("{} is visible", path.display())),
        ),
    ];
    problems
        .map(|(name, problem)| Check {
            name: name.to_owned(),
            problem,
        })
        .into()
}

/// The other processes of this sandbox, which are those that the profile lets it signal.
///
/// Call it only once `own-processes` has passed: otherwise they would be all of the operator's.
pub fn members() -> impl Iterator<Item = Pid> {
    // Under the stand-in on Linux, this process's threads have numbers too.
    let is_own = |pid: Pid| {
        pid == getpid() || (cfg!(target_os = "linux") && fs::metadata(format!("/proc/self/task/{pid}")).is_ok())
    };
    (2..=MAX_PID)
        .filter_map(Pid::from_raw)
        .filter(move |pid| test_kill_process(*pid).is_ok() && !is_own(*pid))
}

pub fn signal_all(signal: Signal) -> usize {
    members().filter(|pid| kill_process(*pid, signal).is_ok()).count()
}

/// They are stopped first, so that none can fork out of the way.
pub fn end_all() {
    let mut known = 0;
    for _ in 0..100 {
        match signal_all(Signal::STOP) {
            0 => return,
            count if count == known => break,
            count => known = count,
        }
    }
    signal_all(Signal::KILL);
}
